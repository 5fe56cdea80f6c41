#include "numerics/inputs/draw.hpp"
#include "numerics/reference/ops/ops.hpp"
#include "tensor/layout.hpp"

namespace claimgate::numerics {
namespace {

// A tile of x, and the scales of its blocks. `blocks` is their size on every axis.
class Blocks {
public:
    Blocks(const Box& tile, const Dims& blocks) : scales(tile) {
        for (std::size_t axis = 0; axis < blocks.size(); ++axis) {
            scales.first[axis] = tile.first[axis] / blocks[axis];
            scales.dims[axis] = divide_up(tile.range(axis).end, blocks[axis]) - scales.first[axis];
        }
        const Dims strides = packed_strides(scales.dims);
        axes_.resize(blocks.size());
        for (std::size_t axis = 0; axis < blocks.size(); ++axis) {
            for (std::int64_t i = tile.first[axis]; i < tile.range(axis).end; ++i) {
                axes_[axis].push_back((i / blocks[axis] - scales.first[axis]) * strides[axis]);
            }
        }
    }

    // For each element in row-major order, the row-major position of its scale.
    Offsets scale_of_each() const { return outer_sum(axes_); }

    Box scales;

private:
    std::vector<Offsets> axes_;
};

template <class Formula>
Array scaled(const Array& x, const Array& scales, const Offsets& scale_of, Formula formula) {
    Array y = Array::allocate(x.dims, x.strides);
    for (std::int64_t i = 0; i < y.size(); ++i) {
        set_element(y, i, formula(element(x, i), element(scales, scale_of[i])));
    }
    return y;
}

Array read_packed(const Evaluation& evaluation, Uid uid, const Box& box) {
    return evaluation.operands.read(uid, box, packed_strides(box.dims));
}

Bounded quotient_of(const Bounded& value, const Bounded& scale, const NumberFormat& range,
                    const Arithmetic& arithmetic) {
    // Where the scale may be either of two powers of two, its bound reaches down to zero.
    const double least = std::max(scale.value - scale.error, scale.value / 2);
    const Bounded inverse =
        scale.value == 0 ? Bounded{} : Bounded{1 / scale.value, 1 / least - 1 / scale.value};
    const Bounded quotient = value * inverse;
    const bool is_exact = quotient.error == 0 && binade(scale.value) == scale.value;
    return monotonic(is_exact ? quotient : arithmetic.rounded(quotient, 3),
                     [&](double y) { return std::clamp(y, range.lowest, range.largest); });
}

}  // namespace

void evaluate(const op::BlockScaleDequantize& dequantize, Evaluation& evaluation) {
    const Arithmetic& arithmetic = evaluation.arithmetic;
    const Dims& dims = evaluation.dims(dequantize.x);
    Dims block(dims.size(), 1);
    std::ranges::copy_backward(dequantize.block_size, block.end());
    const auto formula = [&](const Bounded& value, Bounded scale) {
        if (dequantize.is_negative_scale) {
            scale = monotonic(scale, [](double exponent) { return std::exp2(-exponent); });
            scale.error += arithmetic.function_error() * scale.value;
        }
        return arithmetic.rounded_once(value * scale);
    };
    evaluation.for_each_tile(
        Grid::fitting(dims, packed_strides(dims), elements_per_tile), [&](const Box& tile) {
            const Blocks blocks(tile, block);
            evaluation.write(dequantize.y, tile,
                             scaled(read_packed(evaluation, dequantize.x, tile),
                                    read_packed(evaluation, dequantize.scale, blocks.scales),
                                    blocks.scale_of_each(), formula));
        });
}

void evaluate(const op::BlockScaleQuantize& quantize, Evaluation& evaluation) {
    if (const auto value =
            evaluation.operands.find_value(quantize.x, [](double x) { return !std::isfinite(x); })) {
        throw Error(
            sformat("{} holds {}, which cannot be quantized", evaluation.tensor(quantize.x).label(), *value));
    }
    const Arithmetic& arithmetic = evaluation.arithmetic;
    const Dims& dims = evaluation.dims(quantize.x);
    const DataType scale_type = evaluation.tensor(quantize.scale).type;
    const NumberFormat& range = format_of(evaluation.tensor(quantize.y).type);
    Dims block(dims.size(), 1);
    block[quantize.axis.value_or(std::ssize(dims) - 1)] = *quantize.block_size;
    evaluation.for_each_tile(
        Grid::fitting(dims, packed_strides(dims), elements_per_tile, block), [&](const Box& tile) {
            const Blocks blocks(tile, block);
            const Offsets scale_of = blocks.scale_of_each();
            const Array x = read_packed(evaluation, quantize.x, tile);
            std::vector<Maximum> largest(blocks.scales.size());
            for (std::int64_t i = 0; i < x.size(); ++i) {
                largest[scale_of[i]].add({std::abs(x.values[i]), x.error(i)});
            }
            Array scales = Array::allocate(blocks.scales.dims, packed_strides(blocks.scales.dims));
            for (std::int64_t i = 0; i < scales.size(); ++i) {
                const Bounded needed = largest[i].result() / range.largest;
                set_element(
                    scales, i,
                    monotonic(needed.value == 0 ? needed : arithmetic.rounded(needed, 2),
                              [&](double scale) { return round_up_to(scale_type, std::max(scale, 0.0)); }));
            }
            evaluation.write(quantize.y, tile,
                             scaled(x, scales, scale_of, [&](const Bounded& value, const Bounded& scale) {
                                 return quotient_of(value, scale, range, arithmetic);
                             }));
            evaluation.write(quantize.scale, blocks.scales, std::move(scales));
        });
}

Traits traits_of(const op::BlockScaleDequantize& dequantize, const NodeView& view) {
    // Scales that bring x back to about 1.
    const double size =
        dequantize.is_negative_scale ? 1 : binade(std::max(fill_for(view.type(dequantize.x)).high, 1.0));
    const bool has_blocks =
        !dequantize.block_size.empty() || view.dims(dequantize.scale) == view.dims(dequantize.x);
    return {feature_if(!has_blocks, "block-scale dequantizing with no block_size"),
            DefaultFills{{dequantize.scale, UniformFill{0.5 / size, 4 / size}}},
            ForwardPass(),
            OnIntegers(),
            Cost(),
            UpstreamTolerance()};
}

Traits traits_of(const op::BlockScaleQuantize& quantize, const NodeView& view) {
    constexpr double doubles_per_element = 4;
    const double block = view.elements(quantize.x) / view.elements(quantize.scale);
    return {feature_if(quantize.transpose, "block-scale quantizing with transpose"),
            DefaultFills(),
            ForwardPass(),
            OnIntegers(),
            Cost{.doubles = doubles_per_element * block, .tiles = view.elements(quantize.scale)},
            UpstreamTolerance(),
            true};
}

Stress stress_of(const op::BlockScaleDequantize& dequantize, const NodeView& view) {
    const double size =
        fitting_size_of_results(view, beyond_half) / std::max(fill_for(view.type(dequantize.x)).high, 1.0);
    Stress stress{.operands = {dequantize.x}};
    if (!dequantize.is_negative_scale) {
        const auto any_scale = [=](const ElementDraw& site) { return std::pow(size, site.between(-1, 1)); };
        stress.rounds.push_back({Pass::LargeValues, "scales of many sizes", {{dequantize.scale, any_scale}}});
    }
    return stress;
}

Stress stress_of(const op::BlockScaleQuantize& quantize, const NodeView& view) {
    const double size = fitting_size(view, quantize.scale, fitting_size(view, quantize.x, beyond_half));
    return {{Round{Pass::LargeValues, "large values", {{quantize.x, uniform(-size, size)}}},
             Round{Pass::LargeValues, "negative values", {{quantize.x, uniform(-size, -1)}}}}};
}

}  // namespace claimgate::numerics
