#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>

#include "tensor/allowance.hpp"
#include "tensor/pass.hpp"

// What a comparison had besides the derived bounds, or went without. The summary counts each.
namespace claimgate::notes {

struct Note {
    std::string_view phrase;  // As results files have it.
    std::string_view told;    // What follows "3 results".
};

inline constexpr Note reference_stood_in{"golden-not-pulled, so a reference stood in",
                                         "had golden-not-pulled, so seeded inputs and a reference stood in"};
inline constexpr Note cpu_stood_in{"the GPU reference failed, so the CPU's stood in",
                                   "judged by the CPU's reference, since the GPU's failed"};
inline constexpr Note bits_differ{"the bits differ from run to run",
                                  "had bits that differ from run to run, within their bounds"};
inline constexpr Note configured_tolerance{"fixed tolerance, from the configuration",
                                           "judged by a fixed tolerance from the engine's configuration"};
inline constexpr Note metadata_tolerance{"fixed tolerance, from the metadata",
                                         "judged by a fixed tolerance from the case's metadata"};
inline constexpr Note table_tolerance{"fixed tolerance, from upstream's table",
                                      "judged by a fixed tolerance from upstream's table"};
inline constexpr Note own_inputs{"inputs from the metadata", "ran on inputs that the case's metadata sets"};
inline constexpr Note live_rows{"live rows only",
                                "compared only in the live_rows that the case's metadata names"};
inline constexpr Note golden_alone{"golden data alone",
                                   "judged by golden data alone, with no reference and no exact pass"};
inline constexpr Note stored_data_ignored{
    "git ignores its stored data", "had stored data that git ignores, so that no other checkout has it"};
inline constexpr Note unknown_native_form{"a native form of an unknown kind",
                                          "had a native form of an unknown kind, which was passed over"};

inline constexpr Note by_onnx_reference{
    "onnx.reference", "judged with the help of onnx.reference, which may share code with the engine"};
inline constexpr Note by_pytorch{
    "PyTorch in float64", "judged with the help of PyTorch in float64, which may share code with the engine"};
inline constexpr Note also_node_by_node{
    "also node by node", "also judged node by node, since a small fault would not show in the outputs"};
inline constexpr Note only_node_by_node{"only node by node",
                                        "verified only node by node, since the bound of the outputs is weak"};

inline constexpr Note whole_formula{"a formula as one node",
                                    "had an activation or a norm in pieces judged as one node"};
inline constexpr Note exact_pass_is_whole{"every element in the exact pass",
                                          "sampled, but had 100% of the elements compared in the exact pass"};
inline constexpr Note kept_values{"kept values", "had real tensors that keep the values of the examples"};
inline constexpr Note only_examples{"only the examples",
                                    "verified on the examples alone, with no input redrawn"};
inline constexpr Note outside_domain{"inputs outside the reference's domain",
                                     "had no verdict on some inputs that are outside the reference's domain"};
inline constexpr Note reference_is_wrong_too{
    "inputs on which the reference is wrong too",
    "had no verdict on some inputs on which the reference itself is out of bounds"};

inline constexpr std::array fixed_tolerances{configured_tolerance, metadata_tolerance, table_tolerance};
inline constexpr std::array all{
    cpu_stood_in,          bits_differ,         reference_stood_in, configured_tolerance, metadata_tolerance,
    table_tolerance,       own_inputs,          live_rows,          golden_alone,         stored_data_ignored,
    unknown_native_form,   by_onnx_reference,   by_pytorch,         also_node_by_node,    only_node_by_node,
    whole_formula,         exact_pass_is_whole, kept_values,        only_examples,        outside_domain,
    reference_is_wrong_too};

// The words that follow "3 results" in a summary, for any phrase.
inline std::string told(const std::string& phrase) {
    const auto* known = std::ranges::find(all, phrase, &Note::phrase);
    return known != all.end() ? std::string(known->told) : "had " + phrase;
}

// Why a pass that could show something did not run.
inline constexpr std::string_view opted_out = "the engine opted out";
inline constexpr std::string_view tolerance_instead = "a fixed tolerance applies";
inline constexpr std::string_view left_out_by_flag = "--passes leaves it out";
inline constexpr std::string_view golden_mode = "--verification-mode golden uses no reference";
inline constexpr std::string_view fixed_inputs = "the metadata sets its inputs";
inline constexpr std::string_view left_out_by_check = "the check leaves it out";
// The last line counts these as waived. It counts tolerances by themselves.
inline constexpr std::array waivers{opted_out, left_out_by_flag, golden_mode, fixed_inputs,
                                    left_out_by_check};

// In a summary, these phrases follow "3 results had".
inline constexpr std::string_view allowance_prefix = "the allowance ";
inline std::string allowance(Allowance allowance) {
    return sformat("{}{}", allowance_prefix, allowance_names[allowance]);
}
inline constexpr std::string_view reported_transforms =
    "the allowance winograd or fft, which the plugin reports";
inline std::string matrix_units(std::string_view arch) {
    return sformat("the bounds of the matrix units of {}", arch);
}

// `relative` is its usual size beside the outputs'.
inline std::string sampled_bound(double relative) {
    constexpr double least_told = 1e-5;
    return sformat("a sampled bound of under 1e{} of the outputs' size",
                   std::floor(std::log10(std::max(relative, least_told / 2))) + 1);
}
inline std::string not_node_by_node(std::string_view cause) {
    return sformat("no check of each node, because {}", cause);
}

inline std::string without(Pass pass, std::string_view cause) {
    return sformat("no {} pass, because {}", pass_names[pass], cause);
}

}  // namespace claimgate::notes
