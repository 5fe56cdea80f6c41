#pragma once

#include "numerics/reference/ops/rows.hpp"

// Batchnorm, layernorm and RMSNorm are one computation on a matrix whose rows share their statistics.
namespace claimgate::numerics {

struct NormForm {
    Dims row_dims;
    std::int64_t columns;
    bool scales_rows;  // Whether scale and bias have an entry for each row, or for each column.
    bool is_centred;   // Whether the mean is taken away.

    static NormForm by_channel(const Dims& x);
    static NormForm by_last_axes(const Dims& x, std::int64_t axes, bool is_centred);

    double count() const { return static_cast<double>(columns); }
};

// The statistics of some rows. The variance is there only if it was computed from them.
struct Statistics {
    std::vector<Bounded> mean;
    std::vector<Bounded> variance;
    std::vector<Bounded> inverse_deviation;
};

struct NormGradients {
    Uid dy, scale, dx, dscale;
    op::Port dbias;
};

class Normalizer {
public:
    using StatisticsOf = std::function<Statistics(Range rows)>;

    Normalizer(const Evaluation& evaluation, Uid x, NormForm form);

    // Calls `compute` with each tile of x, and its rows.
    void for_each_tile(const std::function<void(const Box&, Range)>& compute) const;

    // `may_fall_by` is how far below its value a kernel's variance may be.
    Bounded inverse_deviation(const Bounded& variance, double may_fall_by, const Bounded& epsilon) const;
    Statistics measure(const Box& tile, const Bounded& epsilon) const;
    StatisticsOf measure_all(const Bounded& epsilon) const;
    StatisticsOf saved(op::Port mean, Uid inverse_deviation) const;

    void forward(const Box& tile, const Statistics& statistics, Uid scale, op::Port bias, Uid y) const;
    void backward(const StatisticsOf& statistics_of, const NormGradients& ports) const;

private:
    void differentiate_rows(const Box& tile, const Statistics& statistics, const NormGradients& ports,
                            const Distribution& of_dy) const;
    void sum_columns(const StatisticsOf& statistics_of, const NormGradients& ports,
                     const Distribution& of_dy) const;
    // Autograd's gradient of Llama's RMSNorm stores its products in the scale's type.
    double stored_product_roundoff(const NormGradients& ports) const {
        return form_.is_centred ? 0 : arithmetic_.step_roundoff(evaluation_.tensor(ports.dscale).type);
    }
    // The entries of a scale or a bias that a slice takes, and the place of an element's among them.
    std::vector<Bounded> parameters(op::Port port, const Slice& slice) const;
    std::int64_t parameter(std::int64_t row, std::int64_t column) const {
        return form_.scales_rows ? row : column;
    }

    const Evaluation& evaluation_;
    const Arithmetic& arithmetic_;
    Uid x_;
    NormForm form_;
    RowTiles matrix_;
    Distribution of_x_;
    double step_roundoff_;
};

}  // namespace claimgate::numerics
