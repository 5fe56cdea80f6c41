#include "search/generate/sketch.hpp"

#include <algorithm>

#include "search/layout.hpp"

namespace claimgate::search {
namespace {

enum class Order { RowMajor, ChannelsLast, Transposed, HeadsInner, Mixed };

Layout laid_out(std::size_t rank, Order order) {
    Layout layout = Layout::row_major(rank);
    std::vector<std::size_t>& axes = layout.order;
    if (order == Order::ChannelsLast && rank > 2) {
        std::rotate(axes.begin(), axes.end() - 2, axes.end() - 1);
    } else if (order == Order::Transposed && rank > 1) {
        std::swap(axes[0], axes[1]);
    } else if (order == Order::HeadsInner && rank > 2) {
        std::swap(axes[1], axes[2]);
    }
    return layout;
}

// Of a few elements, or of one more index of the axis within.
void add_gap(Layout& layout, const Dims& dims, Dice& dice) {
    const std::size_t place = dice.between(0, std::ssize(dims) - 1);
    const std::int64_t inner_step = place == 0 ? 1 : layout.strides_for(dims)[layout.order[place - 1]];
    const std::int64_t unit = dice.chance(0.7) ? inner_step : 1;
    layout.gaps[layout.order[place]] = unit * dice.between(1, 3);
}

}  // namespace

void vary_strides(Graph& graph, Dice& dice) {
    using enum Order;
    const auto order = dice.choose<Order>(
        "order", {{RowMajor, 8}, {ChannelsLast, 5}, {Transposed, 1}, {HeadsInner, 1}, {Mixed, 2}});
    const bool may_have_gaps = dice.with("gaps", 0.25);
    for (Tensor& tensor : graph.tensors) {
        // Types narrower than a byte are packed on a device.
        if (bit_width(tensor.type) >= 8 && tensor.element_count() > 1 && !tensor.ragged_offsets) {
            Layout layout = laid_out(
                tensor.rank(),
                order == Mixed ? dice.any_of<Order>({RowMajor, RowMajor, ChannelsLast, Transposed}) : order);
            if (may_have_gaps && !tensor.is_virtual && dice.chance(0.4)) {
                add_gap(layout, tensor.dims, dice);
            }
            tensor.strides = layout.strides_for(tensor.dims);
        }
    }
}

DataType choose_type(Dice& dice, const std::vector<DataType>& allowed) {
    std::vector<Dice::Option<DataType>> options{
        {DataType::Float, 12}, {DataType::Half, 2}, {DataType::BFloat16, 2}, {DataType::Double, 0.5}};
    if (!allowed.empty()) {
        options.resize(allowed.size());
        std::ranges::transform(allowed, options.begin(),
                               [](DataType type) { return Dice::Option<DataType>{type}; });
    }
    return dice.choose("type", options);
}

Sketch::Sketch(Dice& its_dice, DataType its_type)
    : dice(its_dice),
      type(its_type),
      granule_(dice.choose<std::int64_t>("granule", {{1, 10}, {8, 1}, {32, 0.5}})) {}

std::int64_t Sketch::extent(std::int64_t most) {
    static const Dims edges{1,  2,  3,  4,  7,  8,  9,   15,  16,  17,  31,  32, 33,
                            47, 48, 49, 63, 64, 65, 127, 128, 129, 255, 256, 257};
    const Dims within(edges.begin(), std::ranges::upper_bound(edges, most));
    const std::int64_t value = dice.chance(0.6) ? dice.any_of(within) : dice.between(1, most);
    return most >= granule_ ? divide_up(value, granule_) * granule_ : value;
}

Dims Sketch::image(const std::vector<Dice::Option<std::size_t>>& ranks) {
    const std::size_t rank = dice.choose("rank", ranks);
    constexpr std::array<std::int64_t, 6> longest_by_rank{0, 300, 70, 34, 9, 4};
    Dims dims{dice.between(1, 3), extent(rank > 2 ? 34 : longest_by_rank.at(rank))};
    while (dims.size() < rank) {
        dims.push_back(extent(longest_by_rank.at(rank)));
    }
    dims.front() = rank == 2 ? extent(18) : dims.front();
    return {dims.end() - static_cast<std::ptrdiff_t>(rank), dims.end()};
}

Dims Sketch::broadcast_of(Dims dims) {
    if (dice.with("broadcast", 0.6)) {
        std::ranges::replace_if(dims, [&](std::int64_t) { return dice.chance(0.5); }, 1);
    }
    return dims;
}

Window Sketch::window(Dims& image, Dims size, Dims dilation) {
    const bool is_padded = dice.with("padding", 0.6);
    const bool is_uneven = is_padded && dice.with("uneven padding", 0.3);
    const bool has_strides = dice.with("strides", 0.5);
    Window made{.size = std::move(size), .dilation = std::move(dilation)};
    for (std::size_t axis = 0; axis < made.size.size(); ++axis) {
        made.stride.push_back(has_strides ? dice.between(1, 3) : 1);
        const std::int64_t reach = made.reach(axis);
        made.pre_padding.push_back(is_padded ? dice.between(0, reach - 1) : 0);
        made.post_padding.push_back(is_uneven ? dice.between(0, reach - 1) : made.pre_padding.back());
        image[axis + 2] = std::max(image[axis + 2], reach - made.padded(axis, 0));
    }
    return made;
}

Uid Sketch::number(const std::string& name, double value) {
    const Uid uid = scalar(name, value);
    if (dice.with("scalars at run time", 0.2)) {
        (*this)[uid].baked.reset();
        (*this)[uid].is_runtime_scalar = true;
    }
    return uid;
}

PointwiseMode Sketch::mode_among(std::string_view what, const std::vector<PointwiseMode>& modes) {
    const std::optional<PointwiseMode> named = std::exchange(mode, std::nullopt);
    return named ? *named : modes[dice.choose_number(what, std::vector<double>(modes.size(), 1))];
}

Uid Sketch::activation(PointwiseMode which, const std::vector<Uid>& operands) {
    using Settings = op::PointwiseSettings;
    const std::string_view word = pointwise_modes[which];
    Settings settings;
    if (word.starts_with("relu")) {
        settings =
            dice.choose<Settings>("clips", {{Settings{}, 3},
                                            {Settings{.relu_lower_clip_slope = 0.125F}},
                                            {Settings{.relu_upper_clip = 0.75F}},
                                            {Settings{.relu_lower_clip = -0.25F, .relu_upper_clip = 0.5F}}});
    } else if (word.starts_with("swish") || word.starts_with("elu") || word.starts_with("softplus")) {
        auto& own = word.starts_with("swish")
                        ? settings.swish_beta
                        : (word.starts_with("elu") ? settings.elu_alpha : settings.softplus_beta);
        own = dice.choose<float>("alpha or beta", {{1, 2}, {0.5F}, {1.75F}});
    }
    return pointwise(which, operands, settings);
}

Uid Sketch::follower_of(Uid result) {
    using enum PointwiseMode;
    enum class Kind { Activation, Bias, Arithmetic, Softmax, Sum };
    (*this)[result].type = dice.with("narrow intermediates", 0.4) ? type : (*this)[result].type;
    const Dims dims = (*this)[result].dims;
    Dims one_axis(dims.size(), 1);
    const std::size_t axis = dims.size() > 2 && dice.chance(0.6) ? 1 : dims.size() - 1;
    one_axis[axis] = dims[axis];
    switch (dice.choose<Kind>("follower", {{Kind::Activation, 4},
                                           {Kind::Bias, 3},
                                           {Kind::Arithmetic, 3},
                                           {Kind::Softmax, 0.4},
                                           {Kind::Sum, 0.4}})) {
    case Kind::Activation:
        return activation(mode_among("activation", {ReluFwd, ReluFwd, SigmoidFwd, TanhFwd, EluFwd, GeluFwd,
                                                    GeluApproxTanhFwd, SoftplusFwd, SwishFwd}),
                          {result});
    case Kind::Bias:
        return pointwise(Add, {result, operand("bias", one_axis)});
    case Kind::Arithmetic: {
        const Uid other = operand("other", broadcast_of(dims));
        return pointwise(mode_among("arithmetic", {Add, Sub, Mul, Max, Min}), {result, other});
    }
    case Kind::Softmax:
        return add(op::Softmax{result, this->result()}).s;
    case Kind::Sum:
        break;
    }
    return reduction(op::Reduction::Mode::Add, result, one_axis);
}

Graph Sketch::ending_in(Uid result, bool may_go_on) {
    for (int left = may_go_on ? dice.choose<int>("followers", {{0, 6}, {1, 3}, {2, 1}, {3, 0.3}}) : 0;
         left > 0; --left) {
        result = follower_of(result);
    }
    if (const Tensor& last = (*this)[result]; last.is_virtual) {
        output(result, "result", is_floating(last.type) ? type : last.type);
    }
    Graph graph = finish();
    vary_strides(graph, dice);
    return graph;
}

}  // namespace claimgate::search
