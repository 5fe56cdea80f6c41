#include "graph/shape_rules.hpp"

#include <algorithm>

#include "graph/window.hpp"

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

// An extent that a rule asks for, with the axis that it is taken from unless it is computed.
struct Axis {
    std::int64_t extent;
    std::optional<TensorAxis> source;
};
using Axes = std::vector<Axis>;

Dims extents_of(const Axes& axes) {
    Dims dims(axes.size());
    std::ranges::transform(axes, dims.begin(), &Axis::extent);
    return dims;
}

// With these extents. An axis whose extent changes is no longer tied.
Axes resized(Axes axes, const Dims& dims) {
    for (std::size_t i = 0; i < axes.size(); ++i) {
        axes[i] = axes[i].extent == dims[i] ? axes[i] : Axis{dims[i]};
    }
    return axes;
}

// Each op's rule says what its tensors' dims must be. That checks those that are given, infers the rest, and
// shows which axes are one number.
class ShapeRules {
public:
    // `blanks` is the graph's own tensors if those with no dims are to be given some.
    ShapeRules(const Graph& graph, std::span<Tensor> blanks,
               std::vector<std::pair<TensorAxis, TensorAxis>>* ties = nullptr)
        : graph_(graph), blanks_(blanks), ties_(ties) {}

    void operator()(const op::Opaque& /*op*/) const {}

    void operator()(const op::Convolution& conv) const {
        const Dims& x = dims(conv.x);
        const Dims& w = dims(conv.w);
        require(x.size() >= 3 && w.size() == x.size(),
                "the image and the filter must have one rank, of 3 or more");
        Axes y = slid_over(conv.x, {Dims(w.begin() + 2, w.end()), conv.stride, conv.dilation,
                                    conv.pre_padding, conv.post_padding});
        if (x[1] % w[1] != 0 || w[0] % (x[1] / w[1]) != 0) {
            throw Error(sformat("the image {} and the filter {} do not split into equal groups of channels",
                                describe(x), describe(w)));
        }
        y[1] = axes(conv.w)[0];
        require_dims({conv.y}, y);
        tie({conv.x, 1}, axes(conv.w)[1]);
    }

    void operator()(const op::Matmul& matmul) const {
        const Axes a = axes(matmul.a);
        const Axes b = axes(matmul.b);
        require(a.size() >= 2 && b.size() == a.size(), "both operands must have one rank, of 2 or more");
        const std::size_t rows = a.size() - 2;
        Axes c = a;
        c.back() = b.back();
        bool fits = a.back().extent == b[rows].extent;
        tie({matmul.a, rows + 1}, b[rows]);
        for (std::size_t i = 0; i < rows; ++i) {
            c[i] = std::ranges::max(a[i], b[i], {}, &Axis::extent);
            fits = fits && c[i].extent % std::min(a[i].extent, b[i].extent) == 0;
            tie({matmul.a, i}, b[i]);
        }
        if (!fits) {
            throw Error(
                sformat("{} cannot be multiplied by {}", describe(dims(matmul.a)), describe(dims(matmul.b))));
        }
        require_dims({matmul.c}, c);
    }

    void operator()(const op::GroupedMatmul& matmul) const {
        using enum op::GroupedMatmul::Mode;
        const Axes token = axes(matmul.token);
        const Axes weight = axes(matmul.weight);
        require(token.size() == 3 && token[0].extent == 1 && weight.size() == 3,
                "the tokens must be [1, rows, K], and the weights [experts, K, N]");
        require_dims({matmul.weight}, {weight[0], token[2], weight[2]});
        require((matmul.mode == None || matmul.token_index) &&
                    (matmul.mode != Scatter || (matmul.token_ks && matmul.top_k > 0)),
                "gather takes token_index, and scatter also takes token_ks and a positive top_k");
        const Axis one{1};
        const bool gathers = matmul.mode == Gather && dims(*matmul.token_index).size() == 3;
        const Axis rows = gathers ? axes(*matmul.token_index)[1] : token[1];
        if (matmul.mode != None) {
            require_dims({matmul.token_index, matmul.mode == Scatter ? matmul.token_ks : op::Port()},
                         {one, rows, one});
        }
        const Dims& groups = dims(matmul.offsets);
        const bool has_batches = !matmul.backward && !groups.empty() && groups[0] > weight[0].extent &&
                                 groups[0] % weight[0].extent == 0;
        require_dims({matmul.offsets}, {has_batches ? Axis{groups[0]} : weight[0], one, one});
        require_dims({matmul.output}, {one, rows, weight[2]});
    }

