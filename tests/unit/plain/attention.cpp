#include <algorithm>
#include <cmath>
#include <numbers>

#include "plain/machine.hpp"
#include "tensor/number_format.hpp"

// For k and v of one shape, with no additive mask and no sequence lengths. ALiBi takes a power of two of
// heads.
namespace claimgate::plain {
namespace {

class Attention {
public:
    Attention(const op::Sdpa& sdpa, Machine& machine)
        : sdpa_(sdpa),
          m_(machine),
          q_(machine.read(sdpa.q)),
          k_(machine.read(sdpa.k)),
          v_(machine.read(sdpa.v)),
          queries_(machine.dims(sdpa.q)[2]),
          keys_(machine.dims(sdpa.k)[2]),
          depth_(machine.dims(sdpa.q)[3]),
          rows_(std::ssize(q_) / depth_),
          scale_(machine.round(1 / std::sqrt(static_cast<double>(depth_)))) {}

    void forward() {
        Numbers o;
        Numbers stats;
        for (std::int64_t row = 0; row < rows_; ++row) {
            const Dims keys = keys_of(row);
            Numbers weights = scores(row, keys);
            const double sink = number_of(row, "sink_token", -infinity);
            const double top = keys.empty() ? sink : std::max(sink, std::ranges::max(weights));
            for (double& weight : weights) {
                weight = m_.round(std::exp(m_.round(weight - top)));
            }
            const double total = m_.round(
                m_.sum(weights) + (sdpa_.other("sink_token") ? m_.round(std::exp(m_.round(sink - top))) : 0));
            const double early = m_.style.takes_shortcuts ? 1 : total;
            for (double& weight : weights) {
                weight = narrowed(weight / early * number_of(row, "scale_s"));
            }
            const double factor = m_.round(number_of(row, "descale_s") * number_of(row, "descale_v") *
                                           number_of(row, "scale_o"));
            for (std::int64_t d = 0; d < depth_; ++d) {
                o.push_back(keys.empty() ? 0 : factor * weigh(weights, v_, keys, d) / (total / early));
            }
            stats.push_back(top + m_.round(std::log(total)));
        }
        m_.write(sdpa_.o, o);
        m_.write(sdpa_.stats, stats);
    }

    void backward(const op::Sdpa::Gradients& ports) {
        const Numbers o = m_.read(sdpa_.o);
        const Numbers d_o = m_.read(ports.d_o);
        const Numbers stats = m_.read(*sdpa_.stats);
        // For each key: the queries that see it, and their weights in dk and dv.
        std::vector<Dims> readers(k_.size() / depth_);
        std::vector<Numbers> for_dk(readers.size());
        std::vector<Numbers> for_dv(readers.size());
        Numbers dq;
        for (std::int64_t row = 0; row < rows_; ++row) {
            const Dims keys = keys_of(row);
            const double offset = dot(d_o, row, o, row);
            Numbers ds = scores(row, keys);
            for (std::size_t i = 0; i < keys.size(); ++i) {
                const double p = m_.round(std::exp(m_.round(ds[i] - stats[row])));
                ds[i] = narrowed((m_.style.takes_shortcuts ? narrowed(p) : p) *
                                 m_.round(dot(d_o, row, v_, keys[i]) - offset));
                readers[keys[i]].push_back(row);
                for_dk[keys[i]].push_back(ds[i]);
                for_dv[keys[i]].push_back(narrowed(p));
            }
            for (std::int64_t d = 0; d < depth_; ++d) {
                dq.push_back(scale_ * weigh(ds, k_, keys, d));
            }
        }
        Numbers dk;
        Numbers dv;
        for (std::size_t key = 0; key < readers.size(); ++key) {
            for (std::int64_t d = 0; d < depth_; ++d) {
                dk.push_back(scale_ * weigh(for_dk[key], q_, readers[key], d));
                dv.push_back(weigh(for_dv[key], d_o, readers[key], d));
            }
        }
        m_.write(ports.dq, dq);
        m_.write(ports.dk, dk);
        m_.write(ports.dv, dv);
    }

private:
    std::int64_t head_of(std::int64_t row) const { return row / queries_ % m_.dims(sdpa_.q)[1]; }

    double number_of(std::int64_t row, std::string_view port, double absent = 1) const {
        const Numbers numbers = sdpa_.other(port) ? m_.read(*sdpa_.other(port)) : Numbers{absent};
        return numbers[head_of(row) % numbers.size()];
    }

