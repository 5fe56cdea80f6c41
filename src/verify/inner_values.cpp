#include "verify/inner_values.hpp"

#include "results/record.hpp"
#include "verify/case_data.hpp"

namespace claimgate {
namespace {

// The least number past `low` for which `holds` does, if it does for `high`.
std::size_t first_that(std::size_t low, std::size_t high, const std::function<bool(std::size_t)>& holds) {
    while (high - low > 1) {
        const std::size_t middle = low + (high - low) / 2;
        (holds(middle) ? high : low) = middle;
    }
    return high;
}

struct Judgement {
    std::vector<numerics::Mismatch> mismatches;
    bool is_weak;
};

Judgement judge_value(const programs::Value& value, const Tensor& tensor, const TensorViews& outputs) {
    const Graph alone{.nodes = {Node{.writes = {tensor.uid}}}, .tensors = {tensor}};
    const programs::Expectation expected(value, tensor);
    numerics::Comparer comparer(alone, outputs, {});
    comparer.add(tensor.uid, Box::whole(tensor.dims), expected.array());
    numerics::Comparison comparison = comparer.finish();
    if (auto mismatch =
            comparison.matches() ? expected.judge_together(outputs.at(tensor.uid)) : std::nullopt) {
        comparison.mismatches.push_back(std::move(*mismatch));
    }
    // The low end of a quantised ReLU counts as saturated, and often holds most elements.
    return {comparison.mismatches,
            10 * comparison.unjudged > 9 * comparison.compared || !expected.weakness().empty()};
}

}  // namespace

void InnerValues::compare(const programs::Cut& cut, const TensorViews& outputs, Finding& finding) {
    std::map<std::string, std::span<const std::byte>> seen;
    for (const auto& [name, uid] : cut.exposed) {
        seen[name] = outputs.at(uid);
    }
    program_.follow(inputs_, seen, settings_, [&](const std::string& name, const programs::Value& value) {
        const Tensor& tensor = cut.graph.tensor(cut.exposed.at(name));
        Judgement judgement = judge_value(value, tensor, outputs);
        // An engine may run a whole formula in one kernel, and compute its inner values apart, as outputs
        // only.
        if (const auto whole = judgement.mismatches.empty()
                                   ? std::nullopt
                                   : program_.as_end_of_formula(name, inputs_, seen, settings_)) {
            if (Judgement second = judge_value(*whole, tensor, outputs); second.mismatches.empty()) {
                judgement = std::move(second);
                finding.has_whole_formula = true;
            }
        }
        finding.mismatches = judgement.mismatches;
        ++finding.values;
        finding.weak_values += judgement.is_weak ? 1 : 0;
        if (!finding.mismatches.empty()) {
            finding.mismatches.front().tensor = "its result";
            finding.wrong_node = program_.values().at(name).maker;
        }
        return finding.mismatches.empty();
    });
}

InnerValues::Finding InnerValues::judge(std::size_t open, std::size_t end) {
    const std::optional<programs::Cut> cut = programs::cut_of(case_.graph, program_, open, end);
    if (!cut) {
        return {"it has no inner values that tensors can hold, or too many"};
    }
    if (why_too_large(bytes_to_check(case_.graph) + bytes_to_check(cut->graph))) {
        return {"its inner values take too much memory"};
    }
    SharedTensors tensors(cut->graph);
    const SharedTensors::DrawInputs copy = [&](const TensorSpans& buffers) {
        for (const auto& [uid, bytes] : buffers) {
            std::ranges::copy(inputs_.at(uid), bytes.begin());
        }
    };
    tensors.load_inputs(copy);
    tensors.prepare(numerics::Marker::Lowest);
    const Answer answer = engine_.converse(case_.key, [&](const Plugin::Ask& ask) {
        return ask({Request::Kind::Execute, engine_.index, cut->text, tensors.table(), case_.key});
    });
    if (answer.status != Status::Ok) {
        return {sformat("the engine does not run it with inner values as outputs ({}: {})",
                        statuses[answer.status], gist_of(answer.reason))};
    }
    Finding finding;
    compare(*cut, tensors.views(), finding);
    return finding;
}

InnerValues::Finding InnerValues::judge_each_node() {
    return judge(node_count_, node_count_);
}

std::string InnerValues::describe_fault(const Finding& finding) const {
    const onnx::Model& form = program_.form();
    const onnx::Node& node = form.graph.nodes[finding.wrong_node.value()];
    std::string named = programs::describe_node(form, *finding.wrong_node);
    // A cut does not part an integer kernel from the conversion of its result.
    if (const auto real =
            node.op == "QuantizeLinear" ? program_.values().find(node.inputs[0]) : program_.values().end();
        real != program_.values().end()) {
        named = sformat("{} with {}", programs::describe_node(form, real->second.maker), named);
    }
    return sformat("on the operands that the engine gave it, the first to be wrong is {}\n{}", named,
                   describe(finding.mismatches));
}

// Of the nodes in that range, it names those that lead to the last.
std::string InnerValues::describe_fusion(std::size_t first, std::size_t last) const {
    constexpr std::size_t most_named = 12;
    const std::vector<onnx::Node>& nodes = program_.form().graph.nodes;
    std::set<std::string> wanted(nodes[last].outputs.begin(), nodes[last].outputs.end());
    std::vector<std::string> names;
    for (std::size_t index = last + 1; index-- > first;) {
        const auto is_wanted = [&](const std::string& name) {
            return wanted.contains(name) && program_.values().contains(name);
        };
        if (std::ranges::any_of(nodes[index].outputs, is_wanted)) {
            names.insert(names.begin(), programs::describe_node(program_.form(), index));
            wanted.insert(nodes[index].inputs.begin(), nodes[index].inputs.end());
        }
    }
    if (names.size() > most_named) {
        names = {names.front(), sformat("{} more", names.size() - 2), names.back()};
    }
    return "each node is right if its result is an output, so this is probably a fusion of:\n" +
           join(names, "\n");
}

std::string InnerValues::find_the_fault() {
    const Finding each = judge_each_node();
    if (each.wrong_node) {
        return describe_fault(each);
    }
    if (!each.obstacle.empty()) {
        return "the first wrong node is not known, since " + each.obstacle;
    }
    // The fewest nodes that are wrong, and then the most of them that can be exposed without mending that.
    const std::size_t end =
        first_that(0, node_count_, [&](std::size_t count) { return judge(0, count).wrong_node.has_value(); });
    const std::optional<std::size_t> last = judge(0, end).wrong_node;
    if (!last) {
        return "the first wrong node is not known, since the fault does not show again";
    }
    const std::size_t mending =
        first_that(0, *last + 1, [&](std::size_t open) { return !judge(open, end).wrong_node; });
    return describe_fusion(mending - 1, *last);
}

}  // namespace claimgate
