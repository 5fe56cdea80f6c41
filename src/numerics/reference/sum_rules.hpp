#pragma once

#include "graph/graph.hpp"
#include "numerics/settings.hpp"

namespace claimgate::numerics {

// What the sums of a convolution, a matmul, attention or a reduction may suffer besides the roundings of
// their compute type. All of it is zero on a CPU with no allowance, but for `folding`.
struct SumRules {
    // Relative errors of one product.
    double narrowing = 0;  // Its operands are rounded to an allowed type.
    double splitting = 0;  // It is made of three tf32 products.
    double folding = 0;    // A later node's constant is multiplied into an operand, which is then stored.
    op::Port folded;       // That constant, if it is a plain factor.
    bool narrows_to_half = false;

    MatrixUnits::Sum unit;
    bool flushes_operands = false;

    std::optional<DataType> partial_type;  // Of partial sums, if it is narrower than the compute type.
    bool narrows_every_term = false;

    // The error of a Winograd or FFT convolution, relative to the image's largest element times a filter's
    // 2-norm. The second is what storing the transforms in the tensors' own 16 bits adds.
    double transform = 0;
    double stored_transform = 0;

    // Integer operands of so many bits lose nothing to narrowing, folding or stored transforms.
    int operand_bits = std::numeric_limits<double>::digits;

    // Sums of integers are exact up to here, if the compute type allows.
    double integer_limit() const;
    bool operator==(const SumRules&) const = default;
};

SumRules sum_rules_of(const Graph& graph, const Node& node, const EngineArithmetic& engine);

// Those of `allowances` that widen some bound of this graph.
Allowances allowances_that_touch(const Graph& graph, Allowances allowances);

}  // namespace claimgate::numerics
