// Convolution, matmul, reduction and pooling.
#include <algorithm>
#include <limits>

#include "onnx/export/lowering.hpp"

namespace claimgate::to_onnx {
namespace {

using enum DataType;

template <class Op>
Dims pads_of(const Op& op, std::size_t rank) {
    require(rank >= 3 && op.pre_padding.size() == rank - 2 && op.post_padding.size() == rank - 2 &&
                op.stride.size() == rank - 2,
            "padding and stride need one entry for each spatial axis");
    require(std::ranges::min(op.stride) > 0, "a stride must be positive");
    Dims pads = op.pre_padding;
    pads.insert(pads.end(), op.post_padding.begin(), op.post_padding.end());
    return pads;
}

// How the products of two tensors are summed: 8-bit integers have operators of their own.
struct Contraction {
    std::string op;
    DataType left, right, result;
};

Contraction contraction(const Lowering& model, const std::string& op, Uid left, Uid right, Uid result) {
    const auto is_byte = [&](Uid uid) {
        return model.tensor(uid).type == Int8 || model.tensor(uid).type == UInt8;
    };
    if (is_byte(left) && is_byte(right)) {
        return {op + "Integer", model.tensor(left).type, model.tensor(right).type, Int32};
    }
    const DataType type = model.common_type({left, right, result});
    return {op, type, type, type};
}

Value flipped(Lowering& model, const Value& filter, std::int64_t spatial_axes) {
    const Value backwards = model.list(Dims(spatial_axes, -1));
    const Value to_the_start = model.list(Dims(spatial_axes, std::numeric_limits<std::int64_t>::min()));
    return model.apply("Slice",
                       {filter, backwards, to_the_start, model.list(axes_from(2, spatial_axes)), backwards});
}

// Before opset 22, convolution and pooling have no bfloat16 form to ask a provider about.
void allow_bfloat16(Lowering& model, DataType type) {
    if (type == BFloat16) {
        model.need_opset(22);
    }
}

// ONNX ignores the padding. Where zeros compete instead, a window that touches it yields at least zero.
Value least_maximum(Lowering& model, const op::Resample& pool, DataType type) {
    const Dims& y = model.dims(pool.y);
    const Dims plane(y.begin() + 2, y.end());
    return model.table(type, plane, [pool, plane, x = model.dims(pool.x)](std::int64_t position) {
        for (std::size_t i = plane.size(); i-- > 0; position /= plane[i]) {
            const std::int64_t start = position % plane[i] * pool.stride[i] - pool.pre_padding[i];
            if (start < 0 || start + pool.window[i] > x[i + 2]) {
                return 0.0F;
            }
        }
        return -std::numeric_limits<float>::infinity();
    });
}

void lower_max_pool(Lowering& model, const op::Resample& pool, const Value& x,
                    const Builder::Attributes& window, bool is_padded) {
    const bool zeros_compete = is_padded && pool.padding != op::Resample::Padding::NegativeInfinity;
    if (!pool.index) {
        const Value y = model.apply("MaxPool", {x}, window);
        model.write(pool.y, zeros_compete ? model.apply("Max", {y, least_maximum(model, pool, x.type)}) : y);
        return;
    }
    if (zeros_compete) {
        sdk::decline("ONNX's MaxPool has no index for a window that its padding wins");
    }
    const std::vector<Value> results = model.apply("MaxPool", {x}, window, {x.type, Int64});
    model.write(pool.y, results[0]);
    // ONNX counts from the start of the tensor, and a graph from the start of the plane.
    const std::int64_t plane = product(std::span(model.dims(pool.x)).subspan(2));
    model.write(*pool.index, model.apply("Mod", {results[1], model.list({plane})}));
}

}  // namespace

void lower(Lowering& model, const op::Convolution& conv) {
    if (conv.direction != op::Convolution::Direction::Forward) {
        sdk::decline("the bridge has no ONNX form of backward convolution");
    }
    const Dims& x = model.dims(conv.x);
    const Dims& w = model.dims(conv.w);
    const Dims pads = pads_of(conv, x.size());
    require(w.size() == x.size() && x[1] % w[1] == 0 && w[0] % (x[1] / w[1]) == 0,
            "the image and the filter do not split into equal groups of channels");
    const Contraction sum = contraction(model, "Conv", conv.x, conv.w, conv.y);
    allow_bfloat16(model, sum.result);
    const Value image = model.read(conv.x, sum.left);
    const Value filter = model.read(conv.w, sum.right);
    const Builder::Attributes window{{"group", x[1] / w[1]},
                                     {"kernel_shape", Dims(w.begin() + 2, w.end())},
                                     {"pads", pads},
                                     {"strides", conv.stride},
                                     {"dilations", conv.dilation}};
    const Value taps = conv.flips_filter() ? flipped(model, filter, std::ssize(w) - 2) : filter;
    model.write(conv.y, model.apply(sum.op, {image, taps}, window, {sum.result}).front());
}

void lower(Lowering& model, const op::Matmul& matmul) {
    const Dims& c = model.dims(matmul.c);
    const auto operand = [&](Uid uid, DataType type) {
        Dims shape = model.dims(uid);
        require(shape.size() == c.size(), "both operands must have the rank of the result");
        Value value = model.read(uid, type);
        // ONNX broadcasts only a batch extent of 1, and a graph any that divides the other.
        for (std::size_t axis = 0; axis + 2 < c.size(); ++axis) {
            value = shape[axis] == 1 ? value : model.stretch(value, shape, axis, c[axis]);
        }
        return value;
    };
    const Contraction sum = contraction(model, "MatMul", matmul.a, matmul.b, matmul.c);
    const Builder::Inputs operands{operand(matmul.a, sum.left), operand(matmul.b, sum.right)};
    model.write(matmul.c, model.apply(sum.op, operands, {}, {sum.result}).front());
}

void lower(Lowering& model, const op::Reduction& reduction) {
    using enum op::Reduction::Mode;
    static constexpr auto operators =
        spell<op::Reduction::Mode>("operator", "ReduceSum", "ReduceProd", "ReduceMin", "ReduceMax",
                                   "ReduceMean", "ReduceMax", "ReduceL1", "ReduceL2", "ReduceProd");
    const Dims& in = model.dims(reduction.in);
    const Dims& out = model.dims(reduction.out);
    require(in.size() == out.size() && in != out,
            "the output must have the input's rank, and fewer elements");
    Dims axes = axes_from(0, std::ssize(in));
    std::erase_if(axes, [&](std::int64_t axis) { return in[axis] == out[axis]; });

    DataType type = model.common_type({reduction.in, reduction.out});
    if (!is_floating(type) && (reduction.mode == Avg || reduction.mode == Norm2)) {
        type = Double;  // On integers, ONNX would truncate the result.
    }
    Value x = model.read(reduction.in, type);
    if (reduction.mode == Amax) {
        x = model.apply("Abs", {x});
    } else if (reduction.mode == MulNoZeros) {
        x = model.where(model.test("Equal", {x, model.constant(0, type)}), model.constant(1, type), x);
    }
    model.write(reduction.out, model.apply(operators[reduction.mode], {x, model.list(axes)}));
}

void lower(Lowering& model, const op::Resample& pool) {
    if (pool.backward) {
        sdk::decline("the bridge has no ONNX form of backward pooling");
    }
    const std::size_t rank = model.dims(pool.x).size();
    const Dims pads = pads_of(pool, rank);
    require(model.dims(pool.y).size() == rank, "the output must have the rank of the image");
    if (rank > 5) {
        sdk::decline("ONNX Runtime pools over at most three axes");  // It says so only when it runs.
    }
    const Value x = model.read(pool.x, model.common_type({pool.x, pool.y}));
    allow_bfloat16(model, x.type);
    Builder::Attributes window{{"kernel_shape", pool.window}, {"pads", pads}, {"strides", pool.stride}};
    if (pool.mode == op::Resample::Mode::MaxPool) {
        return lower_max_pool(model, pool, x, window, std::ranges::max(pads) > 0);
    }
    if (pool.index) {
        sdk::decline("ONNX's AveragePool has no index");
    }
    window.push_back({"count_include_pad", pool.mode == op::Resample::Mode::AvgIncludePadding ? 1 : 0});
    model.write(pool.y, model.apply("AveragePool", {x}, window));
}

}  // namespace claimgate::to_onnx
