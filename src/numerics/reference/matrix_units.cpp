#include "numerics/reference/matrix_units.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace claimgate::numerics {
namespace {

// A term loses half of its last place on average, and so does each block's result. Each bias is that loss if
// the running sum were as large as the total throughout, which is about three times what is usual.
constexpr MatrixUnits::Sum volta{23, 1.25};
constexpr MatrixUnits::Sum ampere{24, 0.75};
constexpr MatrixUnits::Sum hopper{25, 0.375};
constexpr MatrixUnits::Sum short_fp8{13, 1100};
// These cut against the largest product, and not against the running sum.
constexpr MatrixUnits::Sum cdna3{24, 0.03};

// The first match wins. Each maker's last row is the widest of its others.
constexpr auto table = std::to_array<MatrixUnits>({
    {"sm_70 sm_72", volta, volta},
    {"sm_75", ampere, ampere},
    {"sm_80 sm_86 sm_87", ampere, ampere, true},
    {"sm_89", ampere, short_fp8, true},
    {"sm_90 sm_90a", hopper, short_fp8, true},
    {"sm_100 sm_100a sm_120 sm_120a", hopper, hopper, true},
    {"sm_* gpu_10de_*", volta, short_fp8, true},
    {"gfx90a", {}, {}, false, true},
    {"gfx942", cdna3, cdna3},
    {"gfx* gpu_1002_*", cdna3, cdna3, false, true},
});

}  // namespace

const MatrixUnits* matrix_units_of(std::string_view arch) {
    const auto* row = std::ranges::find_if(table, [&](const MatrixUnits& units) {
        return std::ranges::any_of(split(units.archs, ' '),
                                   [&](std::string_view glob) { return glob_matches(glob, arch); });
    });
    return row != table.end() ? row : nullptr;
}

}  // namespace claimgate::numerics