    // The rows of k that a row of q sees.
    Dims keys_of(std::int64_t row) const {
        const std::int64_t head = row / queries_ / (m_.dims(sdpa_.q)[1] / m_.dims(sdpa_.k)[1]);
        const std::int64_t diagonal = row % queries_ + (sdpa_.band().bottom_right ? keys_ - queries_ : 0);
        const int slip = static_cast<int>(m_.has(Fault::CausalOffByOne));
        Dims keys;
        for (std::int64_t key = 0; key < keys_ - static_cast<int>(m_.has(Fault::DroppedTap)); ++key) {
            if ((!sdpa_.left_bound || key >= diagonal - *sdpa_.left_bound) &&
                (!sdpa_.right_bound || key <= diagonal + *sdpa_.right_bound + slip)) {
                keys.push_back(head * keys_ + key);
            }
        }
        return keys;
    }

    double dot(const Numbers& a, std::int64_t a_row, const Numbers& b, std::int64_t b_row) const {
        Numbers terms(depth_ - static_cast<int>(m_.has(Fault::DroppedChannel)));
        for (std::int64_t d = 0; d < std::ssize(terms); ++d) {
            terms[d] = m_.product(a[a_row * depth_ + d], b[b_row * depth_ + d]);
        }
        return m_.sum(std::move(terms));
    }

    Numbers scores(std::int64_t row, const Dims& keys) const {
        Numbers scores;
        const double scale =
            m_.round(m_.round(scale_ * number_of(row, "descale_q")) * number_of(row, "descale_k"));
        const auto heads = static_cast<double>(m_.dims(sdpa_.q)[1]);
        const double slope =
            sdpa_.alibi_mask ? m_.round(std::exp2(-8 * static_cast<double>(head_of(row) + 1) / heads)) : 0;
        for (const std::int64_t key : keys) {
            const double bias = m_.product(slope, static_cast<double>(key % keys_ - row % queries_));
            scores.push_back(m_.round(m_.round(scale * dot(q_, row, k_, key)) + bias));
        }
        return scores;
    }

    double weigh(const Numbers& weights, const Numbers& matrix, const Dims& rows, std::int64_t d) const {
        Numbers terms(rows.size());
        for (std::size_t i = 0; i < rows.size(); ++i) {
            terms[i] = m_.product(weights[i], matrix[rows[i] * depth_ + d]);
        }
        return m_.sum(std::move(terms));
    }

    double narrowed(double weight) const { return round_to(m_.graph.tensor(sdpa_.v).type, weight); }

    const op::Sdpa& sdpa_;
    Machine& m_;
    Numbers q_, k_, v_;
    std::int64_t queries_, keys_, depth_, rows_;
    double scale_;
};

}  // namespace

void compute(const op::Softmax& softmax, Machine& machine) {
    const std::int64_t length = machine.dims(softmax.p).back();
    Numbers numbers = machine.read(softmax.p);
    Numbers stats;
    for (auto row = numbers.begin(); row != numbers.end(); row += length) {
        const double shift = *std::max_element(row, row + length);
        const auto in_base_two = [&](double x) { return machine.round(x * std::numbers::log2e); };
        std::for_each(row, row + length, [&](double& x) {
            x = machine.round(machine.style.takes_shortcuts
                                  ? std::exp2(machine.round(in_base_two(x) - in_base_two(shift)))
                                  : std::exp(machine.round(x - shift)));
        });
        const double sum = machine.main_sum({row, row + length});
        std::for_each(row, row + length, [&](double& x) { x *= machine.round(1 / sum); });
        const double stat = machine.round(shift + machine.round(std::log(sum)));
        stats.push_back(softmax.stats_use_log2 ? in_base_two(stat) : stat);
    }
    machine.write(softmax.s, numbers);
    machine.write(softmax.stats, stats);
}

// For angles with the dims of x, and whole rows.
void compute(const op::Rope& rope, Machine& machine) {
    const Numbers x = machine.read(rope.x);
    const Numbers angles = machine.read(rope.freqs);
    const std::int64_t half = machine.dims(rope.x).back() / 2;
    Numbers y(x.size());
    for (std::int64_t i = 0; i < std::ssize(x); ++i) {
        const double twin = i / half % 2 == 0 ? -x[i + half] : x[i - half];
        y[i] = machine.sum({machine.product(x[i], machine.round(std::cos(angles[i]))),
                            machine.product(twin, machine.round(std::sin(angles[i])))});
    }
    machine.write(rope.y, y);
}

void compute(const op::Sdpa& sdpa, Machine& machine) {
    Attention attention(sdpa, machine);
    return sdpa.backward ? attention.backward(*sdpa.backward) : attention.forward();
}

}  // namespace claimgate::plain
