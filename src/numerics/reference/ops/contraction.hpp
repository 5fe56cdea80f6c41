#pragma once

#include <vector>

#include "numerics/reference/ops/sums.hpp"
#include "tensor/layout.hpp"

namespace claimgate::numerics {

// The size of a vector, in the norms that bound its dot products.
struct Extent {
    double norm1 = 0;
    double norm2 = 0;
    double largest = 0;

    static Extent of(const Norms& norms);
};

// No less than the sum of |a[i] b[i]|, by the inequalities of Cauchy and Hölder.
inline double dot_limit(const Extent& a, const Extent& b) {
    return std::min(a.norm2 * b.norm2, std::min(a.norm1 * b.largest, a.largest * b.norm1));
}

// No less than the 2-norm of the products a[i] b[i].
inline double norm_limit(const Extent& a, const Extent& b) {
    return std::min(a.norm2 * b.largest, a.largest * b.norm2);
}

// One row or column of an operand.
struct Line {
    Extent values;
    Extent errors;

    // No less than what the errors of two lines do to their dot product.
    double error_against(const Line& other) const {
        return dot_limit(errors, other.values) + dot_limit(values, other.errors) +
               dot_limit(errors, other.errors);
    }
};

// A matrix inside an array: element (i, k) is at lines[i] + depth[k]. A product sums over the depth.
struct Lines {
    const Array& array;
    std::span<const std::int64_t> lines;
    std::span<const std::int64_t> depth;

    Matrix<const double> matrix() const { return {array.values.data(), lines, depth}; }
    Lines transposed() const { return {array, depth, lines}; }
};

// Measures some lines, a slice of their depth at a time.
class LineSizes {
public:
    explicit LineSizes(std::size_t count) : values_(count) {}

    LineSizes& add(const Lines& slice);
    bool has_errors() const { return !errors_.empty(); }
    Line operator[](std::size_t i) const {
        return {Extent::of(values_[i]), has_errors() ? Extent::of(errors_[i]) : Extent()};
    }
    std::vector<Line> all() const;

private:
    std::vector<Norms> values_;
    std::vector<Norms> errors_;
};

// A matrix product inside a tile, which is what convolutions and matmuls come down to.
class Contraction {
public:
    // So much of the depth is held at a time.
    static constexpr std::int64_t slice_depth = 768;

    // Each row starts at its offset in `result`, and has so many adjacent columns.
    Contraction(const Evaluation& evaluation, Array& result, Offsets rows, std::int64_t columns);

    // Adds the terms of one slice of the depth.
    void add(const Lines& rows, const Lines& columns);
    // Sets the bounds, once all terms are in.
    void finish(const Sums& sums) const;

private:
    const Evaluation& evaluation_;
    Array& result_;
    Offsets rows_;
    Offsets columns_;
    LineSizes row_sizes_;
    LineSizes column_sizes_;
    std::int64_t terms_ = 0;
};

// Computes and writes a product's `result`, in tiles whose shape makes them read the least. `operands_of`
// gives what a tile reads in all, which it does in so many `slices`.
void for_each_product_tile(const Evaluation& evaluation, Uid result, const PartsOf& operands_of,
                           std::int64_t slices, const std::function<Array(const Box&)>& compute);

}  // namespace claimgate::numerics
