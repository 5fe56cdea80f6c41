#include "numerics/reference/ops/attention.hpp"

#include "opencl/ops.hpp"

namespace claimgate::opencl {
namespace {

using numerics::Head;

// Declared again in kernels/attention.cl.
struct AttentionShape {
    Layout q, k, v, mask;
    std::int64_t has_mask, first_row;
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
          features_(step.evaluation.dims(sdpa.v)[3]),
          terms_(rows_),
          sums_(rows_ * features_) {}

    void run() {
        weigh_on_device();
        for_each_task(rows_ / queries_, [&](std::int64_t number) {
            // Without doubles, the device is one more correct float kernel, and may be off by as much again.
            numerics::AttentionResults results(attention_, head_of(number * queries_), {0, queries_},
                                               step_.device.is_wide() ? 1 : 2);
            std::copy_n(&sums_[number * queries_ * features_], queries_ * features_,
                        results.o.array.values.begin());
            for (std::int64_t query = 0; query < queries_; ++query) {
                results.finish(query, terms_[number * queries_ + query]);
            }
            std::move(results).write();
        });
    }

private:
    Head head_of(std::int64_t row) const {
        return {row / queries_ / attention_.dims[1], row / queries_ % attention_.dims[1]};
    }

    Memory upload_bands() const {
        std::vector<Range> bands(rows_);
        for (std::int64_t row = 0; row < rows_; ++row) {
            bands[row] = attention_.band(head_of(row), row % queries_);
        }
        return step_.device.allocate(bands.size() * sizeof(Range), bands.data());
    }

    void weigh_on_device() {
        Device& device = step_.device;
        Array scale = Array::allocate({1}, {1});
        set_element(scale, 0, attention_.scale);
        const Array queries = step_.read(sdpa_.q);
        const Array all_keys = step_.read(sdpa_.k);
        const Array values = step_.read(sdpa_.v);
        const Array mask = sdpa_.attn_mask ? step_.read(*sdpa_.attn_mask) : rearranged(scale, {1});
        AttentionShape shape{
            Layout(queries),         Layout(all_keys),
            Layout(values),          Layout({}, broadcast_strides(mask.dims, mask.strides, 4)),
            sdpa_.attn_mask ? 1 : 0, 0};
        const std::int64_t keys = shape.k.dims[2];
        const std::int64_t block = std::clamp<std::int64_t>(scores_on_device / keys, 1, rows_);

        const Memory q = device.upload(queries);
        const Memory k = device.upload(all_keys);
        const Memory v = device.upload(values);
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
            device.run(launch("exponentiate", {}, rows, keys), [&](std::int64_t item, const Result& result) {
                const std::int64_t row = shape.first_row + item;
                terms_[row] = {.shift = result.third,
                               .norms = {.sum = result.value, .squares = result.second, .largest = 1},
                               .count = attention_.band(head_of(row), row % queries_).size()};
            });
            device.run(launch("weigh", {v.get()}, rows * features_, keys),
                       [&](std::int64_t item, const Result& sum) {
                           sums_[shape.first_row * features_ + item] = sum.value;
                       });
        }
    }

    const op::Sdpa& sdpa_;
    const Step& step_;
    numerics::Attention attention_;
    std::int64_t queries_;
    std::int64_t rows_;
    std::int64_t features_;
    std::vector<numerics::SoftmaxTerms> terms_;
    std::vector<double> sums_;
};

}  // namespace

void compute(const op::Sdpa& sdpa, const Step& step) {
    Forward(sdpa, step).run();
}

}  // namespace claimgate::opencl
