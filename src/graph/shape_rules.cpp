#include "graph/shape_rules.hpp"

#include <algorithm>

#include "base/checked.hpp"

namespace claimgate {
namespace {

void require(bool holds, const char* complaint) {
    if (!holds) {
        throw Error(complaint);
    }
}

void require_each(const Dims& setting, std::string_view name, std::size_t count, std::int64_t least) {
    if (setting.size() != count || std::ranges::any_of(setting, [&](std::int64_t n) { return n < least; })) {
        throw Error(sformat("{} {} must have {} of {} or more", name, describe(setting),
                            counted(count, "entry", "entries"), least));
    }
}

// The positions of a sliding window along one axis.
std::int64_t window_count(std::int64_t extent, std::int64_t pre, std::int64_t post, std::int64_t window,
                          std::int64_t stride) {
    const std::int64_t padded = checked_add(extent, checked_add(pre, post));
    if (padded < window) {
        throw Error(sformat("a window of {} does not fit in a padded extent of {}", window, padded));
    }
    return (padded - window) / stride + 1;
}

class ShapeRules {
public:
    explicit ShapeRules(const Graph& graph) : graph_(graph) {}

    void operator()(const op::Opaque& /*op*/) const {}

    void operator()(const op::Convolution& conv) const {
        const Dims& x = dims(conv.x);
        const Dims& w = dims(conv.w);
        require(x.size() >= 3 && w.size() == x.size(),
                "the image and the filter must have one rank, of 3 or more");
        require_window_settings(conv, x.size() - 2);
        require_each(conv.dilation, "dilation", x.size() - 2, 1);
        if (x[1] % w[1] != 0 || w[0] % (x[1] / w[1]) != 0) {
            throw Error(sformat("the image {} and the filter {} do not split into equal groups of channels",
                                describe(x), describe(w)));
        }
        Dims y = x;
        y[1] = w[0];
        for (std::size_t i = 0; i < x.size() - 2; ++i) {
            const std::int64_t reach = checked_add(checked_multiply(conv.dilation[i], w[i + 2] - 1), 1);
            y[i + 2] =
                window_count(x[i + 2], conv.pre_padding[i], conv.post_padding[i], reach, conv.stride[i]);
        }
        require_dims({conv.y}, y);
    }

    void operator()(const op::Matmul& matmul) const {
        const Dims& a = dims(matmul.a);
        const Dims& b = dims(matmul.b);
        require(a.size() >= 2 && b.size() == a.size(), "both operands must have one rank, of 2 or more");
        const std::size_t rows = a.size() - 2;
        Dims c = a;
        c.back() = b.back();
        bool fits = a.back() == b[rows];
        for (std::size_t i = 0; i < rows; ++i) {
            c[i] = std::max(a[i], b[i]);
            fits = fits && c[i] % std::min(a[i], b[i]) == 0;
        }
        if (!fits) {
            throw Error(sformat("{} cannot be multiplied by {}", describe(a), describe(b)));
        }
        require_dims({matmul.c}, c);
    }

    void operator()(const op::Pointwise& pointwise) const {
        const int wanted = input_count(pointwise.mode);
        if (pointwise.in_1.has_value() != (wanted >= 2) || pointwise.in_2.has_value() != (wanted >= 3)) {
            throw Error(sformat("{} takes {}", pointwise_modes[pointwise.mode], counted(wanted, "input")));
        }
        const Dims& out = dims(pointwise.out);
        require_broadcast({pointwise.in_0, pointwise.in_1, pointwise.in_2}, out);
        if (pointwise.mode == PointwiseMode::GenIndex) {
            require(pointwise.axis >= 0 && pointwise.axis < std::ssize(out),
                    "gen_index needs an axis of its output");
        }
    }

    void operator()(const op::BatchnormInference& norm) const {
        require_per_channel({norm.mean, norm.variance, norm.scale, norm.bias}, dims(norm.x));
        require_elements({norm.epsilon}, 1);
        require_dims({norm.y}, dims(norm.x));
    }

    void operator()(const op::BatchnormTraining& norm) const {
        require_per_channel({norm.scale, norm.bias, norm.mean, norm.inv_variance, norm.prev_running_mean,
                             norm.prev_running_variance, norm.next_running_mean, norm.next_running_variance},
                            dims(norm.x));
        require_elements({norm.epsilon, norm.momentum}, 1);
        require_dims({norm.y}, dims(norm.x));
    }

