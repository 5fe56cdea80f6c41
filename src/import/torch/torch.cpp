#include "import/torch/torch.hpp"

#include <algorithm>

#include "base/json_writer.hpp"
#include "import/torch/call.hpp"
#include "logs/lines.hpp"

namespace claimgate::importing {
namespace {

// Ops that make, copy or pick elements, and compute none.
constexpr auto torch_movers = std::to_array<std::string_view>({"_local_scalar_dense",
                                                               "_unsafe_view",
                                                               "arange",
                                                               "as_strided*",
                                                               "cat",
                                                               "clone",
                                                               "constant_pad_nd",
                                                               "copy",
                                                               "detach",
                                                               "empty*",
                                                               "fill",
                                                               "flip",
                                                               "full*",
                                                               "index",
                                                               "gather",
                                                               "lift_fresh_copy",
                                                               "new_*",
                                                               "ones*",
                                                               "repeat",
                                                               "resize",
                                                               "roll",
                                                               "scalar_tensor",
                                                               "select_backward",
                                                               "set",
                                                               "slice_backward",
                                                               "squeeze",
                                                               "stack",
                                                               "t",
                                                               "transpose",
                                                               "tril",
                                                               "triu",
                                                               "unsafe_split*",
                                                               "unsqueeze",
                                                               "zero",
                                                               "zeros*"});
constexpr auto torch_generators =
    std::to_array<std::string_view>({"bernoulli", "normal", "rand*", "uniform"});

bool matches_any(std::span<const std::string_view> patterns, std::string_view name) {
    return std::ranges::any_of(patterns,
                               [&](std::string_view pattern) { return glob_matches(pattern, name); });
}

// Besides those that PyTorch calls pointwise, these take a few steps for each element.
constexpr auto torch_linear_ops = std::to_array<std::string_view>(
    {"_foreach_*", "_fused_adam*", "_fused_sgd", "_to_copy",   "all",         "any",
     "argmax",     "argmin",       "cumsum",     "embedding*", "group_norm*", "index_*",
     "masked_*",   "max",          "min",        "mse_loss*",  "nll_loss*",   "native_dropout*",
     "scatter*",   "sort",         "topk",       "upsample_*", "var*"});

// Of the largest tensor, or list of tensors, among these.
double most_elements_in(const json::Value& values) {  // NOLINT(misc-no-recursion): JSON's depth is bounded.
    double elements = 0;
    if (values.is_array()) {
        for (const json::Value& item : values.items()) {
            elements += most_elements_in(item);
        }
    } else if (values.is_object() && values.given("dims") != nullptr && values.given("strides") != nullptr) {
        elements = static_cast<double>(product(values["dims"].integers()));
    } else if (values.is_object()) {
        for (const json::Member& member : values.members()) {
            elements = std::max(elements, most_elements_in(member.value));
        }
    }
    return elements;
}

std::vector<Candidate> graphs_of(const TorchCall& call) {
    express_if(!matches_any(torch_movers, call.name()), only_moves_data);
    express_if(!matches_any(torch_generators, call.name()), "it draws random numbers");
    for (const TorchRules* rules : {&torch_layer_rules(), &torch_norm_rules(), &torch_pointwise_rules()}) {
        if (const auto rule = rules->find(call.name()); rule != rules->end()) {
            return rule->second(call);
        }
    }
    throw Inexpressible(no_equivalent);
}

}  // namespace

void add_torch_call(const json::Value& source, std::uint64_t count, Findings& findings) {
    const TorchCall call(source);
    const auto leave_out = [&](const std::string& reason) {
        findings.left_out[{std::string(call.name()), reason}] += count;
        if (reason == only_moves_data || matches_any(torch_generators, call.name())) {
            return;
        }
        if (source.flag("is_pointwise") || matches_any(torch_linear_ops, call.name())) {
            findings.arithmetic_left_out += static_cast<double>(count) * most_elements_in(source);
        } else {
            findings.ops_of_unknown_size += count;
        }
    };
    try {
        Work work{count};
        std::vector<Candidate> made = graphs_of(call);
        for (Candidate& candidate : made) {
            candidate.origin = sformat("aten::{}", call.name());
            work.arithmetic += static_cast<double>(count) * candidate.arithmetic;
            if (!candidate.remark.empty() && std::ranges::count(findings.remarks, candidate.remark) == 0) {
                findings.remarks.push_back(candidate.remark);
            }
            findings.candidates.push_back(std::move(candidate));
        }
        findings.count(work, made.size());
    } catch (const Inexpressible& reason) {
        leave_out(reason.cause());
    } catch (const Error& error) {
        // The program has run, perhaps for hours, so one odd call must not cost all the others.
        leave_out("its call is of a form that is not known: " + error.cause());
    }
}

Findings read_torch_trace(const fs::path& folder) {
    // In the order of their text, so that ids do not depend on which process came first.
    std::map<std::string, std::uint64_t> counts;
    for (const fs::directory_entry& file : fs::directory_iterator(folder)) {
        read_lines(file.path(), {[&](std::string_view text) {
                       // A process that was killed may have left half a line.
                       if (text.ends_with("]}}")) {
                           const json::Document line(std::string(text), "the trace");
                           counts[json::Writer().value(line.root()["call"]).text()] +=
                               line.root()["count"].integer();
                       }
                   }});
    }
    Findings findings;
    for (const auto& [text, count] : counts) {
        add_torch_call(json::Document(text, "the trace").root(), count, findings);
    }
    return findings;
}

}  // namespace claimgate::importing
