#include "numerics/compare/golden.hpp"

#include <algorithm>

#include "numerics/compare/comparer.hpp"
#include "numerics/reference/stream.hpp"
#include "tensor/layout.hpp"
#include "tensor/number_format.hpp"

namespace claimgate::numerics {
namespace {

Array without_padding(const Tensor& output, std::span<const std::byte> bytes, const Box& box,
                      const Array& reference) {
    const Array golden = to_array(output, bytes, box, reference.strides);
    Array rest = rearranged(reference, reference.strides);
    for (std::int64_t i = 0; i < golden.size(); ++i) {
        if (std::isnan(golden.values[i])) {
            set_element(rest, i, unknown);
        }
    }
    return rest;
}

}  // namespace

Array expect_golden(const Graph& graph, const Tensor& output, std::span<const std::byte> bytes,
                    const Box& box, const Array* reference) {
    Array golden =
        to_array(output, bytes, box,
                 reference != nullptr ? reference->strides : dense_strides(box.dims, output.strides));
    const Tolerance table = is_floating(output.type) ? upstream_tolerance(graph, output) : Tolerance();
    golden.errors = Buffer<double>(golden.size());
    for (std::int64_t i = 0; i < golden.size(); ++i) {
        const double value = golden.values[i];
        if (std::isnan(value) && output.batches) {
            set_element(golden, i, unknown);
        } else if (!std::isfinite(value)) {
            golden.errors[i] = 0;
        } else if (reference == nullptr || reference->error(i) == infinity) {
            golden.errors[i] = table.absolute + table.relative * std::abs(value);
        } else {
            // Golden data came from a kernel too, and may be off by a bound in the other direction.
            const double off = std::abs(value - reference->values[i]);
            golden.errors[i] = reference->error(i) + (off <= reference->error(i) ? off : 0);
        }
    }
    return golden;
}

void GoldenComparer::add(Uid uid, const Box& box, const Array& reference) {
    const Tensor& output = graph_.tensor(uid);
    output.batches ? comparer_.add(uid, box, without_padding(output, outputs_.at(uid), box, reference))
                   : comparer_.add(uid, box, reference);
}

bool accounts_for_nan(const Graph& graph, const TensorData& inputs, Uid output) {
    const auto is_finite = [](double x) { return std::isfinite(x); };
    for (const auto& [uid, bytes] : inputs) {
        if (!std::ranges::all_of(to_array(graph.tensor(uid), bytes).values, is_finite)) {
            return true;
        }
    }
    return has_quick_reference(graph) &&
           !std::ranges::all_of(compute_reference(graph, inputs).at(output).values, is_finite);
}

}  // namespace claimgate::numerics
