// Flash attention: a running maximum over blocks of keys, with weights that are stored before they multiply.
#include <numbers>
#include <utility>

#include "emulated/gpu.hpp"
#include "tensor/layout.hpp"

namespace claimgate::emulated {
namespace {

constexpr std::size_t keys_per_block = 32;

double in_float(double value) {
    return static_cast<float>(value);
}

// A row is one position of one head, counted through its whole tensor.
class FlashAttention {
public:
    FlashAttention(const op::Sdpa& sdpa, Gpu& gpu) : sdpa_(sdpa), gpu_(gpu) {
        const double scale = in_float(scale_ * std::numbers::log2e);
        const std::string& prescaled = gpu.style.prescaled;
        for (const char operand : prescaled) {
            const double factor = in_float(prescaled.size() == 2 ? std::sqrt(scale) : scale);
            for (double& x : operand == 'q' ? scaled_q_ : scaled_k_) {
                x = gpu.stored(type_, x * factor);
            }
        }
        scale_of_scores_ = prescaled.empty() ? scale : 1;
    }

    void forward() {
        Numbers o;
        Numbers stats;
        for (std::int64_t row = 0; row < rows_; ++row) {
            const Dims keys = keys_of(row);
            Numbers sums(width_of(sdpa_.v));
            double shift = -infinity;
            double total = 0;
            for (std::size_t first = 0; first < keys.size(); first += keys_per_block) {
                const Dims block(&keys[first], &keys[first] + std::min(keys_per_block, keys.size() - first));
                Numbers weights = scores(row, block);
                const double earlier = std::exchange(shift, std::max(shift, std::ranges::max(weights)));
                if (shift == -infinity) {
                    continue;
                }
                const double rescale = in_float(std::exp2(in_float(earlier - shift)));
                total = in_float(total * rescale);
                for (double& weight : weights) {
                    weight = in_float(std::exp2(in_float(weight - shift)));
                    total = in_float(total + weight);
                    weight = gpu_.stored(type_, weight);
                }
                std::ranges::transform(sums, sums.begin(),
                                       [&](double sum) { return in_float(sum * rescale); });
                add_weighted(sums, weights, sdpa_.v, block);
            }
            std::ranges::transform(sums, std::back_inserter(o),
                                   [&](double sum) { return total > 0 ? sum / total : 0; });
            stats.push_back(in_float(shift + in_float(std::log2(total))) * std::numbers::ln2);
        }
        gpu_.write(sdpa_.o, std::move(o));
        if (sdpa_.stats) {
            gpu_.write(*sdpa_.stats, std::move(stats));
        }
    }

    void backward(const op::Sdpa::Gradients& ports) {
        // For each key: the queries that see it, and their weights in dk and dv.
        std::vector<Dims> readers(scaled_k_.size() / q_dims_[3]);
        std::vector<Numbers> for_dk(readers.size());
        std::vector<Numbers> for_dv(readers.size());
        Numbers dq;
        for (std::int64_t row = 0; row < rows_; ++row) {
            const Dims keys = keys_of(row);
            const Numbers d_o = row_of(ports.d_o, row);
            const double offset = MatrixUnit().add_products(d_o, row_of(sdpa_.o, row), 0);
            const double stat = in_float(gpu_.tensors.at(*sdpa_.stats)[row] * std::numbers::log2e);
            Numbers ds = scores(row, keys);
            for (std::size_t i = 0; i < keys.size(); ++i) {
                const double p = in_float(std::exp2(in_float(ds[i] - stat)));
                ds[i] = gpu_.stored(type_, p * in_float(dot(d_o, row_of(sdpa_.v, keys[i])) - offset));
                readers[keys[i]].push_back(row);
                for_dk[keys[i]].push_back(ds[i]);
                for_dv[keys[i]].push_back(gpu_.stored(type_, p));
            }
            append_weighted(dq, scale_, ds, sdpa_.k, keys);
        }
        Numbers dk;
        Numbers dv;
        for (std::size_t key = 0; key < readers.size(); ++key) {
            append_weighted(dk, scale_, for_dk[key], sdpa_.q, readers[key]);
            append_weighted(dv, 1, for_dv[key], ports.d_o, readers[key]);
        }
        gpu_.write(ports.dq, std::move(dq));
        gpu_.write(ports.dk, std::move(dk));
        gpu_.write(ports.dv, std::move(dv));
    }

private:
    std::int64_t width_of(Uid uid) const { return gpu_.dims(uid)[3]; }

