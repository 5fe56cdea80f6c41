// Scales, zero points and narrow types of a verbose line, as nodes.
#include <algorithm>
#include <cmath>

#include "import/onednn/lowering.hpp"

namespace claimgate::importing {
namespace {

using native::Role;

constexpr const char* other_mask = "its scales or zero points vary in another way";

std::optional<Quantisation> take_from(Quantisations& all, std::string_view argument) {
    const auto taken = all.extract(argument);
    return taken ? std::optional(taken.mapped()) : std::nullopt;
}

Role role_named(std::string_view argument, std::string_view what) {
    const auto& words = native::roles.words;
    return static_cast<Role>(std::ranges::find(words, sformat("{}_{}", argument, what)) - words.begin());
}

// The part of a tensor that shares one scale or zero point. Nothing if broadcasting says it.
std::optional<Dims> block_of(const Dims& dims, const Quantisation& given) {
    require_expressible(given.groups.size() <= dims.size(), other_mask);
    const Dims groups = with_rank(given.groups, dims.size());
    const Dims varying = masked(groups, given.mask);
    Dims block = dims;
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
        require_expressible(varying[axis] > 0 && dims[axis] % varying[axis] == 0,
                            "its groups do not divide its shape");
        block[axis] = (given.mask >> axis & 1) != 0 ? groups[axis] : dims[axis];
    }
    return product(varying) > 1 ? std::optional(block) : std::nullopt;
}

Dims dims_of_numbers(const Dims& dims, const Quantisation& given) {
    const std::optional<Dims> block = block_of(dims, given);
    Dims own = masked(dims, given.mask);
    for (std::size_t axis = 0; block && axis < dims.size(); ++axis) {
        own[axis] = own[axis] > 1 ? own[axis] / (*block)[axis] : own[axis];
    }
    return own;
}

double usual_scale(bool is_of_integers) {
    return is_of_integers ? 1.0 / 8 : 2;
}

// What a kernel may round its factors to, given the type of its source.
std::optional<DataType> narrow_type(DataType source, native::MathMode mode) {
    using enum native::MathMode;
    if (source == DataType::BFloat16 || mode == BFloat16 || mode == Any) {
        return DataType::BFloat16;
    }
    return source == DataType::Half || mode == Half ? std::optional(DataType::Half) : std::nullopt;
}

}  // namespace

Uid PrimitiveLowering::with_offset_of_u4(PointwiseMode mode, Uid x) {
    const Shape one{DataType::Int32, Dims(builder[x].rank(), 1)};
    const Uid moved = builder.pointwise(mode, {x, builder.constant("offset", 8, one)});
    return is_floating(builder[x].type) ? moved : builder.in_integers(moved);
}

Uid PrimitiveLowering::read_quantisation(Role role, const Dims& dims, const Quantisation& given, double low,
                                         double high) {
    const Uid numbers = builder.input(std::string(native::roles[role]), {given.type, dims});
    builder.draw_from(numbers, low, high);
    problem.arguments.push_back({role,
                                 numbers,
                                 {product(dims)},
                                 {1},
                                 "",
                                 given.is_u4,
                                 given.mask,
                                 given.groups,
                                 given.is_host_scalar});
    return given.is_u4 ? with_offset_of_u4(PointwiseMode::Add, numbers) : numbers;
}

Uid PrimitiveLowering::with_scales(PointwiseMode mode, Uid x, Role role, const Quantisation& given,
                                   double about) {
    const Dims dims = builder[x].dims;
    // That type holds only powers of two.
    const double least = about / (given.type == DataType::Fp8E8M0 ? 8 : 2);
    const Uid scales = read_quantisation(role, dims_of_numbers(dims, given), given, least, about);
    const std::optional<Dims> block = block_of(dims, given);
    if (block && mode == PointwiseMode::Mul) {
        return builder.add(op::BlockScaleDequantize{x, scales, builder.result(), *block}).y;
    }
    return builder.pointwise(mode, {x, block ? builder.spread_over_blocks(scales, dims, *block) : scales});
}

Uid PrimitiveLowering::read_zero_points(Role role, const Dims& dims, const Quantisation& given) {
    constexpr double largest = 4;
    const Uid points = read_quantisation(role, dims_of_numbers(dims, given), given, 1, largest);
    const std::optional<Dims> block = block_of(dims, given);
    return block ? builder.spread_over_blocks(points, dims, *block) : points;
}

Uid PrimitiveLowering::less_zero_points(Uid x, std::string_view argument) {
    const std::optional<Quantisation> given = take_from(zero_points_, argument);
    if (!given) {
        return x;
    }
    require_expressible(!is_floating(line.get({argument}).type),
                        "it has zero points for a tensor that is not of integers");
    const Uid points = read_zero_points(role_named(argument, "zero_points"), Dims(builder[x].dims), *given);
    const Uid difference = builder.pointwise(PointwiseMode::Sub, {x, points});
    return is_floating(builder[points].type) || !sums_products() ? difference
                                                                 : builder.in_integers(difference);
}