    void operator()(const op::BatchnormBackward& norm) const {
        require_per_channel({norm.scale, norm.mean, norm.inv_variance, norm.dscale, norm.dbias},
                            dims(norm.x));
        require_both_or_neither(norm.mean, norm.inv_variance);
        require_dims({norm.dy, norm.dx}, dims(norm.x));
    }

    void operator()(const op::Layernorm& norm) const {
        const auto [rows, columns] = rows_and_columns(dims(norm.x), norm.normalized_dim_count);
        require_elements({norm.scale, norm.bias}, columns);
        require_elements({norm.mean, norm.inv_variance}, rows);
        require_elements({norm.epsilon}, 1);
        require_dims({norm.y}, dims(norm.x));
    }

    void operator()(const op::LayernormBackward& norm) const {
        const auto [rows, columns] = rows_and_columns(dims(norm.x), norm.normalized_dim_count);
        require_elements({norm.scale, norm.dscale, norm.dbias}, columns);
        require_elements({norm.mean, norm.inv_variance}, rows);
        require_elements({norm.epsilon}, 1);
        require_both_or_neither(norm.mean, norm.inv_variance);
        require_dims({norm.dy, norm.dx}, dims(norm.x));
    }

    void operator()(const op::RmsNorm& norm) const {
        require_elements({norm.inv_rms}, rms_norm_rows(norm.x, norm.scale));
        require_elements({norm.epsilon}, 1);
        require_dims({norm.bias}, dims(norm.scale));
        require_dims({norm.y}, dims(norm.x));
    }

    void operator()(const op::RmsNormBackward& norm) const {
        require_elements({norm.inv_rms}, rms_norm_rows(norm.x, norm.scale));
        require_dims({norm.dscale, norm.dbias}, dims(norm.scale));
        require_dims({norm.dy, norm.dx}, dims(norm.x));
    }

    void operator()(const op::Reduction& reduction) const {
        const Dims& in = dims(reduction.in);
        require(dims(reduction.out).size() == in.size(), "the output must have the rank of the input");
        require_broadcast({reduction.out}, in);
        require(dims(reduction.out) != in, "no axis is reduced");
    }

    void operator()(const op::Resample& pool) const {
        Dims y = dims(pool.x);
        require(y.size() >= 3, "the image must have a rank of 3 or more");
        require_window_settings(pool, y.size() - 2);
        require_each(pool.window, "window", y.size() - 2, 1);
        product(pool.window);
        for (std::size_t i = 0; i < y.size() - 2; ++i) {
            y[i + 2] = window_count(y[i + 2], pool.pre_padding[i], pool.post_padding[i], pool.window[i],
                                    pool.stride[i]);
        }
        require_dims({pool.y, pool.index}, y);
        require(!pool.backward || pool.mode != op::Resample::Mode::MaxPool || pool.index.has_value(),
                "backward max pooling needs an index tensor");
    }

    void operator()(const op::Sdpa& sdpa) const {
        const Dims& q = dims(sdpa.q);
        const Dims& k = dims(sdpa.k);
        const Dims& v = dims(sdpa.v);
        require(q.size() == 4 && k.size() == 4 && v.size() == 4, "q, k and v must have a rank of 4");
        require(q[1] % k[1] == 0 && q[1] % v[1] == 0, "the heads of k and of v must divide the heads of q");
        require(sdpa.left_bound.value_or(0) >= 0 && sdpa.right_bound.value_or(0) >= 0,
                "a bound must be -1 or more");
        require(!sdpa.scale || !sdpa.scale_value, "there is both a scale tensor and an attn_scale_value");
        require_elements({sdpa.scale}, 1);
        const Dims o{q[0], q[1], q[2], v[3]};
        require_dims({sdpa.o}, o);
        require_elements({sdpa.stats}, product(std::span(q).first(3)));
        // In a paged cache, the first and third axes count blocks and slots.
        if (std::ranges::none_of(sdpa.other_features,
                                 [](const auto& name) { return name.starts_with("page_table"); })) {
            require_dims({sdpa.k}, {q[0], k[1], k[2], q[3]});
            require_dims({sdpa.v}, {q[0], v[1], k[2], v[3]});
            require_broadcast({sdpa.attn_mask}, {q[0], q[1], q[2], k[2]});
        }
        if (const auto& gradients = sdpa.backward) {
            require_dims({gradients->d_o}, o);
            require_dims({gradients->dq}, q);
            require_dims({gradients->dk}, k);
            require_dims({gradients->dv}, v);
            require_broadcast({gradients->dbias}, {q[0], q[1], q[2], k[2]});
        }
    }

