#include "numerics/reference/ops/rows.hpp"

#include "os/system.hpp"
#include "tensor/layout.hpp"

namespace claimgate::numerics {
namespace {

Dims combined(const Dims& a, const Dims& b, const auto& operation) {
    Dims result(a.size());
    std::ranges::transform(a, b, result.begin(), operation);
    return result;
}

Grid tiles_of_rows(const Tensor& tensor, const Dims& row_dims, const Dims& column_dims) {
    // Where rows lie side by side in memory, several share each cache line.
    constexpr std::int64_t rows_side_by_side = 32;
    std::int64_t rows = elements_per_tile / product(column_dims);
    for (std::size_t axis = 0; axis < row_dims.size(); ++axis) {
        rows = std::max(rows, row_dims[axis] > 1 && tensor.strides[axis] == 1 ? rows_side_by_side : 1);
    }
    const Grid of_rows = Grid::fitting(row_dims, packed_strides(row_dims), rows);
    return {tensor.dims, combined(of_rows.tile(), column_dims, std::multiplies{})};
}

}  // namespace

RowTiles::RowTiles(const Tensor& tensor, Dims row_dims)
    : row_dims_(std::move(row_dims)),
      column_dims_(combined(tensor.dims, row_dims_, std::divides{})),
      tiles_(tiles_of_rows(tensor, row_dims_, column_dims_)),
      slices_(Grid::fitting(column_dims_, packed_strides(column_dims_),
                            elements_per_tile / rows_of(tiles_[0]).size())) {}

Range RowTiles::rows_of(const Box& tile) const {
    const Box rows = tile.projected(row_dims_);
    return Range{0, rows.size()}.shifted(offset_of(rows.first, packed_strides(row_dims_)));
}

void RowTiles::for_each_slice(const Box& tile, const std::function<void(const Slice&)>& visit) const {
    const Box rows = tile.projected(row_dims_);
    const Dims row_strides = packed_strides(rows.dims);
    for (std::int64_t number = 0, first = 0; number < slices_.size(); ++number) {
        if (os::interrupted()) {
            throw Interrupted();
        }
        const Box columns = slices_[number];
        Slice slice{Box{combined(rows.first, columns.first, std::plus{}),
                        combined(rows.dims, columns.dims, std::multiplies{})},
                    packed_strides(columns.dims), rows_of(tile), Range{first, first + columns.size()}};
        for (std::size_t axis = 0; axis < row_dims_.size(); ++axis) {
            if (row_dims_[axis] > 1) {
                slice.strides[axis] = row_strides[axis] * columns.size();
            }
        }
        visit(slice);
        first = slice.columns.end;
    }
}

}  // namespace claimgate::numerics
