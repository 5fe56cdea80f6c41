#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "graph/graph.hpp"
#include "numerics/compare/markers.hpp"
#include "tensor/array.hpp"

namespace claimgate::numerics {

// A fixed rule that replaces the derived bounds of one output. As upstream, it is ignored for integers.
struct Tolerance {
    enum class Rule {
        Allclose,                    // |actual - expected| <= absolute + relative * |expected|, all finite.
        AllcloseMatchingInfinities,  // The same, but equal infinities agree.
        Rms,                         // RMS error over the largest magnitude on either side <= rms_threshold.
    };
    Rule rule = Rule::Allclose;
    double absolute = 0;
    double relative = 0;
    double rms_threshold = 0;
};

using Tolerances = std::map<Uid, Tolerance>;

// What upstream's fixed table allows in one output.
Tolerance upstream_tolerance(const Graph& graph, const Tensor& output);

struct Mismatch {
    Uid uid = 0;
    DataType type = DataType::Float;
    std::string tensor;  // Its label.
    Dims index;          // Of the worst element, which the next three describe.
    double expected = 0;
    double actual = 0;
    double allowed = 0;
    std::int64_t count = 0;      // Of wrong elements,
    std::int64_t unwritten = 0;  // of those among them that still hold the marker,
    std::int64_t total = 0;      // and of all that were looked at.
    std::optional<double> rms;   // Set if the RMS rule failed; `allowed` is then its threshold.
    bool has_values = true;  // False if the elements are only known to be unwritten; `index` is the first.

    // All of the above in one line.
    std::string describe() const;

    std::string pattern;      // What the wrong elements have in common, in one line; or nothing.
    std::string map;          // Where they are, in a few.
    bool is_regular = false;  // Whether their values follow a rule, which no rounding would.
    bool is_toward_zero = false;
};

struct Comparison {
    std::vector<Mismatch> mismatches;
    // Why a match proves little, for each output of which it does.
    std::vector<std::string> weaknesses;
    std::int64_t elements = 0;    // Of the outputs.
    std::int64_t compared = 0;    // Fewer, in a sample. The next two are among these.
    std::int64_t unjudged = 0;    // They could be anything, or are saturated.
    std::int64_t not_finite = 0;  // As the kernel gave them.

    bool matches() const { return mismatches.empty(); }
    bool is_weak() const { return !weaknesses.empty(); }
};

// Compares a kernel's outputs with what is expected, a tile at a time.
class Comparer {
public:
    // Throws an Error if an output is missing, or has the wrong size.
    Comparer(const Graph& graph, const TensorViews& outputs, const Tolerances& tolerances,
             Marker marker = Marker::Lowest);
    ~Comparer();

    // Any thread may call this.
    void add(Uid uid, const Box& box, const Array& expected);
    // Throws an Error if the tiles did not cover the outputs, unless they were a sample.
    Comparison finish(bool is_sample = false) const;

private:
    class Output;
    std::map<Uid, std::unique_ptr<Output>> outputs_;
};

// Compares whole arrays instead of tiles.
Comparison compare(const Graph& graph, const Arrays& expected, const TensorViews& outputs,
                   const Tolerances& tolerances = {}, Marker marker = Marker::Lowest);

}  // namespace claimgate::numerics
