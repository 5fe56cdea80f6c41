#include "search/generate/variation.hpp"

#include <algorithm>

#include "numerics/reference.hpp"
#include "search/extents.hpp"
#include "search/generate/sketch.hpp"

namespace claimgate::search {
namespace {

constexpr double most_bytes = 16 << 20;
constexpr double most_multiply_adds = 1e8;

bool is_quick(const Graph& graph) {
    return numerics::tensor_bytes(graph) <= most_bytes &&
           numerics::multiply_adds(graph) <= most_multiply_adds;
}

bool is_valid(const Specimen& specimen) {
    try {
        specimen.as_case();
        return true;
    } catch (const Error&) {
        return false;
    }
}

// Gives up the native form only if that cannot follow.
bool resize(Specimen& specimen, const std::string& name, std::int64_t value) {
    for (Specimen changed = specimen;; changed.drop_native_form()) {
        const Extents extents(changed.graph);
        if (std::optional<Graph> graph = extents.with(*extents.find(name), value)) {
            changed.resize_to(std::move(*graph));
            const bool is_kept = is_valid(changed);
            specimen = is_kept ? changed : specimen;
            return is_kept;
        }
        if (changed.graph.native == nullptr) {
            return false;
        }
    }
}

bool halve_longest_extent(Specimen& specimen) {
    std::vector<Extent> extents = Extents(specimen.graph).all();
    std::ranges::sort(extents, std::greater{},
                      [](const Extent& extent) { return std::pair(extent.value, extent.name); });
    return std::ranges::any_of(extents, [&](const Extent& extent) {
        return extent.value > 1 && resize(specimen, extent.name, extent.value / 2);
    });
}

void vary_an_extent(Specimen& specimen, Dice& dice) {
    const Extents extents(specimen.graph);
    if (extents.all().empty()) {
        return;
    }
    const Extent extent = dice.any_of(extents.all());
    const std::int64_t now = extent.value;
    const Dims near{now - 1, now + 1, now + dice.between(2, 17), now / 2, 2 * now, dice.between(1, now + 1),
                    1};
    resize(specimen, extent.name, std::max(dice.any_of(near), extent.least));
}

void vary_type(Graph& graph, DataType to) {
    const DataType from = graph.inputs().empty() ? to : graph.inputs().front()->type;
    for (Tensor& tensor : graph.tensors) {
        tensor.type = tensor.type == from && is_floating(from) && !tensor.baked && !tensor.is_virtual
                          ? to
                          : tensor.type;
    }
}

}  // namespace

std::vector<Specimen> cases_to_vary(const Discovery& tree, const Selection& selection) {
    std::vector<Specimen> specimens;
    for (const Bundle& bundle : tree.bundles) {
        if (!selection.may_include(bundle)) {
            continue;
        }
        const OpenBundle open(bundle);
        for (const CaseEntry& entry : open.entries()) {
            const Case subject = open.load(entry);
            if (!selection.includes(bundle, subject.id) || subject.metadata.expected_rejection ||
                numerics::missing_feature(subject.graph)) {
                continue;
            }
            Specimen specimen = Specimen::of(subject);
            specimen.metadata.erase("enforcement_level");
            specimen.metadata.erase("sample");
            while (!is_quick(specimen.graph) && halve_longest_extent(specimen)) {
            }
            if (is_quick(specimen.graph)) {
                specimens.push_back(std::move(specimen));
            }
        }
    }
    if (specimens.empty()) {
        throw Error({tree.tree.string()}, "no case here is selected, and of ops that the reference knows");
    }
    return specimens;
}

Specimen varied(const Specimen& original, Dice& dice) {
    Specimen specimen = original;
    for (std::int64_t left = dice.between(1, 3); left > 0; --left) {
        vary_an_extent(specimen, dice);
    }
    if (dice.with("other strides", 0.3)) {
        specimen.drop_native_form();
        vary_strides(specimen.graph, dice);
    }
    using enum DataType;
    if (const auto type = dice.choose<DataType>("type", {{Unset, 12}, {Float}, {Half}, {BFloat16}});
        type != Unset) {
        specimen.drop_native_form();
        vary_type(specimen.graph, type);
    }
    return is_valid(specimen) ? specimen : original;
}

}  // namespace claimgate::search
