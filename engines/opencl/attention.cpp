#include "numerics/ops/attention.hpp"

#include "opencl/ops.hpp"

namespace claimgate::opencl {
namespace {

using numerics::Array;
using numerics::Bounded;
using numerics::Head;
using numerics::Line;

// Declared again in kernels/attention.cl.
struct AttentionShape {
    Layout q, k, v, mask;
    std::int64_t has_mask, first_row;
};

// Of one row's exp(score - shift).
struct Softmax {
    double sum = 0;
    double squares = 0;
    double shift = 0;
};

// A row is one query of one head, counted through all batches.
class Forward {
public:
    Forward(const op::Sdpa& sdpa, const Step& step)
        : sdpa_(sdpa),
          step_(step),
          attention_(sdpa, step.evaluation),
          queries_(attention_.dims[2]),
          rows_(attention_.dims[0] * attention_.dims[1] * queries_),
          o_(Array::like(step.evaluation.tensor(sdpa.o))),
          o_heads_(o_, attention_.dims[1]),
          softmaxes_(rows_),
          stats_(rows_) {}

    void run() {
        weigh_on_device();
        numerics::for_each_task(rows_ / queries_,
                                [&](std::int64_t number) { bound_head(number * queries_); });
        step_.evaluation.write(sdpa_.o, std::move(o_));
        step_.evaluation.write_list(sdpa_.stats, stats_);
    }

private:
    Head head_of(std::int64_t row) const {
        return {row / queries_ / attention_.dims[1], row / queries_ % attention_.dims[1]};
    }

    Memory upload_bands() const {
        std::vector<numerics::Range> bands(rows_);
        for (std::int64_t row = 0; row < rows_; ++row) {
            bands[row] = attention_.band(head_of(row), row % queries_);
        }
        return step_.device.allocate(bands.size() * sizeof(numerics::Range), bands.data());
    }

    // Leaves o_ not yet divided by each row's sum.
    void weigh_on_device() {
        Device& device = step_.device;
        Array scale = Array::allocate({1}, {1});
        set_element(scale, 0, attention_.scale);
        const Array& mask = sdpa_.attn_mask ? step_.evaluation.read(*sdpa_.attn_mask) : scale;
        AttentionShape shape{
            Layout(attention_.q.array()), Layout(attention_.k.array()),
            Layout(attention_.v.array()), Layout({}, numerics::broadcast_strides(mask.dims, mask.strides, 4)),
            sdpa_.attn_mask ? 1 : 0,      0};
        const std::int64_t keys = shape.k.dims[2];
        const std::int64_t features = shape.v.dims[3];
        const std::int64_t block = std::clamp<std::int64_t>(scores_on_device / keys, 1, rows_);

        const Memory q = device.upload(attention_.q.array());
        const Memory k = device.upload(attention_.k.array());
        const Memory v = device.upload(attention_.v.array());
        const Memory mask_memory = device.upload(mask);
        const Memory scale_memory = device.upload(scale);
        const Memory bands = upload_bands();
        const Memory scores = device.allocate(block * keys * device.real_size());
        for (; shape.first_row < rows_; shape.first_row += block) {
            const std::int64_t rows = std::min(block, rows_ - shape.first_row);
            const Memory shape_memory = device.upload_struct(shape);
            const auto launch = [&](const char* kernel, std::vector<cl_mem> arguments, std::int64_t items,
                                    std::int64_t terms) {
                arguments.insert(arguments.begin(), {shape_memory.get(), bands.get(), scores.get()});
                return Device::Launch{Program::Attention, kernel, std::move(arguments), items, terms};
            };
            device.run(launch("score", {q.get(), k.get(), mask_memory.get(), scale_memory.get()}, rows * keys,
                              shape.q.dims[3]));
            device.run(launch("exponentiate", {}, rows, keys), [&](std::int64_t row, const Result& result) {
                softmaxes_[shape.first_row + row] = {result.value, result.second, result.third};
            });
            device.run(launch("weigh", {v.get()}, rows * features, keys),
                       [&](std::int64_t item, const Result& sum) {
                           const std::int64_t row = shape.first_row + item / features;
                           o_.values[o_heads_.at(head_of(row), row % queries_, item % features)] = sum.value;
                       });
        }
    }

    void bound_head(std::int64_t first_row) {
        const Head head = head_of(first_row);
        const std::vector<Line> queries = attention_.q.measure_positions(head, queries_);
        const Line keys = envelope(attention_.k.measure_positions(head, attention_.key_count(head)));
        const std::vector<Line> values = attention_.v.measure_features(head, attention_.key_count(head));
        for (std::int64_t query = 0; query < queries_; ++query) {
            bound_row(first_row + query, queries[query], keys, values);
        }
    }

    void bound_row(std::int64_t row, const Line& query_line, const Line& keys,
                   const std::vector<Line>& values) {
        const Softmax& softmax = softmaxes_[row];
        const auto at = [&](std::int64_t feature) {
            return o_heads_.at(head_of(row), row % queries_, feature);
        };
        if (softmax.sum == 0) {
            stats_[row] = {-numerics::infinity};
            for (std::int64_t feature = 0; feature < std::ssize(values); ++feature) {
                set_element(o_, at(feature), {0});
            }
            return;
        }
        const numerics::Arithmetic& arithmetic = attention_.arithmetic;
        const std::int64_t count = attention_.band(head_of(row), row % queries_).size();
        const auto probabilities = numerics::Norms{softmax.sum, softmax.squares, 1}.times(1 / softmax.sum);
        const auto each = attention_.exponent_error(query_line, keys, softmax.shift, count);
        const double inherited = each.inherited * (1 + each.inherited);
        const numerics::Texture texture{.spread = spread_of(probabilities, static_cast<double>(count))};
        const double of_sum = inherited + each.noise + arithmetic.summation(count, texture).error({1});
        const double weight_roundoff = attention_.weight_format.roundoff;
        const numerics::WeightedSums sums = attention_.weighted_sums(
            {probabilities, probabilities.times(each.noise + weight_roundoff), inherited, count});
        for (std::int64_t feature = 0; feature < std::ssize(values); ++feature) {
            const double value = o_.values[at(feature)] / softmax.sum;
            const double error = sums.error(value, values[feature]) + of_sum * std::abs(value);
            set_element(o_, at(feature), widened(arithmetic.rounded({value, error}, 3)));
        }
        const double of_rounding = weight_roundoff * std::min(1.0, sums.scatter * sums.values.norm2);
        const Bounded logarithm{std::log(softmax.sum), of_sum + of_rounding + arithmetic.function_error()};
        stats_[row] = widened(arithmetic.rounded(Bounded{softmax.shift} + logarithm, 4));
    }

    // Without doubles, the device is one more correct float kernel, and may be off by as much again.
    Bounded widened(const Bounded& x) const {
        return {x.value, step_.device.is_wide() ? x.error : 2 * x.error};
    }

    const op::Sdpa& sdpa_;
    const Step& step_;
    numerics::Attention attention_;
    std::int64_t queries_;
    std::int64_t rows_;
    Array o_;
    numerics::Heads o_heads_;
    std::vector<Softmax> softmaxes_;
    std::vector<Bounded> stats_;
};

}  // namespace

void compute(const op::Sdpa& sdpa, const Step& step) {
    Forward(sdpa, step).run();
}

}  // namespace claimgate::opencl
