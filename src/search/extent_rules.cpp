#include <algorithm>
#include <numeric>
#include <set>

#include "graph/window.hpp"
#include "search/extents.hpp"

namespace claimgate::search {

// Says of each op what its extents are called, and which follow from others. Its shape rule says which are
// equal.
class Extents::Rules {
public:
    explicit Rules(Extents& extents) : to_(extents), graph_(extents.graph_) {}

    void apply() {
        for (; node_ < graph_.nodes.size(); ++node_) {
            for (const auto& [site, other] : tied_axes(graph_, node_)) {
                tie(site, other);
            }
            std::visit([&](const auto& op) { add(op); }, graph_.nodes[node_].op);
        }
        std::set<TensorAxis> listed;
        std::map<TensorAxis, std::int64_t> native_steps;
        for (const auto& [site, extent] : named_) {
            std::int64_t& step = native_steps.try_emplace(to_.root_of(site), 1).first->second;
            step = std::lcm(step, extent.native_step);
        }
        std::ranges::transform(derived_, std::inserter(listed, listed.end()),
                               [&](TensorAxis site) { return to_.root_of(site); });
        for (auto& [site, extent] : named_) {
            if (listed.insert(to_.root_of(site)).second) {
                extent.native_step = native_steps[to_.root_of(site)];
                list(extent, [at = site](Draft& draft, std::int64_t value) { draft.set(at, value); });
            }
        }
    }

private:
    static constexpr std::int64_t not_natively = 0;

    const Dims& dims(Uid uid) const { return graph_.tensor(uid).dims; }
    std::int64_t extent_at(TensorAxis site) const { return dims(site.first).at(site.second); }

    void list(Extent extent, std::function<void(Draft&, std::int64_t)> setter) {
        while (to_.find(extent.name) != nullptr) {
            extent.name += '\'';
        }
        to_.extents_.push_back(std::move(extent));
        to_.setters_.push_back(std::move(setter));
    }

    void name(TensorAxis site, std::string text, std::int64_t native_step = 1) {
        named_.emplace_back(site, Extent{std::move(text), extent_at(site), 1, native_step});
    }

    void name_axes(Uid uid) {
        for (std::size_t axis = 0; axis < dims(uid).size(); ++axis) {
            name({uid, axis}, dims(uid).size() == 1 ? "length" : sformat("axis {}", axis));
        }
    }

    // Unless one is broadcast along the other.
    void tie(TensorAxis a, TensorAxis b) {
        if (extent_at(a) == extent_at(b) && to_.root_of(a) != to_.root_of(b)) {
            to_.tied_to_[to_.root_of(a)] = to_.root_of(b);
        }
    }

    void derive(TensorAxis site, const std::function<std::int64_t(const Draft&)>& formula) {
        derived_.push_back(site);
        to_.derivations_.emplace_back([site, formula](Draft& draft) { draft.set(site, formula(draft)); });
    }

    std::size_t factor(std::string text, std::int64_t value) {
        const std::size_t number = to_.factors_.size();
        to_.factors_.push_back(value);
        list({std::move(text), value, 1, not_natively},
             [number](Draft& draft, std::int64_t to) { draft.factors[number] = to; });
        return number;
    }

    void tie_multiple(TensorAxis many, TensorAxis few, std::string text) {
        if (extent_at(many) == extent_at(few) || extent_at(few) == 1) {
            tie(many, few);
            return;
        }
        const std::size_t ratio = factor(std::move(text), extent_at(many) / extent_at(few));
        derive(many, [=](const Draft& draft) { return checked_multiply(draft.factors[ratio], draft[few]); });
    }

    // Several members move together.
    template <class Op>
    void setting(const Op& op, std::vector<Dims Op::*> members, std::size_t axis, std::string text,
                 std::int64_t least) {
        list({std::move(text), (op.*members.front())[axis], least, not_natively},
             [members, axis, node = node_](Draft& draft, std::int64_t value) {
                 for (Dims Op::* member : members) {
                     (std::get<Op>(draft.graph.nodes[node].op).*member)[axis] = value;
                 }
             });
    }

