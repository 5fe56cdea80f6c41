#include "search/generate/families.hpp"

#include <algorithm>

#include "graph/shape_rules.hpp"

namespace claimgate::search {
namespace {

using Direction = op::Convolution::Direction;

// Bytes in, and exact sums out.
bool in_integers(Sketch& sketch) {
    if (!sketch.dice.with("int8", 0.05)) {
        return false;
    }
    sketch.type = DataType::Int8;
    sketch.compute_in(DataType::Int32);
    return true;
}

template <Direction Which>
Graph convolution(Sketch& sketch) {
    enum class Grouping { None, Few, Depthwise };
    Dice& dice = sketch.dice;
    const bool is_integer = Which == Direction::Forward && in_integers(sketch);
    Dims x = sketch.image({{4, 3}, {3}, {5, 0.5}});
    const auto grouping =
        dice.choose<Grouping>("groups", {{Grouping::None, 3}, {Grouping::Few}, {Grouping::Depthwise}});
    const std::int64_t groups =
        grouping == Grouping::Depthwise ? x[1] : (grouping == Grouping::Few ? dice.between(2, 3) : 1);
    Dims w{groups * (grouping == Grouping::Depthwise ? dice.between(1, 2) : sketch.extent(34 / groups)),
           divide_up(x[1], groups)};
    x[1] = groups * w[1];
    const bool is_dilated = dice.with("dilation", 0.2);
    Dims size, dilation;
    while (size.size() + 2 < x.size()) {
        size.push_back(x.size() == 5 ? dice.between(1, 2)
                                     : dice.any_of<std::int64_t>({1, 1, 2, 3, 3, x.size() == 3 ? 7 : 3}));
        dilation.push_back(is_dilated ? dice.between(1, 2) : 1);
    }
    const Window window = sketch.window(x, size, dilation);
    Dims y{x[0], w[0]};
    for (std::size_t axis = 0; axis < size.size(); ++axis) {
        w.push_back(size[axis]);
        y.push_back(window.positions(axis, x[axis + 2]));
    }
    const Uid first = Which == Direction::Data ? sketch.operand("dy", y) : sketch.operand("x", x);
    const Uid second = Which == Direction::Weights ? sketch.operand("dy", y) : sketch.operand("w", w);
    const Dims& made = Which == Direction::Forward ? y : (Which == Direction::Data ? x : w);
    const Uid result = sketch.convolution(Which, first, second, window, {.dims = made});
    return sketch.ending_in(is_integer ? sketch.in_integers(result) : result,
                            Which == Direction::Forward && !is_integer);
}

Graph matmul(Sketch& sketch) {
    const bool is_integer = in_integers(sketch);
    Dims a(sketch.dice.choose<std::size_t>("rank", {{2, 2}, {3, 2}, {4}}) - 2);
    std::ranges::generate(a, [&] { return sketch.dice.between(1, 3); });
    Dims b = a.empty() ? a : sketch.broadcast_of(a);
    if (sketch.dice.chance(0.2)) {
        std::swap(a, b);
    }
    const std::int64_t longest = a.empty() ? 70 : 34;
    a.insert(a.end(), {sketch.extent(longest), sketch.extent(2 * longest)});
    b.insert(b.end(), {a.back(), sketch.extent(longest)});
    const Uid left = sketch.operand("a", a);
    const Uid right = sketch.operand("b", b);
    if (!is_integer && sketch.type != DataType::Double && sketch.dice.with("fp8", 0.05)) {
        sketch[left].type = sketch[right].type =
            sketch.dice.any_of<DataType>({DataType::Fp8E4M3, DataType::Fp8E5M2});
    }
    const Uid c = sketch.matmul(left, right);
    return sketch.ending_in(is_integer ? sketch.in_integers(c) : c, !is_integer);
}

Dims any_shape(Sketch& sketch) {
    return sketch.image({{2}, {1}, {3}, {4}, {5, 0.5}});
}

Graph pointwise(Sketch& sketch, const std::vector<PointwiseMode>& modes) {
    using enum PointwiseMode;
    const PointwiseMode mode = sketch.mode_among("mode", modes);
    const Dims dims = any_shape(sketch);
    const bool is_backward = pointwise_modes[mode].ends_with("_bwd");
    const DataType type = pointwise_modes[mode].starts_with("logical") ? DataType::Boolean : sketch.type;
    std::vector<Uid> operands{sketch.input(is_backward ? "dy" : "a", {type, dims})};
    if (pointwise_signatures[mode].inputs > 1) {
        operands.push_back(
            sketch.input(is_backward ? "x" : "b", {type, is_backward ? dims : sketch.broadcast_of(dims)}));
        if (!is_backward && sketch.dice.with("the smaller operand first", 0.15)) {
            std::swap(operands[0], operands[1]);
        }
    }
    if (mode == BinarySelect) {
        operands.push_back(sketch.input("condition", {DataType::Boolean, dims}));
    }
    const Uid result =
        mode == GenIndex ? sketch.pointwise(mode, operands, {.axis = 0}) : sketch.activation(mode, operands);
    return sketch.ending_in(result, !is_backward && !pointwise_signatures[mode].gives_boolean);
}

// Those with so many inputs, with the plainest first.
std::vector<PointwiseMode> modes_like(PointwiseMode plainest) {
    const auto kind = [](PointwiseMode mode) {
        return std::pair(std::min(pointwise_signatures[mode].inputs, 2),
                         pointwise_modes[mode].ends_with("_bwd"));
    };
    std::vector<PointwiseMode> modes{plainest};
    for (const std::string_view word : pointwise_modes.words) {
        if (const PointwiseMode mode = *pointwise_modes.find(word); kind(mode) == kind(plainest)) {
            modes.push_back(mode);
        }
    }
    return modes;
}

template <PointwiseMode Plainest>
Graph pointwise_like(Sketch& sketch) {
    static const std::vector<PointwiseMode> modes = modes_like(Plainest);
    return pointwise(sketch, modes);
}

// With two samples a channel, the true dx is all but zero.
Uid batch_of_images(Sketch& sketch) {
    Dims dims = sketch.image({{4, 3}, {2}, {3}, {5, 0.5}});
    dims[0] += dims.size() > 3 ? 1 : 3;
    return sketch.operand("x", dims);
}

Uid epsilon(Sketch& sketch) {
    return sketch.number("epsilon", sketch.dice.any_of<double>({1e-5, 1e-3, 0.1}));
}

Graph batchnorm_inference(Sketch& sketch) {
    const Uid x = batch_of_images(sketch);
    const bool has_epsilon = sketch.dice.with("epsilon", 0.5);
    const op::BatchnormInference norm{x,
                                      sketch.parameter("mean"),
                                      sketch.parameter(has_epsilon ? "variance" : "inv_variance"),
                                      sketch.parameter("scale"),
                                      sketch.parameter("bias"),
                                      has_epsilon ? epsilon(sketch) : op::Port(),
                                      sketch.result()};
    return sketch.ending_in(sketch.add(norm).y, true);
}

Graph batchnorm(Sketch& sketch) {
    op::BatchnormTraining norm{batch_of_images(sketch), sketch.parameter("scale"), sketch.parameter("bias"),
                               epsilon(sketch)};
    const bool saves = sketch.dice.with("saved statistics", 0.7);
    const bool runs = sketch.dice.with("running statistics", 0.5);
    norm.prev_running_mean = sketch.statistic_if(runs, "prev_running_mean");
    norm.prev_running_variance = sketch.statistic_if(runs, "prev_running_variance");
    norm.momentum = runs ? sketch.number("momentum", sketch.dice.any_of<double>({0.1, 0.5})) : op::Port();
    norm.y = sketch.result();
    norm.mean = sketch.statistic_if(saves, "mean");
    norm.inv_variance = sketch.statistic_if(saves, "inv_variance");
    norm.next_running_mean = sketch.statistic_if(runs, "next_running_mean");
    norm.next_running_variance = sketch.statistic_if(runs, "next_running_variance");
    return sketch.ending_in(sketch.add(norm).y, false);
}

Graph batchnorm_backward(Sketch& sketch) {
    const Uid x = batch_of_images(sketch);
    const bool is_saved = sketch.dice.with("saved statistics", 0.7);
    const op::BatchnormBackward norm{sketch.operand("dy", Dims(sketch[x].dims)),
                                     x,
                                     sketch.parameter("scale"),
                                     sketch.statistic_if(is_saved, "mean"),
                                     sketch.statistic_if(is_saved, "inv_variance"),
                                     std::vector<Uid>(),
                                     sketch.result(),
                                     sketch.parameter("dscale"),
                                     sketch.parameter("dbias")};
    return sketch.ending_in(sketch.add(norm).dx, false);
}

// What layernorm and RMSNorm share.
struct Rows {
    Dims dims;
    std::int64_t axes;
    Uid x, scale;

