#include <algorithm>
#include <limits>

#include "onednn/lowering.hpp"

namespace claimgate::onednn {
namespace {

// oneDNN's limit. A longer chain simply goes on in primitives of its own.
constexpr std::size_t max_post_ops = 32;

// oneDNN has a leaky ReLU and a clip, but nothing that is both.
std::optional<Eltwise> relu_of(const op::Pointwise& relu) {
    constexpr float no_limit = std::numeric_limits<float>::max();
    const float low = relu.relu_lower_clip.value_or(0);
    const float high = relu.relu_upper_clip.value_or(no_limit);
    const float slope = relu.relu_lower_clip_slope.value_or(0);
    if (low == 0 && high >= no_limit) {
        return Eltwise{Eltwise::Kind::Relu, slope};
    }
    if (slope == 0 && low <= high) {
        return Eltwise{Eltwise::Kind::Clip, low, high};
    }
    return std::nullopt;
}

std::optional<Binary> binary_of(PointwiseMode mode) {
    using enum PointwiseMode;
    switch (mode) {
    case Add:
        return Binary{dnnl_binary_add};
    case Sub:
        return Binary{dnnl_binary_sub};
    case Mul:
        return Binary{dnnl_binary_mul};
    case Div:
        return Binary{dnnl_binary_div};
    case Max:
        return Binary{dnnl_binary_max};
    case Min:
        return Binary{dnnl_binary_min};
    case CmpEq:
        return Binary{dnnl_binary_eq};
    case CmpNeq:
        return Binary{dnnl_binary_ne};
    case CmpGe:
        return Binary{dnnl_binary_ge};
    case CmpGt:
        return Binary{dnnl_binary_gt};
    case CmpLe:
        return Binary{dnnl_binary_le};
    case CmpLt:
        return Binary{dnnl_binary_lt};
    default:
        return std::nullopt;
    }
}

bool commutes(PointwiseMode mode) {
    using enum PointwiseMode;
    return mode == Add || mode == Mul || mode == Max || mode == Min || mode == CmpEq || mode == CmpNeq;
}

bool compares(PointwiseMode mode) {
    return mode >= PointwiseMode::CmpEq && mode <= PointwiseMode::CmpNeq;
}

bool has_its_inputs(const op::Pointwise& pointwise) {
    const int wanted = input_count(pointwise.mode);
    return pointwise.in_1.has_value() == (wanted >= 2) && pointwise.in_2.has_value() == (wanted >= 3);
}

// A boolean is a byte that holds 0 or 1.
View as_bytes(View view, DataType byte_type) {
    if (view.type == DataType::Boolean) {
        view.type = byte_type;
    }
    return view;
}

// `addend` in the form of the bias of `call`, if that can take it as one.
std::optional<View> as_bias(const Call& call, const View& addend, const Dims& result) {
    const bool is_convolution = std::holds_alternative<Convolution>(call.operation);
    if ((!is_convolution && !std::holds_alternative<Matmul>(call.operation)) || call.inputs.size() != 2 ||
        !call.post_ops.empty() || result.size() < 2) {
        return std::nullopt;
    }
    const std::size_t channels = is_convolution ? 1 : result.size() - 1;
    Dims per_channel(result.size(), 1);
    per_channel[channels] = result[channels];
    if (addend.dims != per_channel || !addend.is_packed() ||
        (addend.type != DataType::Float && addend.type != call.inputs.front().view.type)) {
        return std::nullopt;
    }
    return is_convolution ? addend.reshaped({result[channels]}) : addend.packed();
}

// Makes `next`, which reads the call's result, a part of the call, if oneDNN has a way to say that.
bool fuse(Lowering& lowering, Call& call, Uid result, const op::Pointwise& next) {
    if (!has_its_inputs(next) || call.post_ops.size() == max_post_ops) {
        return false;
    }
    if (const auto eltwise = eltwise_of(next); eltwise && !next.in_1) {
        call.post_ops.emplace_back(*eltwise);
        return true;
    }
    const auto binary = binary_of(next.mode);
    if (!binary || (next.in_0 != result && !commutes(next.mode))) {
        return false;
    }
    const Dims& dims = lowering.graph().tensor(result).dims;
    const View other = as_bytes(lowering.view(next.in_0 == result ? *next.in_1 : next.in_0), DataType::UInt8)
                           .with_rank(dims.size());
    if (const auto bias = as_bias(call, other, dims); bias && next.mode == PointwiseMode::Add) {
        call.inputs.push_back({DNNL_ARG_BIAS, *bias});
    } else {
        call.inputs.push_back({post_op_argument(call.post_ops.size()), other});
        call.post_ops.emplace_back(*binary);
    }
    return true;
}

void decline_broadcast_of_all(std::initializer_list<const View*> inputs, const View& out) {
    for (std::size_t axis = 0; axis < out.rank(); ++axis) {
        const auto repeats = [&](const View* input) { return input->dims[axis] == 1; };
        if (out.dims[axis] > 1 && std::ranges::all_of(inputs, repeats)) {
            sdk::decline(sformat("oneDNN cannot broadcast this operation along axis {}", axis));
        }
    }
}

void lower_eltwise(Lowering& lowering, const op::Pointwise& pointwise, const Eltwise& eltwise) {
    const View out = lowering.view(pointwise.out);
    const View first = lowering.view(pointwise.in_0).with_rank(out.rank());
    const View second = pointwise.in_1 ? lowering.view(*pointwise.in_1).with_rank(out.rank()) : first;
    decline_broadcast_of_all({&first}, out);
    decline_broadcast_of_all({&second}, out);
    require(first.dims == out.dims && second.dims == out.dims, "the inputs and the output differ in dims");

    const DataType type = common_type({first.type, second.type, out.type});
    if (!is_floating(type) && (eltwise.kind != Eltwise::Kind::Relu || pointwise.in_1)) {
        sdk::decline("of oneDNN's activations, only the forward ReLU is defined on integers");
    }
    const auto read = [&](const View& input) { return lowering.read_as(input, type, out.dims); };
    const View written = lowering.write_as(out, type, out.dims);
    if (pointwise.in_1) {
        lowering.add(Call{eltwise,
                          {{DNNL_ARG_DIFF_DST, read(first)}, {DNNL_ARG_SRC, read(second)}},
                          {{DNNL_ARG_DIFF_SRC, written}},
                          dnnl_backward_data});
    } else {
        lowering.add(Call{eltwise, {{DNNL_ARG_SRC, read(first)}}, {{DNNL_ARG_DST, written}}});
    }
}

void lower_binary(Lowering& lowering, const op::Pointwise& pointwise, const Operation& operation) {
    const View out = lowering.view(pointwise.out);
    const auto input = [&](Uid uid, DataType byte_type) {
        return as_bytes(lowering.view(uid), byte_type).with_rank(out.rank());
    };
    View left = input(pointwise.in_0, DataType::UInt8);
    View right = input(*pointwise.in_1, DataType::UInt8);
    decline_broadcast_of_all({&left, &right}, out);
    // The fast kernels broadcast only their second input.
    if (commutes(pointwise.mode) && left.dims != out.dims) {
        std::swap(left, right);
    }
    Call call{operation, {{DNNL_ARG_SRC_0, left}, {DNNL_ARG_SRC_1, right}}};
    if (pointwise.in_2) {
        const View condition = input(*pointwise.in_2, DataType::Int8);
        if (condition.type != DataType::Int8) {
            sdk::decline("oneDNN selects only by a boolean or int8 condition");
        }
        call.inputs.push_back({DNNL_ARG_SRC_2, condition});
    }
    if (compares(pointwise.mode) && out.type == DataType::Boolean) {
        call.outputs.push_back({DNNL_ARG_DST, as_bytes(out, DataType::UInt8)});
        lowering.add(std::move(call));
    } else {
        fuse_and_add(lowering, std::move(call), pointwise.out);
    }
}

}  // namespace

std::optional<Eltwise> eltwise_of(const op::Pointwise& pointwise) {
    using enum PointwiseMode;
    using Kind = Eltwise::Kind;
    switch (pointwise.mode) {
    case Abs:
        return Eltwise{Kind::Abs};
    case Exp:
        return Eltwise{Kind::Exp};
    case Log:
        return Eltwise{Kind::Log};
    case Sqrt:
        return Eltwise{Kind::Sqrt};
    case Identity:
        return Eltwise{Kind::Linear, 1};
    case Neg:
        return Eltwise{Kind::Linear, -1};
    case Reciprocal:
        return Eltwise{Kind::Pow, 1, -1};
    case Rsqrt:
        return Eltwise{Kind::Pow, 1, -0.5};
    case ReluFwd:
    case ReluBwd:
        return relu_of(pointwise);
    case EluFwd:
    case EluBwd:
        return Eltwise{Kind::Elu, pointwise.elu_alpha.value_or(1)};
    case GeluFwd:
    case GeluBwd:
        return Eltwise{Kind::GeluErf};
    case GeluApproxTanhFwd:
    case GeluApproxTanhBwd:
        return Eltwise{Kind::GeluTanh};
    case SigmoidFwd:
    case SigmoidBwd:
        return Eltwise{Kind::Logistic};
    case SoftplusFwd:
    case SoftplusBwd:
        return Eltwise{Kind::SoftRelu, pointwise.softplus_beta.value_or(1)};
    case SwishFwd:
    case SwishBwd:
        return Eltwise{Kind::Swish, pointwise.swish_beta.value_or(1)};
    case TanhFwd:
    case TanhBwd:
        return Eltwise{Kind::Tanh};
    default:
        return std::nullopt;
    }
}

void fuse_and_add(Lowering& lowering, Call call, Uid result) {
    for (const op::Pointwise* next = lowering.fusable_reader(result);
         next != nullptr && fuse(lowering, call, result, *next); next = lowering.fusable_reader(result)) {
        lowering.absorb_reader();
        result = next->out;
    }
    call.outputs.push_back({DNNL_ARG_DST, lowering.view(result)});
    lowering.add(std::move(call));
}

void lower(Lowering& lowering, const op::Pointwise& pointwise) {
    require(has_its_inputs(pointwise), "the pointwise node has the wrong number of inputs");
    if (const auto eltwise = eltwise_of(pointwise)) {
        lower_eltwise(lowering, pointwise, *eltwise);
    } else if (const auto binary = binary_of(pointwise.mode)) {
        lower_binary(lowering, pointwise, *binary);
    } else if (pointwise.mode == PointwiseMode::BinarySelect) {
        lower_binary(lowering, pointwise, Select{});
    } else {
        const bool is_relu =
            pointwise.mode == PointwiseMode::ReluFwd || pointwise.mode == PointwiseMode::ReluBwd;
        sdk::decline(sformat("oneDNN has no algorithm for {}{}", pointwise_modes[pointwise.mode],
                             is_relu ? " with these clips and this slope" : ""));
    }
}

}  // namespace claimgate::onednn
