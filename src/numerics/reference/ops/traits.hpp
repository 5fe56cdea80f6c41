#pragma once

#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "graph/graph.hpp"
#include "numerics/settings.hpp"
#include "tensor/fills.hpp"

// What the program must know of an op, besides its reference. Each op says it in its own file in ops/.
namespace claimgate::numerics {

// What the reference would need for a node and lacks, such as "batchnorm with peer_stats".
using Feature = std::optional<std::string>;

inline Feature feature_if(bool is_missing, const char* feature) {
    return is_missing ? Feature(feature) : std::nullopt;
}

// For inputs whose role asks for more than their type does, such as a positive variance.
using DefaultFills = std::vector<std::pair<op::Port, Fill::Recipe>>;

// The forward op behind a backward one, which computes the inputs that must agree with the others. It
// writes its main result to the backward op's dx, and reads any operand that the latter lacks from
// `stand_in`.
struct ForwardPass {
    op::Any op;
    std::vector<op::Port> saved;
    std::optional<Tensor> stand_in;
};

// The op's part in the exact pass.
struct OnIntegers {
    bool stays_small = false;  // Whether it is defined for every integer, and stays about as large.
    std::int64_t terms = 0;    // In each of its sums. Zero if it makes none.
    Uid first = 0;
    op::Port second;  // If the terms are products.
};

struct Cost {
    double multiply_adds = 0;
    // What one tile holds, where even the smallest can be large, and how many such tiles there are.
    double doubles = 0;
    double tiles = std::numeric_limits<double>::infinity();
};

// Upstream's atol and rtol, by the type of the output.
struct UpstreamTolerance {
    static constexpr double for_anything_else = 1e-3;
    double single = for_anything_else;
    double half = for_anything_else;
    double bfloat16 = for_anything_else;

    double of(DataType type) const {
        if (type == DataType::Half || type == DataType::BFloat16) {
            return type == DataType::Half ? half : bfloat16;
        }
        return type == DataType::Double || type == DataType::Float ? single : for_anything_else;
    }
};

// A member that an initialiser cannot leave out.
template <class T>
struct Required : T {
    Required(T value) : T(std::move(value)) {}
};

struct Traits {
    Required<Feature> missing_feature;
    Required<DefaultFills> fills;
    Required<ForwardPass> forward_pass;
    Required<OnIntegers> on_integers;
    Required<Cost> cost;
    Required<UpstreamTolerance> upstream_tolerance;
    bool refuses_some_values = false;  // Such as a sequence length past the end.
};

// A node of a valid graph, with short ways to ask about its tensors.
struct NodeView {
    const Graph& graph;
    const Node& node;
    EngineArithmetic engine;  // For stress_of(), whose inputs must suit it.

    DataType type(Uid uid) const { return graph.tensor(uid).type; }
    const Dims& dims(Uid uid) const { return graph.tensor(uid).dims; }
    double extent(Uid uid, std::size_t axis) const { return static_cast<double>(dims(uid)[axis]); }
    double elements(Uid uid) const { return static_cast<double>(graph.tensor(uid).element_count()); }
    // How many lines of elements run along an axis.
    double lines(Uid uid, std::size_t axis) const { return elements(uid) / extent(uid, axis); }
    // A uid that no tensor has.
    Uid spare_uid() const;
};

Traits traits_of(const Graph& graph, const Node& node);
bool may_refuse_values(const Graph& graph);

}  // namespace claimgate::numerics
