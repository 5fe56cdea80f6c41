#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "numerics/reference/gemm/kernels.hpp"

namespace claimgate::numerics {

// Element (i, j) is data[rows[i] + columns[j]]. That describes any strides, and also the overlapping
// windows of a convolution, with no copy.
template <class Element>
struct Matrix {
    Element* data;
    std::span<const std::int64_t> rows;
    std::span<const std::int64_t> columns;

    Matrix transposed() const { return {data, columns, rows}; }
};

enum class Update { Overwrite, Accumulate };

// c = a b, or c += a b, on all cores. The result does not depend on how many there are.
void gemm(const Matrix<const double>& a, const Matrix<const double>& b, const Matrix<double>& c,
          Update update = Update::Overwrite, const Kernels& kernels = native_kernels());

// Does what gemm() does, somewhere else. It is called from several threads at once.
class Multiplier {
public:
    virtual ~Multiplier() = default;
    virtual void multiply(const Matrix<const double>& a, const Matrix<const double>& b,
                          const Matrix<double>& c, Update update) = 0;
};

// `norms` has an entry for each row.
void add_row_norms(const Matrix<const double>& matrix, std::span<Norms> norms);

}  // namespace claimgate::numerics
