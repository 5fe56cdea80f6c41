#pragma once

#include "numerics/reference/evaluation.hpp"

namespace claimgate::numerics {

// Some columns of a tile's rows. Both are counted through the whole tensor, in row-major order.
struct Slice {
    Box box;
    Dims strides;  // That make the box a row-major matrix.
    Range rows;
    Range columns;

    // The row and the column are counted from the start of the slice.
    std::int64_t at(std::int64_t row, std::int64_t column) const { return row * columns.size() + column; }
    Array read(const Evaluation& evaluation, Uid uid) const {
        return evaluation.operands.read(uid, box, strides);
    }
    Array allocate() const { return Array::allocate(box.dims, strides); }
};

// A tensor as a matrix whose rows each give one sum or statistic. A tile has whole rows. They can be of any
// length, so it is read in slices.
class RowTiles {
public:
    // `row_dims` is the tensor's dims, with 1 on each axis that runs along a row.
    RowTiles(const Tensor& tensor, Dims row_dims);

    const Grid& tiles() const { return tiles_; }
    const Dims& column_dims() const { return column_dims_; }
    std::int64_t row_count() const { return product(row_dims_); }
    std::int64_t row_length() const { return product(column_dims_); }
    bool has_one_slice() const { return slices_.size() == 1; }

    Range rows_of(const Box& tile) const;
    void for_each_slice(const Box& tile, const std::function<void(const Slice&)>& visit) const;

private:
    Dims row_dims_;
    Dims column_dims_;
    Grid tiles_;
    Grid slices_;
};

}  // namespace claimgate::numerics