    void operator()(const op::Pointwise& pointwise) const {
        if (!pointwise.has_its_inputs()) {
            throw Error(sformat("{} takes {}", pointwise_modes[pointwise.mode],
                                counted(pointwise_signatures[pointwise.mode].inputs, "input")));
        }
        const Dims& first = dims(pointwise.in_0);
        infer({pointwise.out}, broadcast(broadcast(first, dims(pointwise.in_1.value_or(pointwise.in_0))),
                                         dims(pointwise.in_2.value_or(pointwise.in_0))));
        require_broadcast({pointwise.in_0, pointwise.in_1, pointwise.in_2}, axes(pointwise.out));
        if (pointwise.mode == PointwiseMode::GenIndex) {
            require(pointwise.settings.axis >= 0 && pointwise.settings.axis < std::ssize(dims(pointwise.out)),
                    "gen_index needs an axis of its output");
        }
    }

    void operator()(const op::BatchnormInference& norm) const {
        require_per_channel({norm.mean, norm.variance, norm.scale, norm.bias}, norm.x);
        require_scalars({norm.epsilon});
        require_dims({norm.y}, axes(norm.x));
    }

    void operator()(const op::BatchnormTraining& norm) const {
        require_per_channel({norm.scale, norm.bias, norm.mean, norm.inv_variance, norm.prev_running_mean,
                             norm.prev_running_variance, norm.next_running_mean, norm.next_running_variance},
                            norm.x);
        require_scalars({norm.epsilon, norm.momentum});
        require_dims({norm.y}, axes(norm.x));
    }

    void operator()(const op::BatchnormBackward& norm) const {
        require_per_channel({norm.scale, norm.mean, norm.inv_variance, norm.dscale, norm.dbias}, norm.x);
        require_both_or_neither(norm.mean, norm.inv_variance);
        require_dims({norm.dy, norm.dx}, axes(norm.x));
    }

    void operator()(const op::Layernorm& norm) const {
        require_for_each({norm.scale, norm.bias}, {norm.mean, norm.inv_variance}, norm.x,
                         norm.normalized_dim_count);
        require_scalars({norm.epsilon});
        require_dims({norm.y}, axes(norm.x));
    }

    void operator()(const op::LayernormBackward& norm) const {
        require_for_each({norm.scale, norm.dscale, norm.dbias}, {norm.mean, norm.inv_variance}, norm.x,
                         norm.normalized_dim_count);
        require_scalars({norm.epsilon});
        require_both_or_neither(norm.mean, norm.inv_variance);
        require_dims({norm.dy, norm.dx}, axes(norm.x));
    }

    void operator()(const op::RmsNorm& norm) const {
        require_for_each({norm.scale}, {norm.inv_rms}, norm.x,
                         op::rms_norm_axis_count(dims(norm.x), dims(norm.scale)));
        require_scalars({norm.epsilon});
        require_dims({norm.bias}, axes(norm.scale));
        require_dims({norm.y}, axes(norm.x));
    }

    void operator()(const op::RmsNormBackward& norm) const {
        require_for_each({norm.scale}, {norm.inv_rms}, norm.x,
                         op::rms_norm_axis_count(dims(norm.x), dims(norm.scale)));
        require_dims({norm.dscale, norm.dbias}, axes(norm.scale));
        require_dims({norm.dy, norm.dx}, axes(norm.x));
    }