    static char letter_of(std::size_t axis, std::size_t axes) {
        return axes <= 3 ? "DHW"[3 - axes + axis] : 'X';
    }

    template <class Op>
    void add_window(const Op& op, const std::function<Window(const Op&, const Graph&)>& window_of) {
        name({op.x, 0}, "batch");
        for (std::size_t axis = 0; axis < op.stride.size(); ++axis) {
            const char letter = letter_of(axis, op.stride.size());
            if (op.pre_padding[axis] == op.post_padding[axis]) {
                setting(op, {&Op::pre_padding, &Op::post_padding}, axis, sformat("padding {}", letter), 0);
            } else {
                setting(op, {&Op::pre_padding}, axis, sformat("padding before {}", letter), 0);
                setting(op, {&Op::post_padding}, axis, sformat("padding after {}", letter), 0);
            }
            setting(op, {&Op::stride}, axis, sformat("stride {}", letter), 1);
            name({op.x, axis + 2}, {letter}, op.stride[axis]);
            derive({op.y, axis + 2}, [window_of, axis, x = op.x, node = node_](const Draft& draft) {
                return window_of(std::get<Op>(draft.graph.nodes[node].op), draft.graph)
                    .positions(axis, draft[{x, axis + 2}]);
            });
        }
    }

    void add(const op::Opaque& /*op*/) {
        // Nothing is known of how its tensors' dims depend on each other, so they stay.
        for (const auto* side : {&graph_.nodes[node_].reads, &graph_.nodes[node_].writes}) {
            for (const Uid uid : *side) {
                for (std::size_t axis = 0; axis < dims(uid).size(); ++axis) {
                    derived_.emplace_back(uid, axis);
                }
            }
        }
    }

    void add(const op::Convolution& conv) {
        add_window<op::Convolution>(conv, [](const op::Convolution& now, const Graph& graph) {
            const Dims& filter = graph.tensor(now.w).dims;
            return Window{Dims(filter.begin() + 2, filter.end()), now.stride, now.dilation, now.pre_padding,
                          now.post_padding};
        });
        for (std::size_t axis = 0; axis < conv.stride.size(); ++axis) {
            const char letter = letter_of(axis, conv.stride.size());
            setting(conv, {&op::Convolution::dilation}, axis, sformat("dilation {}", letter), 1);
            name({conv.w, axis + 2}, sformat("filter {}", letter), not_natively);
        }

        const std::int64_t group_count = dims(conv.x)[1] / dims(conv.w)[1];
        if (group_count == 1) {
            name({conv.x, 1}, "C");
            name({conv.y, 1}, "K");
            return;
        }
        const std::size_t groups = factor("groups", group_count);
        const std::size_t filters = factor("K in a group", dims(conv.w)[0] / group_count);
        name({conv.w, 1}, "C in a group");
        derive({conv.x, 1}, [groups, w = conv.w](const Draft& draft) {
            return checked_multiply(draft.factors[groups], draft[{w, 1}]);
        });
        derive({conv.y, 1}, [=](const Draft& draft) {
            return checked_multiply(draft.factors[groups], draft.factors[filters]);
        });
    }

    void add(const op::Resample& pool) {
        add_window<op::Resample>(pool, [](const op::Resample& now, const Graph& /*graph*/) {
            for (std::size_t axis = 0; axis < now.window.size(); ++axis) {
                if (std::max(now.pre_padding[axis], now.post_padding[axis]) >= now.window[axis]) {
                    throw Error("engines differ on a window that lies wholly in the padding");
                }
            }
            return Window{now.window, now.stride, Dims(now.window.size(), 1), now.pre_padding,
                          now.post_padding};
        });
        for (std::size_t axis = 0; axis < pool.window.size(); ++axis) {
            setting(pool, {&op::Resample::window}, axis,
                    sformat("window {}", letter_of(axis, pool.window.size())), 1);
        }
        name({pool.x, 1}, "C");
    }