    void operator()(const op::BlockScaleDequantize& dequantize) const {
        Dims scale = dims(dequantize.x);
        require_dims({dequantize.y}, scale);
        const Dims& blocks = dequantize.block_size;
        require_each(blocks, "block_size", std::min(blocks.size(), scale.size()), 1);
        std::transform(blocks.rbegin(), blocks.rend(), scale.rbegin(), scale.rbegin(),
                       [](std::int64_t block, std::int64_t extent) { return (extent - 1) / block + 1; });
        if (!blocks.empty()) {
            require_dims({dequantize.scale}, scale);
        }
    }

    void operator()(const op::BlockScaleQuantize& quantize) const {
        Dims scale = dims(quantize.x);
        require_dims({quantize.y}, scale);
        const std::int64_t axis = quantize.axis.value_or(std::ssize(scale) - 1);
        require(axis >= 0 && axis < std::ssize(scale), "axis is not an axis of x");
        require(quantize.block_size > 0, "block_size must be positive");
        scale[axis] = (scale[axis] - 1) / *quantize.block_size + 1;
        require_dims({quantize.scale}, scale);
    }

private:
    using Ports = std::initializer_list<op::Port>;

    const Dims& dims(Uid uid) const { return graph_.tensor(uid).dims; }

    // `wanted` is called only for the complaint.
    template <class Fits, class Wanted>
    void require_of(Ports ports, Fits fits, Wanted wanted) const {
        for (const op::Port& port : ports) {
            if (port && !fits(dims(*port))) {
                throw Error(sformat("{} has dims {}, but must {}", graph_.tensor(*port).label(),
                                    describe(dims(*port)), wanted()));
            }
        }
    }

    void require_dims(Ports ports, const Dims& expected) const {
        require_of(
            ports, [&](const Dims& found) { return found == expected; },
            [&] { return "have " + describe(expected); });
    }

    void require_elements(Ports ports, std::int64_t count) const {
        require_of(
            ports, [&](const Dims& found) { return product(found) == count; },
            [&] { return "have " + counted(count, "element"); });
    }

    void require_broadcast(Ports ports, const Dims& target) const {
        const auto fits = [&](const Dims& found) {
            return found.size() <= target.size() &&
                   std::equal(found.rbegin(), found.rend(), target.rbegin(),
                              [](std::int64_t from, std::int64_t to) { return from == to || from == 1; });
        };
        require_of(ports, fits, [&] { return "broadcast to " + describe(target); });
    }

    void require_per_channel(Ports ports, const Dims& x) const {
        require(x.size() >= 2, "x must have a rank of 2 or more");
        require_elements(ports, x[1]);
    }

    static void require_both_or_neither(const op::Port& mean, const op::Port& inv_variance) {
        require(mean.has_value() == inv_variance.has_value(), "give both mean and inv_variance, or neither");
    }

    template <class Op>
    static void require_window_settings(const Op& op, std::size_t axes) {
        require_each(op.pre_padding, "pre_padding", axes, 0);
        require_each(op.post_padding, "post_padding", axes, 0);
        require_each(op.stride, "stride", axes, 1);
    }

    static std::pair<std::int64_t, std::int64_t> rows_and_columns(const Dims& x,
                                                                  std::int64_t normalized_axes) {
        require(normalized_axes >= 1 && normalized_axes <= std::ssize(x),
                "the normalised axes must be one or more of the last axes of x");
        const std::int64_t columns = product(std::span(x).last(normalized_axes));
        return {product(x) / columns, columns};
    }

    std::int64_t rms_norm_rows(Uid x, Uid scale) const {
        const auto axes = static_cast<std::int64_t>(op::rms_norm_axis_count(dims(x), dims(scale)));
        const auto [rows, columns] = rows_and_columns(dims(x), axes);
        require_elements({scale}, columns);
        return rows;
    }

    const Graph& graph_;
};

}  // namespace

void check_shapes(const Graph& graph, const Node& node) {
    std::visit(ShapeRules(graph), node.op);
}

}  // namespace claimgate