    void operator()(const op::Reduction& reduction) const {
        require(dims(reduction.out).size() == dims(reduction.in).size(),
                "the output must have the rank of the input");
        require_broadcast({reduction.out}, axes(reduction.in));
        require(dims(reduction.out) != dims(reduction.in), "no axis is reduced");
    }

    void operator()(const op::Resample& pool) const {
        require(dims(pool.x).size() >= 3, "the image must have a rank of 3 or more");
        const Dims no_dilation(dims(pool.x).size() - 2, 1);
        require_dims({pool.y}, slid_over(pool.x, {pool.window, pool.stride, no_dilation, pool.pre_padding,
                                                  pool.post_padding}));
        require_dims({pool.index}, axes(pool.y));
        product(pool.window);  // Throws an Error if the reference could not count a window's elements.
        if (pool.backward && pool.mode == op::Resample::Mode::MaxPool) {
            require(pool.index.has_value(), "backward max pooling needs an index tensor");
        }
    }

    void operator()(const op::Sdpa& sdpa) const {
        const Axes q = axes(sdpa.q);
        const Axes k = axes(sdpa.k);
        const Axes v = axes(sdpa.v);
        require(q.size() == 4 && k.size() == 4 && v.size() == 4, "q, k and v must have a rank of 4");
        require(q[1].extent % k[1].extent == 0 && q[1].extent % v[1].extent == 0,
                "the heads of k and of v must divide the heads of q");
        require(sdpa.band().left.value_or(0) >= 0 && sdpa.band().right.value_or(0) >= 0,
                "a bound must be -1 or more");
        require(!sdpa.scale || !sdpa.scale_value, "there is both a scale tensor and an attn_scale_value");
        require_scalars({sdpa.scale});
        require_dims({sdpa.o}, {q[0], q[1], q[2], v[3]});
        require_elements({sdpa.stats}, {q[0], q[1], q[2], {1}});
        // In a paged cache, the first and third axes count blocks and slots.
        require_dims({sdpa.k}, {sdpa.other("page_table_k") ? k[0] : q[0], k[1], k[2], q[3]});
        require_dims({sdpa.v}, {sdpa.other("page_table_v") ? v[0] : q[0], v[1], v[2], v[3]});
        const Axes scores{q[0], q[1], q[2], k[2]};
        if (!sdpa.other("page_table_k") && !sdpa.other("page_table_v")) {
            require_dims({sdpa.v}, {q[0], v[1], k[2], v[3]});
            require_broadcast({sdpa.attn_mask}, scores);
        }
        if (const auto& gradients = sdpa.backward) {
            require_dims({gradients->d_o}, axes(sdpa.o));
            require_dims({gradients->dq}, q);
            require_dims({gradients->dk}, k);
            require_dims({gradients->dv}, v);
            require_broadcast({gradients->dbias}, scores);
        }
        // These need not agree, but kernels are written for it.
        tie({sdpa.v, 1}, k[1]);
        tie({sdpa.v, 3}, q[3]);
        tie_elements({sdpa.seq_len_q, sdpa.seq_len_kv}, {q[0]});
    }

    void operator()(const op::Softmax& softmax) const {
        require_dims({softmax.s}, axes(softmax.p));
        require_dims({softmax.stats}, resized(axes(softmax.p), split_at_last_axes(dims(softmax.p), 1).rows));
    }

    void operator()(const op::Rope& rope) const {
        Axes angles = axes(rope.x);
        require_dims({rope.y}, angles);
        const std::int64_t features = angles.back().extent;
        const std::int64_t length = rope.length(features);
        angles.back() = length == features ? angles.back() : Axis{length};
        require(length > 0 && length % 2 == 0, "an even number of elements must be rotated");
        require(rope.start(features) >= 0 && rope.start(features) <= features - length,
                "the rotated elements must lie within the last axis");
        require_broadcast({rope.freqs}, angles);
        require(dims(rope.freqs).back() == length, "freqs must have an angle for each rotated element");
    }

