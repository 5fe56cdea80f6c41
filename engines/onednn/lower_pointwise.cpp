#include <algorithm>
#include <limits>

#include "graph/onednn_algorithms.hpp"
#include "onednn/lowering.hpp"

namespace claimgate::onednn {
namespace {

// oneDNN's limit. A longer chain simply goes on in primitives of its own.
constexpr std::size_t max_post_ops = 32;

// oneDNN has a leaky ReLU and a clip, but nothing that is both.
std::optional<Operation> relu_of(const op::Pointwise& relu) {
    const float low = relu.lower_clip();
    const float high = relu.upper_clip();
    const float slope = relu.slope();
    if (low == 0 && high >= std::numeric_limits<float>::max()) {
        return Eltwise{"eltwise_relu", slope};
    }
    if (slope == 0 && low <= high) {
        return Eltwise{"eltwise_clip", low, high};
    }
    return std::nullopt;
}

bool commutes(PointwiseMode mode) {
    using enum PointwiseMode;
    return mode == Add || mode == Mul || mode == Max || mode == Min || mode == CmpEq || mode == CmpNeq;
}

// A boolean is a byte that holds 0 or 1.
View as_bytes(View view, DataType byte_type) {
    if (view.type == DataType::Boolean) {
        view.type = byte_type;
    }
    return view;
}

bool multiplies_bytes(const Call& call) {
    const DataType source = call.inputs.front().view.type;
    return (source == DataType::Int8 || source == DataType::UInt8) &&
           (std::holds_alternative<Convolution>(call.operation) ||
            std::holds_alternative<Matmul>(call.operation));
}

// Post-ops work in float. A sum of bytes enters them from int32, and may leave them as an integer.
bool types_allow_fusing(const Lowering& lowering, const Call& call, Uid result, const op::Pointwise& next) {
    const DataType type = lowering.tensor(result).type;
    const Tensor& out = lowering.tensor(next.out);
    if (!multiplies_bytes(call)) {
        return is_floating(type) && is_floating(out.type);
    }
    const bool is_the_sum = type == DataType::Int32 && call.post_ops.empty();
    if (is_floating(lowering.next_node()->compute_type)) {
        return (is_floating(type) || is_the_sum) && out.type != DataType::Boolean;
    }
    return is_the_sum && next.mode == PointwiseMode::Add && out.is_virtual;
}

// `addend` in the form of the bias of `call`, if that can take it as one.
std::optional<View> as_bias(const Call& call, const View& addend, const Dims& result) {
    const bool is_convolution = std::holds_alternative<Convolution>(call.operation);
    if ((!is_convolution && !std::holds_alternative<Matmul>(call.operation)) ||
        std::ranges::count(call.inputs, DNNL_ARG_BIAS, &Operand::argument) > 0 || !call.post_ops.empty() ||
        result.size() < 2) {
        return std::nullopt;
    }
    const std::size_t channels = is_convolution ? 1 : result.size() - 1;
    Dims per_channel(result.size(), 1);
    per_channel[channels] = result[channels];
    const bool has_a_bias_type = addend.type == DataType::Float ||
                                 addend.type == call.inputs.front().view.type ||
                                 (addend.type == DataType::Int32 && multiplies_bytes(call));
    if (addend.dims != per_channel || !addend.is_packed() || !has_a_bias_type) {
        return std::nullopt;
    }
    return is_convolution ? addend.reshaped({result[channels]}) : addend.packed();
}

// Makes `next`, which reads the call's result, a part of the call, if oneDNN has a way to say that.
bool fuse(Lowering& lowering, Call& call, Uid result, const op::Pointwise& next) {
    const std::optional<Operation> operation = operation_of(next);
    if (!operation || !next.has_its_inputs() || call.post_ops.size() == max_post_ops ||
        !types_allow_fusing(lowering, call, result, next)) {
        return false;
    }
    if (const auto* eltwise = std::get_if<Eltwise>(&*operation); eltwise != nullptr && !next.in_1) {
        call.post_ops.emplace_back(*eltwise);
        return true;
    }
    const auto* binary = std::get_if<Binary>(&*operation);
    if (binary == nullptr || (next.in_0 != result && !commutes(next.mode))) {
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
    if (!is_floating(type) && (eltwise.algorithm != "eltwise_relu" || pointwise.in_1)) {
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
    if (pointwise_signatures[pointwise.mode].gives_boolean && out.type == DataType::Boolean) {
        call.outputs.push_back({DNNL_ARG_DST, as_bytes(out, DataType::UInt8)});
        lowering.add(std::move(call));
    } else {
        fuse_and_add(lowering, std::move(call), pointwise.out);
    }
}

}  // namespace

std::optional<Operation> operation_of(const op::Pointwise& pointwise) {
    using enum PointwiseMode;
    switch (pointwise.mode) {
    case Identity:
    case Neg:
        return Eltwise{"eltwise_linear", pointwise.mode == Neg ? -1.0F : 1.0F};
    case Reciprocal:
    case Rsqrt:
        return Eltwise{"eltwise_pow", 1, pointwise.mode == Rsqrt ? -0.5F : -1.0F};
    case ReluFwd:
    case ReluBwd:
        return relu_of(pointwise);
    case BinarySelect:
        return Select{};
    default:
        break;
    }
    for (const native::Algorithm& each : native::algorithms) {
        if (each.forward == pointwise.mode || each.backward == pointwise.mode) {
            const float alpha = each.alpha != nullptr ? (pointwise.settings.*each.alpha).value_or(1) : 0;
            return each.name.starts_with("binary") ? Operation(Binary{std::string(each.name)})
                                                   : Eltwise{std::string(each.name), alpha};
        }
    }
    return std::nullopt;
}

void fuse_and_add(Lowering& lowering, Call call, Uid result) {
    for (const op::Pointwise* next = lowering.fusable_reader(result);
         next != nullptr && fuse(lowering, call, result, *next); next = lowering.fusable_reader(result)) {
        lowering.take_node();
        result = next->out;
    }
    call.outputs.push_back({DNNL_ARG_DST, lowering.view(result)});
    lowering.add(std::move(call));
}

void lower(Lowering& lowering, const op::Pointwise& pointwise) {
    require(pointwise.has_its_inputs(), "the pointwise node has the wrong number of inputs");
    const std::optional<Operation> operation = operation_of(pointwise);
    if (!operation) {
        const bool is_relu =
            pointwise.mode == PointwiseMode::ReluFwd || pointwise.mode == PointwiseMode::ReluBwd;
        sdk::decline(sformat("oneDNN has no algorithm for {}{}", pointwise_modes[pointwise.mode],
                             is_relu ? " with these clips and this slope" : ""));
    }
    if (const auto* eltwise = std::get_if<Eltwise>(&*operation)) {
        lower_eltwise(lowering, pointwise, *eltwise);
    } else {
        lower_binary(lowering, pointwise, *operation);
    }
}

}  // namespace claimgate::onednn
