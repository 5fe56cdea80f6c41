#pragma once

#include "numerics/compare/comparer.hpp"
#include "numerics/reference/sampling.hpp"

namespace claimgate::numerics {

// What can be said of all of a graph's outputs with no reference: that each element is written, and finite.
class OutputScan {
public:
    explicit OutputScan(const Graph& graph) : graph_(graph) {}

    // After a run with each of markers_for() the graph, in their order.
    void scan(const TensorViews& outputs, Marker marker);

    const std::vector<Mismatch>& unwritten() const { return unwritten_; }
    // Some elements that are not finite, which only a reference can judge.
    const std::multimap<Uid, Dims>& suspects() const { return suspects_; }
    // Adds what was found to the comparison of a sample that had those suspects.
    void add_to(Comparison& comparison) const;

private:
    void scan(const Tensor& output, std::span<const std::byte> bytes, Marker marker);

    const Graph& graph_;
    // By output and tile, where the lowest marker was still to be seen.
    std::map<Uid, std::vector<std::vector<bool>>> held_the_lowest_;
    std::vector<Mismatch> unwritten_;
    std::multimap<Uid, Dims> suspects_;
    std::int64_t not_finite_ = 0;
};

}  // namespace claimgate::numerics
