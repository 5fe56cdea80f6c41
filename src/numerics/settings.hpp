#pragma once

#include "base/spelling.hpp"
#include "numerics/reference/gemm/gemm.hpp"
#include "numerics/reference/matrix_units.hpp"
#include "numerics/reference/repeats.hpp"
#include "tensor/allowance.hpp"
#include "tensor/data_type.hpp"
#include "tensor/pass.hpp"

namespace claimgate::numerics {

// Upstream changed what two attention settings mean, and nothing in a graph says which applies.
enum class SdpaMeaning {
    Earlier,  // No scale means 1/sqrt(D), and a left bound L keeps L + 1 keys up to the diagonal.
    Later,    // No scale means 1, and a left bound L keeps L keys.
};

inline constexpr auto sdpa_meanings = spell<SdpaMeaning>("SDPA meaning", "earlier", "later");

// How one engine may compute, beyond what every engine may.
struct EngineArithmetic {
    const MatrixUnits* units = nullptr;
    Allowances allowances;
    // The 16-bit type of every running sum. No configuration can allow this; it only explains a mismatch.
    std::optional<DataType> sums_kept_in;

    bool allows(Allowance allowance) const { return allowances.contains(allowance); }
    bool operator==(const EngineArithmetic&) const = default;
};

struct Settings {
    SdpaMeaning sdpa = SdpaMeaning::Earlier;
    EngineArithmetic engine;
    Pass pass = Pass::Ordinary;
    // Where the reference's own matrix products run. Null for the CPU.
    Multiplier* multiplier = nullptr;
    // Errors are then as large as they usually come, to be drawn as noise, and no longer bounds.
    bool gives_usual_errors = false;
    // Null, or the lines of the inputs that are known to be copies.
    const Repeats* repeats = nullptr;

    Settings in(Pass other) const { return {sdpa, engine, other, multiplier, gives_usual_errors}; }

    // Allow no error in a sum of integers that the engine's arithmetic holds.
    bool has_exact_sums() const { return pass == Pass::Exact; }
    // Whether what finite operands leave undefined, such as log(0) or a row with every key masked, is a
    // result that kernels must agree on.
    bool keeps_poles() const { return pass == Pass::Ordinary || pass == Pass::NonFinite; }

    bool operator==(const Settings&) const = default;
};

}  // namespace claimgate::numerics