    void add(const op::Matmul& matmul) {
        const std::size_t rows = dims(matmul.c).size() - 2;
        for (std::size_t axis = 0; axis < rows; ++axis) {
            name({matmul.c, axis}, "batch");
            name({matmul.a, axis}, "batch of a");
            name({matmul.b, axis}, "batch of b");
        }
        name({matmul.c, rows}, "M");
        name({matmul.b, rows}, "K");
        name({matmul.c, rows + 1}, "N");
    }

    void add(
        const op::OneOf<op::BatchnormInference, op::BatchnormTraining, op::BatchnormBackward> auto& norm) {
        name({norm.x, 0}, "batch");
        name({norm.x, 1}, "C");
        name_axes(norm.x);
    }

    void name_rows(Uid x, std::int64_t normalized_axes) {
        for (std::size_t axis = 0; axis < dims(x).size(); ++axis) {
            name({x, axis}, axis < dims(x).size() - normalized_axes ? "rows" : "columns");
        }
    }

    void add(const op::OneOf<op::Layernorm, op::LayernormBackward> auto& norm) {
        name_rows(norm.x, norm.normalized_dim_count);
    }
    void add(const op::OneOf<op::RmsNorm, op::RmsNormBackward> auto& norm) {
        name_rows(norm.x, op::rms_norm_axis_count(dims(norm.x), dims(norm.scale)));
    }
    void add(const op::Softmax& softmax) { name_rows(softmax.p, 1); }
    void add(const op::Pointwise& pointwise) { name_axes(pointwise.out); }
    void add(const op::Reduction& reduction) { name_axes(reduction.in); }
    void add(const op::Rope& rope) { name_axes(rope.x); }

    void add(const op::Sdpa& sdpa) {
        tie_multiple({sdpa.q, 1}, {sdpa.k, 1}, "query heads for each key head");
        name({sdpa.q, 0}, "batch");
        name({sdpa.q, 1}, "heads", not_natively);
        name({sdpa.k, 1}, "key heads", not_natively);
        name({sdpa.q, 2}, "queries");
        name({sdpa.k, 2}, "keys");
        name({sdpa.q, 3}, "head size", not_natively);
        name({sdpa.v, 3}, "value size", not_natively);
    }

    void add(const op::GroupedMatmul& matmul) {
        name({matmul.output, 1}, "rows");
        name({matmul.token, 1}, "tokens");
        name({matmul.weight, 0}, "experts");
        name({matmul.weight, 1}, "K");
        name({matmul.weight, 2}, "N");
    }

    void add(const op::Gather& gather) {
        for (std::size_t axis = 0; axis < dims(gather.indices).size(); ++axis) {
            name({gather.indices, axis}, "indices");
        }
        name_axes(gather.x);
    }

    // `blocks` has a size for each axis.
    void add_blocks(Uid x, Uid scale, const Dims& blocks) {
        name_axes(x);
        for (std::size_t axis = 0; axis < blocks.size() && dims(scale).size() == blocks.size(); ++axis) {
            derive({scale, axis}, [=, size = blocks[axis]](const Draft& draft) {
                return divide_up(draft[{x, axis}], size);
            });
        }
    }

    void add(const op::BlockScaleDequantize& blocks) {
        add_blocks(blocks.x, blocks.scale, with_rank(blocks.block_size, dims(blocks.x).size()));
    }

    void add(const op::BlockScaleQuantize& blocks) {
        Dims sizes(dims(blocks.x).size(), 1);
        sizes.at(blocks.axis.value_or(std::ssize(sizes) - 1)) = blocks.block_size.value_or(1);
        add_blocks(blocks.x, blocks.scale, sizes);
    }

    Extents& to_;
    const Graph& graph_;
    std::size_t node_ = 0;
    std::vector<std::pair<TensorAxis, Extent>> named_;  // The first name of tied axes stands.
    std::vector<TensorAxis> derived_;
};

Extents::Extents(const Graph& graph) : graph_(graph) {
    Rules(*this).apply();
}

}  // namespace claimgate::search