    void operator()(const op::Gather& gather) const {
        Axes y = axes(gather.x);
        require(gather.axis >= 0 && gather.axis < std::ssize(y), "axis is not an axis of x");
        const Axes indices = axes(gather.indices);
        y.insert(y.erase(y.begin() + gather.axis), indices.begin(), indices.end());
        require_dims({gather.y}, y);
    }

    void operator()(const op::BlockScaleDequantize& dequantize) const {
        require_dims({dequantize.y}, axes(dequantize.x));
        const Dims& blocks = dequantize.block_size;
        require_each(blocks, "block_size", std::min(blocks.size(), dims(dequantize.x).size()), 1);
        if (!blocks.empty()) {
            require_dims({dequantize.scale}, in_blocks(dequantize.x, blocks));
        }
    }

    void operator()(const op::BlockScaleQuantize& quantize) const {
        require_dims({quantize.y}, axes(quantize.x));
        Dims blocks(dims(quantize.x).size(), 1);
        const std::int64_t axis = quantize.axis.value_or(std::ssize(blocks) - 1);
        require(axis >= 0 && axis < std::ssize(blocks), "axis is not an axis of x");
        require(quantize.block_size > 0, "block_size must be positive");
        blocks[axis] = *quantize.block_size;
        require_dims({quantize.scale}, in_blocks(quantize.x, blocks));
    }

private:
    using Ports = std::initializer_list<op::Port>;

    const Dims& dims(Uid uid) const { return graph_.tensor(uid).dims; }

    Axes axes(Uid uid) const {
        Axes all;
        all.reserve(dims(uid).size());
        for (const std::int64_t extent : dims(uid)) {
            all.push_back({extent, TensorAxis{uid, all.size()}});
        }
        return all;
    }

    // An image's axes, once a window has slid over it.
    Axes slid_over(Uid image, const Window& window) const {
        Axes all = axes(image);
        const std::size_t count = all.size() - 2;
        require_each(window.pre_padding, "pre_padding", count, 0);
        require_each(window.post_padding, "post_padding", count, 0);
        require_each(window.stride, "stride", count, 1);
        require_each(window.dilation, "dilation", count, 1);
        require_each(window.size, "window", count, 1);
        for (std::size_t axis = 0; axis < count; ++axis) {
            const std::int64_t extent = all[axis + 2].extent;
            if (window.positions(axis, extent) == 0) {
                throw Error(sformat("a window of {} does not fit in a padded extent of {}",
                                    window.reach(axis), window.padded(axis, extent)));
            }
            all[axis + 2] = {window.positions(axis, extent)};
        }
        return all;
    }

    Axes in_blocks(Uid x, const Dims& block) const {
        Axes all = axes(x);
        std::ranges::transform(
            all, with_rank(block, all.size()), all.begin(),
            [](const Axis& axis, std::int64_t size) { return Axis{(axis.extent - 1) / size + 1}; });
        return all;
    }

    // Unless one is broadcast along the other.
    void tie(TensorAxis site, const Axis& axis) const {
        if (ties_ != nullptr && axis.source && dims(site.first)[site.second] == axis.extent) {
            ties_->emplace_back(site, *axis.source);
        }
    }

    // For tensors that hold one element for each index of these axes, in any shape.
    void tie_elements(Ports ports, Axes usual) const {
        std::erase_if(usual, [](const Axis& axis) { return axis.extent == 1; });
        for (const op::Port& port : ports) {
            auto next = usual.begin();
            for (std::size_t axis = 0; port && axis < dims(*port).size() && next != usual.end(); ++axis) {
                if (dims(*port)[axis] > 1) {
                    tie({*port, axis}, *next++);
                }
            }
        }
    }

    // With the last axes lined up.
    void tie_axes(Ports ports, const Axes& target) const {
        for (const op::Port& port : ports) {
            for (std::size_t back = 1; port && back <= dims(*port).size(); ++back) {
                tie({*port, dims(*port).size() - back}, target[target.size() - back]);
            }
        }
    }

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