    static Numbers row_in(const Numbers& numbers, std::int64_t row, std::int64_t width) {
        return {&numbers[row * width], &numbers[row * width] + width};
    }
    Numbers row_of(Uid uid, std::int64_t row) const {
        return row_in(gpu_.tensors.at(uid), row, width_of(uid));
    }

    double dot(Numbers a, Numbers b) const { return gpu_.dot(a, b, type_); }

    // The rows of k that a row of q sees.
    Dims keys_of(std::int64_t row) const {
        const op::Band band = sdpa_.band();
        const std::int64_t head = row / q_dims_[2] / (q_dims_[1] / k_dims_[1]);
        const std::int64_t diagonal = row % q_dims_[2] + (band.bottom_right ? k_dims_[2] - q_dims_[2] : 0);
        Dims keys;
        for (std::int64_t key = 0; key < k_dims_[2]; ++key) {
            if ((!band.left || key >= diagonal - *band.left) &&
                (!band.right || key <= diagonal + *band.right)) {
                keys.push_back(head * k_dims_[2] + key);
            }
        }
        return keys;
    }

    // To the base 2.
    Numbers scores(std::int64_t row, const Dims& keys) const {
        Numbers scores;
        for (const std::int64_t key : keys) {
            scores.push_back(in_float(scale_of_scores_ * dot(row_in(scaled_q_, row, q_dims_[3]),
                                                             row_in(scaled_k_, key, q_dims_[3]))));
        }
        if (sdpa_.attn_mask) {
            const Dims& own = gpu_.dims(*sdpa_.attn_mask);
            const Dims strides = broadcast_strides(own, packed_strides(own), 4);
            const std::int64_t first =
                offset_of(index_at(row * q_dims_[3], q_dims_, packed_strides(q_dims_)), strides);
            for (std::size_t i = 0; i < keys.size(); ++i) {
                const double bias =
                    gpu_.tensors.at(*sdpa_.attn_mask)[first + keys[i] % k_dims_[2] * strides[3]];
                scores[i] = in_float(scores[i] + bias * std::numbers::log2e);
            }
        }
        return scores;
    }

    void add_weighted(Numbers& sums, const Numbers& weights, Uid uid, const Dims& rows) const {
        const Numbers& numbers = gpu_.tensors.at(uid);
        Numbers column(rows.size());
        for (std::size_t feature = 0; feature < sums.size(); ++feature) {
            std::ranges::transform(rows, column.begin(),
                                   [&](std::int64_t row) { return numbers[row * sums.size() + feature]; });
            Numbers own = weights;
            sums[feature] = gpu_.main_dot(column, own, type_, sums[feature]);
        }
    }

    void append_weighted(Numbers& all, double factor, const Numbers& weights, Uid uid,
                         const Dims& rows) const {
        Numbers sums(width_of(uid));
        add_weighted(sums, weights, uid, rows);
        std::ranges::transform(sums, std::back_inserter(all), [&](double sum) { return factor * sum; });
    }

    const op::Sdpa& sdpa_;
    Gpu& gpu_;
    const Dims& q_dims_ = gpu_.dims(sdpa_.q);
    const Dims& k_dims_ = gpu_.dims(sdpa_.k);
    DataType type_ = gpu_.type(sdpa_.q);
    std::int64_t rows_ = product(q_dims_) / q_dims_[3];
    double scale_ = sdpa_.scale_value.value_or(1 / std::sqrt(q_dims_[3]));
    double scale_of_scores_;
    Numbers scaled_q_ = gpu_.tensors.at(sdpa_.q);
    Numbers scaled_k_ = gpu_.tensors.at(sdpa_.k);
};

}  // namespace

void attend(const op::Sdpa& sdpa, Gpu& gpu) {
    FlashAttention attention(sdpa, gpu);
    return sdpa.backward ? attention.backward(*sdpa.backward) : attention.forward();
}

}  // namespace claimgate::emulated