Uid PrimitiveLowering::scaled(Uid x, std::string_view argument) {
    const std::optional<Quantisation> given = take_from(scales_, argument);
    if (!given) {
        return x;
    }
    require_expressible(
        given->mask == 0 || sums_products() || problem.primitive == native::Primitive::Reorder, other_mask);
    const bool is_of_integers = !is_floating(line.get({argument == "wei" ? "wei" : "src", "data"}).type);
    return with_scales(PointwiseMode::Mul, x, role_named(argument, "scales"), *given,
                       usual_scale(is_of_integers));
}

Uid PrimitiveLowering::read_factor(const Argument& argument, const std::string& name) {
    const DataType type = factor_types_.emplace_back(argument.shape.type);
    const DataType source = factor_types_.front();
    const bool is_source = argument.role == Role::Src;
    const std::string_view word = is_source ? "src" : "wei";
    const bool is_matmul = problem.primitive == native::Primitive::Matmul;
    // Only then do the masks count the axes that the graph has.
    const bool is_as_seen = is_matmul || (is_source && argument.shape.dims == argument.seen.dims);
    require_expressible(is_matmul || is_floating(type) == is_floating(source),
                        "only one of its operands has integers");
    require_expressible(is_as_seen || !zero_points_.contains(word) || zero_points_.at(word).mask == 0,
                        other_mask);
    Uid x = less_zero_points(read(argument, name), word);

    // A kernel for floats may scale each term, and one for integers must if the scales vary within a sum.
    if (const auto given = scales_.find(word); given != scales_.end() && is_matmul) {
        const std::int64_t columns = is_source ? 0 : std::int64_t{1} << (argument.shape.dims.size() - 1);
        const bool can_follow_sum =
            (given->second.mask & ~columns) == 0 && product(given->second.groups) == 1;
        x = can_follow_sum && !is_floating(source) ? x : scaled(x, word);
    }
    sums_exactly_ = sums_exactly_ && !is_floating(builder[x].type);
    // Such weights are turned into floats before they are multiplied.
    const bool is_decompressed = is_floating(source) && bit_width(source) > 8 && bit_width(type) <= 8;
    const std::optional<DataType> narrow =
        narrow_type(is_decompressed ? source : DataType::Float, problem.math_mode);
    return narrow && (is_decompressed || type == DataType::Float) ? builder.maybe_narrowed(x, *narrow) : x;
}

Uid PrimitiveLowering::scaled_sum(Uid sum, std::size_t channel_axis, std::int64_t channel_mask) {
    typical_result = std::sqrt(builder.longest_sum());
    const Dims dims = builder[sum].dims;
    sum = sums_exactly_ ? builder.in_integers(sum) : sum;
    for (const std::string_view argument : {"src", "wei"}) {
        if (const std::optional<Quantisation> given = take_from(scales_, argument)) {
            require_expressible(given->mask == 0 || (argument == "wei" && given->mask == channel_mask),
                                other_mask);
            const Dims own = masked(dims, given->mask == 0 ? 0 : std::int64_t{1} << channel_axis);
            const double about = usual_scale(!is_floating(factor_types_.front()));
            sum = builder.pointwise(
                PointwiseMode::Mul,
                {sum, read_quantisation(role_named(argument, "scales"), own, *given, about / 2, about)});
        }
    }
    return sum;
}

Uid PrimitiveLowering::with_output_scales(Uid result) {
    const std::optional<Quantisation> given = take_from(scales_, "output");
    if (!given) {
        return result;
    }
    drop_native_form("it has the output scales of oneDNN 2");
    return with_scales(PointwiseMode::Mul, result, Role::DstScales, *given, 1 / typical_result);
}

Uid PrimitiveLowering::quantised(Uid result, const Descriptor& destination) {
    const double steps_of_a_typical_result = bit_width(destination.type) == 4 ? 2 : 20;
    if (const std::optional<Quantisation> given = take_from(scales_, "dst")) {
        require_expressible(given->mask == 0 || problem.primitive != native::Primitive::Softmax, other_mask);
        result = with_scales(PointwiseMode::Div, result, Role::DstScales, *given,
                             typical_result / steps_of_a_typical_result);
    }
    if (const std::optional<Quantisation> given = take_from(zero_points_, "dst")) {
        const Uid points = read_zero_points(Role::DstZeroPoints, Dims(builder[result].dims), *given);
        result = builder.pointwise(PointwiseMode::Add, {result, points});
    }
    require_expressible(scales_.empty() && zero_points_.empty(),
                        "it has scales or zero points of another argument");
    // oneDNN documents that it may round twice on the way to these.
    if (is_floating(destination.type) && bit_width(destination.type) <= 8) {
        return builder.pointwise(PointwiseMode::Identity,
                                 {builder.maybe_narrowed(result, DataType::BFloat16)});
    }
    return destination.is_u4 ? with_offset_of_u4(PointwiseMode::Sub, result) : result;
}

}  // namespace claimgate::importing
