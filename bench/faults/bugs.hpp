#pragma once

#include <cmath>
#include <functional>
#include <map>

#include "graph/batches.hpp"
#include "numerics/compare.hpp"
#include "numerics/inputs.hpp"
#include "plain/graphs.hpp"

// Kernel bugs from public reports, each as a few plain lines. README.md gives their sources.
namespace claimgate::bench {

using Numbers = std::vector<double>;

// One run of a kernel, on tensors in row-major order. Uids are as in plain/graphs.hpp.
struct Run {
    const Graph& graph;
    bool has_bug;
    const TensorData& inputs;
    TensorData& outputs;           // They start as the gate marks them.
    std::map<Uid, Numbers>& kept;  // From one run of the plan to the next.

    const Dims& dims(Uid uid) const { return graph.tensor(uid).dims; }
    // An input, or what an output holds so far.
    Numbers read(Uid uid) const;
    void write(Uid uid, const Numbers& numbers) const;
};

struct Bug {
    Bug(std::string_view called, std::vector<Graph> tried_on, std::function<void(const Run&)> code,
        std::string_view missed_because = "")
        : name(called),
          graphs(std::move(tried_on)),
          kernel(std::move(code)),
          why_it_is_missed(missed_because) {}

    std::string_view name;
    std::vector<Graph> graphs;  // Of the op alone. The bug must be caught on each.
    std::function<void(const Run&)> kernel;
    std::string_view why_it_is_missed;  // Empty unless it is known to be.
};

std::vector<Bug> bugs_in_attention();
std::vector<Bug> bugs_in_norms();
std::vector<Bug> bugs_in_pointwise();
std::vector<Bug> bugs_in_sums();

inline double as_float(double x) {
    return static_cast<float>(x);
}
double as_half(double x);
double as_bfloat16(double x);

// The same graph, with other types for its first tensors, and another compute type.
Graph retyped(Graph graph, const std::vector<DataType>& types, DataType compute_type);

}  // namespace claimgate::bench
