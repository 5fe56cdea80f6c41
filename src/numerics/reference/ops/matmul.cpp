#include "numerics/reference/ops/contraction.hpp"
#include "numerics/reference/ops/ops.hpp"

namespace claimgate::numerics {
namespace {

// The matrices of an operand that a box of c takes. A shorter batch axis repeats each of its entries.
Box batches_for(const Box& box, const Dims& c, const Dims& operand) {
    Box part = Box::whole(operand);
    for (std::size_t axis = 0; axis + 2 < c.size(); ++axis) {
        const std::int64_t repeats = c[axis] / operand[axis];
        part.first[axis] = box.first[axis] / repeats;
        part.dims[axis] = divide_up(box.range(axis).end, repeats) - part.first[axis];
    }
    return part;
}

Offsets along(const Array& array, std::size_t axis) {
    return progression(array.dims[axis], array.strides[axis]);
}

}  // namespace

void evaluate(const op::Matmul& matmul, Evaluation& evaluation) {
    const Dims& whole = evaluation.dims(matmul.c);
    const std::size_t rows = whole.size() - 2;
    const std::size_t columns = rows + 1;
    const Grid slices = Grid::fitting({evaluation.dims(matmul.a).back()}, {1}, Contraction::slice_depth);
    const Sums sums(evaluation, matmul.a, matmul.b);
    const auto operands_of = [&](const Box& box) {
        return std::vector{
            Part{matmul.a, batches_for(box, whole, evaluation.dims(matmul.a)).with(rows, box.range(rows))},
            Part{matmul.b,
                 batches_for(box, whole, evaluation.dims(matmul.b)).with(columns, box.range(columns))}};
    };
    for_each_product_tile(evaluation, matmul.c, operands_of, slices.size(), [&](const Box& tile) {
        Array c = Array::allocate(tile.dims, packed_strides(tile.dims));
        const Dims one_matrix = with_rank({tile.dims[rows], tile.dims[columns]}, whole.size());
        const Grid matrices(tile.dims, one_matrix);
        for (std::int64_t i = 0; i < matrices.size(); ++i) {
            Box matrix = matrices[i];
            Contraction contraction(evaluation, c,
                                    progression(c.dims[rows], c.strides[rows], i * matrix.size()),
                                    c.dims[columns]);
            std::ranges::transform(matrix.first, tile.first, matrix.first.begin(), std::plus{});
            const std::vector<Part> parts = operands_of(matrix);
            for (std::int64_t slice = 0; slice < slices.size(); ++slice) {
                const Range depth = slices[slice].range(0);
                const Array a = sums.read(matmul.a, parts[0].box.with(columns, depth));
                const Array b = sums.read(matmul.b, parts[1].box.with(rows, depth));
                contraction.add({a, along(a, rows), along(a, columns)},
                                {b, along(b, columns), along(b, rows)});
            }
            contraction.finish(sums);
        }
        return c;
    });
}

Traits traits_of(const op::Matmul& matmul, const NodeView& view) {
    const std::size_t last = view.dims(matmul.c).size() - 1;
    return {Feature(),
            DefaultFills(),
            ForwardPass(),
            OnIntegers{true, view.dims(matmul.a).back(), matmul.a, matmul.b},
            Cost{.multiply_adds = view.elements(matmul.c) * view.extent(matmul.a, last)},
            UpstreamTolerance{1e-5, 1e-2, 1e-2}};
}

Stress stress_of(const op::Matmul& matmul, const NodeView& view) {
    return stress_of_products(view, matmul.a, matmul.b, view.dims(matmul.a).back());
}

}  // namespace claimgate::numerics
