#include <set>

#include <gtest/gtest.h>

#include "graph/batches.hpp"
#include "graph/validate.hpp"
#include "numerics/compare.hpp"
#include "numerics/inputs.hpp"
#include "os/system.hpp"
#include "tensor/layout.hpp"
#include "tensor/number_format.hpp"
#include "tensor/random.hpp"

namespace claimgate::numerics {
namespace {

// tests/oracle/generate.py wrote the file. The variable names a larger one.
json::Document load_oracle() {
    return json::Document::load(os::environment_variable("CLAIMGATE_ORACLE")
                                    .value_or(CLAIMGATE_SOURCE_DIR "/tests/oracle/pytorch.json"));
}

// Whether the element at this row-major position is in a row that its batch has.
bool has_row(const Tensor& tensor, std::int64_t position) {
    const Dims steps = packed_strides(tensor.dims);
    return !tensor.batches || position / steps[sequence_axis] % tensor.dims[sequence_axis] <
                                  tensor.batches->lengths[position / steps[0]];
}

void expect_digest(const Tensor& tensor, const Array& array, const json::Value& digest) {
    const Random weights(0);
    double projection = 0;
    double squares = 0;
    std::int64_t infinite = 0;
    std::int64_t position = 0;
    for (const std::int64_t offset : element_offsets(array.dims, array.strides)) {
        const bool is_compared = has_row(tensor, position);
        const double weight = weights.fraction(position++);
        if (!is_compared) {
            continue;
        }
        if (array.values[offset] == -infinity) {
            ++infinite;
        } else {
            projection += weight * array.values[offset];
            squares += array.values[offset] * array.values[offset];
        }
    }
    const double tolerance = 1e-11 * digest["norm"].number() + 1e-14;
    EXPECT_NEAR(projection, digest["projection"].number(), tolerance);
    EXPECT_NEAR(std::sqrt(squares), digest["norm"].number(), tolerance);
    EXPECT_EQ(infinite, digest["infinite"].integer());
}

TEST(Oracle, TheReferenceAgreesWithPyTorch) {
    const json::Document oracle = load_oracle();

    std::set<PointwiseMode> modes;
    for (const json::Value& each : oracle.root()["cases"].items()) {
        SCOPED_TRACE(each["name"].string());
        Graph graph = parse_graph(each["graph"]);
        validate(graph);
        const Fills fills = parse_fills(each["inputs"]);
        lay_out_batches(graph, default_seed, fills);
        const Arrays outputs = compute_reference(graph, make_inputs(graph, default_seed, fills));
        ASSERT_EQ(outputs.size(), each["outputs"].members().size());
        for (const auto& [uid, array] : outputs) {
            SCOPED_TRACE(uid);
            expect_digest(graph.tensor(uid), array, each["outputs"][std::to_string(uid)]);
        }

        if (const auto* pointwise = std::get_if<op::Pointwise>(&graph.nodes.front().op)) {
            modes.insert(pointwise->mode);
        }
    }

    EXPECT_EQ(modes.size(), pointwise_modes.words.size());
}

}  // namespace
}  // namespace claimgate::numerics