    void infer(Ports ports, const Dims& inferred) const {
        for (const op::Port& port : ports) {
            if (port && !blanks_.empty() && dims(*port).empty()) {
                blanks_[&graph_.tensor(*port) - graph_.tensors.data()].dims = inferred;
            }
        }
    }

    void require_dims(Ports ports, const Axes& wanted) const {
        const Dims expected = extents_of(wanted);
        infer(ports, expected);
        require_of(
            ports, [&](const Dims& found) { return found == expected; },
            [&] { return "have " + describe(expected); });
        tie_axes(ports, wanted);
    }

    // As many as `usual` has, in any shape.
    void require_elements(Ports ports, const Axes& usual) const {
        const Dims expected = extents_of(usual);
        infer(ports, expected);
        const std::int64_t count = product(expected);
        require_of(
            ports, [&](const Dims& found) { return product(found) == count; },
            [&] { return "have " + counted(count, "element"); });
        tie_elements(ports, usual);
    }

    void require_scalars(Ports ports) const { require_elements(ports, {Axis{1}}); }

    void require_broadcast(Ports ports, const Axes& target) const {
        const auto fits = [&](const Dims& found) {
            return found.size() <= target.size() && std::equal(found.rbegin(), found.rend(), target.rbegin(),
                                                               [](std::int64_t from, const Axis& to) {
                                                                   return from == to.extent || from == 1;
                                                               });
        };
        require_of(ports, fits, [&] { return "broadcast to " + describe(extents_of(target)); });
        tie_axes(ports, target);
    }

    void require_per_channel(Ports ports, Uid x) const {
        require(dims(x).size() >= 2, "x must have a rank of 2 or more");
        require_elements(ports, resized(axes(x), per_channel(dims(x))));
    }

    void require_for_each(Ports column, Ports row, Uid x, std::int64_t normalized_axes) const {
        const auto [rows, columns] = split_at_last_axes(dims(x), normalized_axes);
        require_elements(column, resized(axes(x), columns));
        require_elements(row, resized(axes(x), rows));
    }

    static void require_both_or_neither(const op::Port& mean, const op::Port& inv_variance) {
        require(mean.has_value() == inv_variance.has_value(), "give both mean and inv_variance, or neither");
    }

    const Graph& graph_;
    std::span<Tensor> blanks_;
    std::vector<std::pair<TensorAxis, TensorAxis>>* ties_;
};

void apply_rule(const ShapeRules& rules, const Node& node, std::size_t index) {
    try {
        std::visit(rules, node.op);
    } catch (const Error& error) {
        throw Error(sformat("node {} ({}): {}", index, node.op_name(), error.cause()));
    }
}

}  // namespace

RowsAndColumns split_at_last_axes(const Dims& x, std::int64_t normalized_axes) {
    require(normalized_axes >= 1 && normalized_axes <= std::ssize(x),
            "the normalised axes must be one or more of the last axes of x");
    RowsAndColumns split{x, x};
    std::fill(split.rows.end() - normalized_axes, split.rows.end(), 1);
    std::fill(split.columns.begin(), split.columns.end() - normalized_axes, 1);
    return split;
}

void check_shapes(const Graph& graph, std::size_t node) {
    apply_rule(ShapeRules(graph, {}), graph.nodes[node], node);
}

void infer_shapes(Graph& graph, std::size_t node) {
    apply_rule(ShapeRules(graph, graph.tensors), graph.nodes[node], node);
}

std::vector<std::pair<TensorAxis, TensorAxis>> tied_axes(const Graph& graph, std::size_t node) {
    std::vector<std::pair<TensorAxis, TensorAxis>> ties;
    try {
        apply_rule(ShapeRules(graph, {}, &ties), graph.nodes[node], node);
    } catch (const Error&) {
        return ties;
    }
    return ties;
}

}  // namespace claimgate