    explicit Rows(Sketch& sketch) : dims(sketch.image({{2, 2}, {3, 2}, {4}})) {
        dims.back() =
            std::max<std::int64_t>(dims.back(), 3);  // With two elements, the true dx is all but zero.
        const bool has_several = dims.size() > 2 && sketch.dice.with("several axes", 0.3);
        x = sketch.operand("x", dims);
        scale = sketch.floats("scale", split_at_last_axes(dims, has_several ? 2 : 1).columns);
        axes = has_several ? 2 : 1;
    }
};

Graph layernorm(Sketch& sketch) {
    const Rows rows(sketch);
    const bool saves = sketch.dice.with("saved statistics", 0.5);
    const op::Layernorm norm{rows.x,
                             rows.scale,
                             sketch.parameter("bias"),
                             epsilon(sketch),
                             sketch.result(),
                             sketch.statistic_if(saves, "mean"),
                             sketch.statistic_if(saves, "inv_variance"),
                             rows.axes};
    return sketch.ending_in(sketch.add(norm).y, !saves);
}

Graph layernorm_backward(Sketch& sketch) {
    const Rows rows(sketch);
    const bool is_saved = sketch.dice.with("saved statistics", 0.7);
    const op::LayernormBackward norm{sketch.operand("dy", rows.dims),
                                     rows.x,
                                     rows.scale,
                                     sketch.statistic_if(is_saved, "mean"),
                                     sketch.statistic_if(is_saved, "inv_variance"),
                                     epsilon(sketch),
                                     sketch.result(),
                                     sketch.parameter("dscale"),
                                     sketch.parameter("dbias"),
                                     rows.axes};
    return sketch.ending_in(sketch.add(norm).dx, false);
}

Graph rmsnorm(Sketch& sketch) {
    const Rows rows(sketch);
    const op::RmsNorm norm{
        rows.x,          rows.scale,
        epsilon(sketch), sketch.statistic_if(sketch.dice.with("bias", 0.3), "bias"),
        sketch.result(), sketch.statistic_if(sketch.dice.with("saved statistics", 0.4), "inv_rms")};
    return sketch.ending_in(sketch.add(norm).y, !norm.inv_rms);
}

Graph rmsnorm_backward(Sketch& sketch) {
    const Rows rows(sketch);
    const op::RmsNormBackward norm{sketch.operand("dy", rows.dims),
                                   rows.x,
                                   rows.scale,
                                   sketch.parameter("inv_rms"),
                                   sketch.result(),
                                   sketch.parameter("dscale"),
                                   sketch.statistic_if(sketch.dice.with("bias", 0.3), "dbias")};
    return sketch.ending_in(sketch.add(norm).dx, false);
}

Graph softmax(Sketch& sketch) {
    Dims dims = any_shape(sketch);
    dims.back() = dims.size() <= 2 ? sketch.extent(300) : dims.back();
    const op::Softmax node{sketch.operand("p", dims), sketch.result(),
                           sketch.statistic_if(sketch.dice.with("stats", 0.15), "stats")};
    return sketch.ending_in(sketch.add(node).s, false);
}

Graph reduction(Sketch& sketch) {
    const auto& words = op::Reduction::modes.words;
    const auto mode = *op::Reduction::modes.find(
        words.at(sketch.dice.choose_number("mode", std::vector<double>(words.size(), 1))));
    Dims dims = any_shape(sketch);
    Dims kept = sketch.broadcast_of(dims);
    const std::size_t axis = sketch.dice.with("another axis than the last", 0.6)
                                 ? sketch.dice.between(0, std::ssize(dims) - 1)
                                 : dims.size() - 1;
    dims[axis] = std::max<std::int64_t>(dims[axis], 2);
    kept[axis] = 1;
    return sketch.ending_in(sketch.reduction(mode, sketch.operand("x", dims), kept), false);
}

template <bool IsBackward>
Graph pooling(Sketch& sketch) {
    using enum op::Resample::Mode;
    const auto mode =
        sketch.dice.choose<op::Resample::Mode>("mode", {{AvgExcludePadding}, {AvgIncludePadding}, {MaxPool}});
    Dims x = sketch.image({{4, 3}, {3, 0.5}, {5}});
    Dims size(x.size() - 2);
    std::ranges::generate(size, [&] { return sketch.dice.between(1, x.size() == 5 ? 3 : 4); });
    const Window window = sketch.window(x, size, Dims(size.size(), 1));
    if (!IsBackward) {
        return sketch.ending_in(sketch.pooling(mode, sketch.operand("x", x), window), true);
    }
    Dims y = x;
    for (std::size_t axis = 0; axis < size.size(); ++axis) {
        y[axis + 2] = window.positions(axis, x[axis + 2]);
    }
    return sketch.ending_in(sketch.pooling_backward(mode, sketch.operand("dy", y), window, {.dims = x}),
                            false);
}

template <bool IsBackward>
Graph attention(Sketch& sketch) {
    Dice& dice = sketch.dice;
    const Dims k{dice.between(1, 2), dice.between(1, 2), sketch.extent(34) + 1,
                 dice.choose<std::int64_t>("head size", {{16, 2}, {8, 2}, {20}, {64, 0.5}})};
    const Dims q{k[0], k[1] * dice.choose<std::int64_t>("grouped heads", {{1, 3}, {2}, {4, 0.3}}),
                 sketch.extent(34), k[3]};
    const Dims v{k[0], k[1], k[2], dice.with("another size of value", 0.2) ? 24 : k[3]};
    op::Sdpa sdpa{sketch.operand("q", q), sketch.operand("k", k), sketch.operand("v", v)};
    if (dice.with("mask", 0.3)) {
        Dims mask = sketch.broadcast_of({q[0], q[1], q[2]});
        mask.push_back(k[2]);
        sdpa.attn_mask = sketch.operand("mask", mask);
    }
    sdpa.scale_value = dice.with("scale", 0.5) ? std::optional(0.5F) : std::nullopt;
    sdpa.right_bound =
        dice.choose<std::optional<std::int64_t>>("right bound", {{std::nullopt, 4}, {0, 3}, {2}});
    // Otherwise a row might have no key, on which engines differ by design.
    if (q[2] <= k[2] && sdpa.right_bound) {
        sdpa.left_bound = dice.with("left bound", 0.3) ? std::optional(dice.between(1, 20)) : std::nullopt;
        sdpa.alignment =
            dice.with("bottom right", 0.4) ? op::Sdpa::Alignment::BottomRight : op::Sdpa::Alignment::TopLeft;
    }
    sdpa.stats = sketch.statistic_if(IsBackward || dice.with("stats", 0.2), "stats");
    sdpa.o = IsBackward ? sketch.inferred("o", sketch.type) : sketch.result();
    if (IsBackward) {
        sdpa.backward = {sketch.inferred("do", sketch.type), sketch.result(),
                         sketch.inferred("dk", sketch.type), sketch.inferred("dv", sketch.type)};
    }
    sketch.add(sdpa);
    return sketch.ending_in(sdpa.backward ? sdpa.backward->dq : sdpa.o, false);
}

Graph rope(Sketch& sketch) {
    const Dims x{sketch.dice.between(1, 2), sketch.dice.between(1, 3), sketch.extent(18),
                 2 * sketch.extent(33)};
    const std::int64_t length =
        sketch.dice.with("a part of the axis", 0.3) ? 2 * sketch.dice.between(1, x[3] / 2) : 0;
    const op::Rope node{sketch.operand("x", x),
                        sketch.floats("freqs", {1, 1, x[2], length == 0 ? x[3] : length}), sketch.result(),
                        std::nullopt, length};
    return sketch.ending_in(sketch.add(node).y, false);
}

template <bool IsBackward>
Graph grouped_matmul(Sketch& sketch) {
    using enum op::GroupedMatmul::Mode;
    const Dims weight{sketch.dice.between(1, 6), sketch.extent(130), sketch.extent(70)};
    const std::int64_t rows = sketch.extent(140);
    const auto routing = [&](const char* name, const Dims& dims) {
        return sketch.input(name, {DataType::Int32, dims});
    };
    op::GroupedMatmul matmul{IsBackward};
    matmul.mode = IsBackward
                      ? None
                      : sketch.dice.choose<op::GroupedMatmul::Mode>("routing", {{None}, {Gather}, {Scatter}});
    matmul.token = sketch.operand("token", {1, matmul.mode == Gather ? sketch.extent(70) : rows, weight[1]});
    matmul.offsets = routing("first_token_offset", {weight[0], 1, 1});
    if (matmul.mode != None) {
        matmul.token_index = routing("token_index", {1, rows, 1});
    }
    if (matmul.mode == Scatter) {
        matmul.token_ks = routing("token_ks", {1, rows, 1});
        matmul.top_k = sketch.dice.between(1, weight[0]);
    }
    matmul.weight = IsBackward ? sketch.result({.dims = weight}) : sketch.operand("weight", weight);
    matmul.output = IsBackward ? sketch.operand("doutput", {1, rows, weight[2]}) : sketch.result();
    sketch.add(matmul);
    return sketch.ending_in(IsBackward ? matmul.weight : matmul.output, false);
}

Graph gather(Sketch& sketch) {
    const Uid x = sketch.operand("x", sketch.image({{2, 3}, {1}, {3}}));
    const auto type = sketch.dice.choose<DataType>("indices", {{DataType::Int64}, {DataType::Int32}});
    const std::int64_t axis =
        sketch.dice.with("another axis than the first", 0.3) ? std::ssize(sketch[x].dims) - 1 : 0;
    return sketch.ending_in(sketch.gather(x, sketch.input("indices", {type, Dims{sketch.extent(34)}}), axis),
                            false);
}

template <bool Quantizes>
Graph block_scale(Sketch& sketch) {
    using enum DataType;
    Dice& dice = sketch.dice;
    const auto block = dice.choose<std::int64_t>("block", {{32}, {16}});
    const Dims dims{sketch.extent(18), block * dice.between(1, 4)};
    const auto narrow = dice.choose<DataType>("narrow type", {{Fp8E4M3}, {Fp8E5M2}, {Fp6E2M3}, {Fp4E2M1}});
    const auto scale = dice.choose<DataType>("scale type", {{Fp8E8M0}, {Float}});
    if (Quantizes) {
        const op::BlockScaleQuantize node{sketch.operand("x", dims), sketch.inferred("y", narrow),
                                          sketch.inferred("scale", scale), block};
        return sketch.ending_in(sketch.add(node).y, false);
    }
    const op::BlockScaleDequantize node{sketch.input("x", {narrow, dims}), sketch.inferred("scale", scale),
                                        sketch.result(), Dims{block}};
    return sketch.ending_in(sketch.add(node).y, false);
}

constexpr auto families =
    std::to_array<Family>({{"ConvolutionFwd", convolution<Direction::Forward>},
                           {"ConvolutionBwd", convolution<Direction::Data>},
                           {"ConvolutionWrw", convolution<Direction::Weights>},
                           {"Matmul", matmul},
                           {"PointwiseUnary", pointwise_like<PointwiseMode::ReluFwd>},
                           {"PointwiseBinary", pointwise_like<PointwiseMode::Add>},
                           {"PointwiseBackward", pointwise_like<PointwiseMode::ReluBwd>},
                           {"Batchnorm", batchnorm},
                           {"BatchnormInference", batchnorm_inference},
                           {"BatchnormBackward", batchnorm_backward},
                           {"Layernorm", layernorm},
                           {"LayernormBackward", layernorm_backward},
                           {"RMSNorm", rmsnorm},
                           {"RMSNormBackward", rmsnorm_backward},
                           {"Softmax", softmax},
                           {"Reduction", reduction},
                           {"ResampleFwd", pooling<false>},
                           {"ResampleBwd", pooling<true>},
                           {"Sdpa", attention<false>},
                           {"SdpaBackward", attention<true>},
                           {"Rope", rope},
                           {"Gather", gather},
                           {"BlockScaleQuantize", block_scale<true>},
                           {"BlockScaleDequantize", block_scale<false>},
                           {"MoeGroupedMatmul", grouped_matmul<false>},
                           {"MoeGroupedMatmulBwd", grouped_matmul<true>}});

}  // namespace

std::span<const Family> all_families() {
    return families;
}

std::vector<Family> families_named(std::string_view word) {
    static const std::map<std::string, std::string> common_words{{"attention", "sdpa"},
                                                                 {"pooling", "resample"}};
    std::string wanted = lowercase(word);
    if (const auto mode = pointwise_modes.find(wanted) ? pointwise_modes.find(wanted)
                                                       : pointwise_modes.find(wanted + "_fwd")) {
        return {{pointwise_modes[*mode], pointwise_like<PointwiseMode::Add>, mode}};
    }
    wanted = common_words.contains(wanted) ? common_words.at(wanted) : wanted;
    std::vector<Family> found;
    std::vector<std::string_view> names;
    for (const Family& family : families) {
        if (lowercase(family.name) == wanted && !common_words.contains(lowercase(word))) {
            return {family};
        }
        if (!wanted.empty() && lowercase(family.name).starts_with(wanted)) {
            found.push_back(family);
        }
        names.push_back(family.name);
    }
    if (found.empty()) {
        names.insert(names.end(), pointwise_modes.words.begin(), pointwise_modes.words.end());
        throw Error(unknown_word("op", word, names));
    }
    return found;
}

}  // namespace claimgate::search
