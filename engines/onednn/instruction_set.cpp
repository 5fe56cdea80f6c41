#include "onednn/instruction_set.hpp"

#include <array>
#include <string_view>

#include "base/format.hpp"

namespace claimgate::onednn {
namespace {

struct InstructionSet {
    std::string_view name;
    int in_2, in_3;
};

constexpr int unknown = -1;

// A set that 2.6 does not know is named as 2.6 sees that machine, with the newer name after a colon.
constexpr auto instruction_sets = std::to_array<InstructionSet>({
    {"generic", 0x0, 0x0},
    {"sse41", 0x1, 0x1},
    {"avx", 0x3, 0x3},
    {"avx2", 0x7, 0x7},
    {"avx2_vnni", 0x407, 0xf},
    {"avx2_vnni:avx2_vnni_2", unknown, 0x1f},
    {"avx512_core", 0x27, 0x27},
    {"avx512_core_vnni", 0x67, 0x67},
    {"avx512_core_bf16", 0xe7, 0xe7},
    {"avx512_core_bf16:avx512_core_fp16", 0x1e7, 0x1ef},
    {"avx512_core_bf16:avx10_2", unknown, 0x201ff},
    {"avx512_core_amx", 0x3e7, 0xfef},
    {"avx512_core_amx:avx512_core_amx_fp16", unknown, 0x1fef},
    {"avx512_core_amx:avx10_2_amx_2", unknown, 0x22fff},
});

}  // namespace

std::string instruction_set_name(int major_version, int code) {
    for (const InstructionSet& set : instruction_sets) {
        if (code == (major_version == 2 ? set.in_2 : set.in_3)) {
            return std::string(set.name);
        }
    }
    return sformat("isa_{:x}", code);
}

}  // namespace claimgate::onednn
