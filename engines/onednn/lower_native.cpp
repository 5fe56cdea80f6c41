// A native form names its primitive, so nothing is chosen here.
#include <algorithm>
#include <cmath>
#include <utility>

#include "base/checked.hpp"
#include "onednn/lowering.hpp"

namespace claimgate::onednn {
namespace {

using native::OnednnProblem;
using native::Role;

template <class Value>
Value value_named(const std::map<std::string_view, Value>& known, std::string_view name) {
    const auto found = known.find(name);
    if (found == known.end()) {
        sdk::decline(sformat("this plugin does not know the algorithm \"{}\" here", name));
    }
    return found->second;
}

using Algorithms = std::map<std::string_view, dnnl_alg_kind_t>;

Normalization normalization_of(const OnednnProblem& problem) {
    using enum Normalization::Kind;
    const auto has = [&](char flag) { return problem.flags.find(flag) != std::string::npos; };
    const Normalization::Kind by_rows = has('M') ? Rms : Layer;
    return {.kind = problem.primitive == native::Primitive::BatchNormalization ? Batch : by_rows,
            .epsilon = problem.epsilon,
            .reads_statistics = has('G'),
            .shifts = has('H'),
            .scales = has('C'),
            .ends_in_relu = has('R') || has('A'),
            .adds = has('A')};
}

Operation native_operation(const OnednnProblem& problem) {
    using native::Primitive;
    static const Algorithms poolings{{"pooling_max", dnnl_pooling_max},
                                     {"pooling_avg_exclude_padding", dnnl_pooling_avg_exclude_padding},
                                     {"pooling_avg_include_padding", dnnl_pooling_avg_include_padding}};
    static const Algorithms reductions{{"reduction_sum", dnnl_reduction_sum},
                                       {"reduction_mul", dnnl_reduction_mul},
                                       {"reduction_min", dnnl_reduction_min},
                                       {"reduction_max", dnnl_reduction_max},
                                       {"reduction_mean", dnnl_reduction_mean},
                                       {"reduction_norm_lp_sum", dnnl_reduction_norm_lp_sum},
                                       {"reduction_norm_lp_power_p_sum", dnnl_reduction_norm_lp_power_p_sum}};
    static const std::map<std::string_view, bool> logarithms{{"softmax_accurate", false},
                                                             {"softmax_log", true}};
    switch (problem.primitive) {
    case Primitive::Convolution:
    case Primitive::Deconvolution:
        return Convolution{problem.strides, problem.dilates, problem.padding_l, problem.padding_r,
                           problem.primitive == Primitive::Deconvolution};
    case Primitive::InnerProduct:
        return InnerProduct{};
    case Primitive::Matmul:
        return Matmul{};
    case Primitive::Pooling:
        require(problem.dilates.empty(), "the native form has no dilated pooling");
        return Pooling{value_named(poolings, problem.algorithm), problem.strides, problem.kernel,
                       problem.padding_l, problem.padding_r};
    case Primitive::BatchNormalization:
    case Primitive::LayerNormalization:
        return normalization_of(problem);
    case Primitive::Eltwise:
        return Eltwise{problem.algorithm, problem.alpha, problem.beta};
    case Primitive::Binary:
        return Binary{problem.algorithm};
    case Primitive::Reduction:
        return Reduction{value_named(reductions, problem.algorithm), problem.p};
    case Primitive::Reorder:
        return Reorder{};
    case Primitive::Softmax:
        break;
    }
    return Softmax{static_cast<int>(problem.axis), value_named(logarithms, problem.algorithm)};
}

// In the order of native::Role.
constexpr std::array<int, native::roles.words.size()> argument_numbers{DNNL_ARG_SRC,
                                                                       DNNL_ARG_SRC_1,
                                                                       DNNL_ARG_WEIGHTS,
                                                                       DNNL_ARG_BIAS,
                                                                       DNNL_ARG_DST,
                                                                       DNNL_ARG_DIFF_SRC,
                                                                       DNNL_ARG_DIFF_WEIGHTS,
                                                                       DNNL_ARG_DIFF_BIAS,
                                                                       DNNL_ARG_DIFF_DST,
                                                                       DNNL_ARG_SCALE,
                                                                       DNNL_ARG_SHIFT,
                                                                       DNNL_ARG_DIFF_SCALE,
                                                                       DNNL_ARG_DIFF_SHIFT,
                                                                       DNNL_ARG_MEAN,
                                                                       DNNL_ARG_VARIANCE,
                                                                       DNNL_ARG_VARIANCE,
                                                                       scales_of | DNNL_ARG_SRC,
                                                                       scales_of | DNNL_ARG_SRC_1,
                                                                       scales_of | DNNL_ARG_WEIGHTS,
                                                                       scales_of | DNNL_ARG_DST,
                                                                       zero_points_of | DNNL_ARG_SRC,
                                                                       zero_points_of | DNNL_ARG_WEIGHTS,
                                                                       zero_points_of | DNNL_ARG_DST,
                                                                       DNNL_ARG_SRC_1};

// Adds to `afterwards` what must follow the call for an output to reach its buffer.
Operand native_operand(Lowering& lowering, const native::OnednnArgument& argument,
                       std::vector<Step>* afterwards = nullptr) {
    View view = lowering.view(argument.uid);
    view.dims = argument.dims;
    view.strides = argument.strides;
    if (!argument.layout.empty()) {
        tidy_unit_strides(view);
    }
    if (bit_width(view.type) == 4) {
        const View bytes = view;
        view.storage = lowering.temporary(DataType::UInt8, {divide_up(view.storage_elements(), 2)}).storage;
        view.has_nibbles = true;
        view.is_u4 = argument.is_u4;
        if (afterwards == nullptr) {
            lowering.add(Repack{bytes, view});
        } else {
            require(view.storage_elements() == view.element_count(),
                    "this plugin leaves no gaps in a result of 4 bits");
            afterwards->emplace_back(Repack{view, bytes});
        }
    }
    view.is_host_scalar = argument.is_host_scalar;
    return {argument_numbers[static_cast<std::size_t>(argument.role)], view, argument.layout,
            static_cast<int>(argument.mask), argument.groups};
}

void add_post_ops(Lowering& lowering, const OnednnProblem& problem, Call& call) {
    for (const native::OnednnPostOp& post_op : problem.post_ops) {
        if (!post_op.operand) {
            call.post_ops.emplace_back(Eltwise{post_op.name, post_op.alpha, post_op.beta});
            continue;
        }
        Operand operand = native_operand(lowering, *post_op.operand);
        if (post_op.name == "sum") {
            call.addend = operand.view;
            call.post_ops.emplace_back(Sum{post_op.alpha});
        } else {
            operand.argument = post_op_argument(call.post_ops.size());
            call.inputs.push_back(std::move(operand));
            call.post_ops.emplace_back(Binary{post_op.name});
        }
    }
}

// What oneDNN insists on being given, though the graph has no use for it.
void add_unused_arguments(Lowering& lowering, const OnednnProblem& problem, Call& call) {
    const auto* norm = std::get_if<Normalization>(&call.operation);
    if (norm == nullptr) {
        return;
    }
    const Dims data = std::ranges::find(call.inputs, DNNL_ARG_SRC, &Operand::argument)->view.dims;
    if (norm->kind == Normalization::Kind::Rms && problem.writes(Role::Variance)) {
        call.outputs.push_back(
            {DNNL_ARG_VARIANCE, lowering.temporary(DataType::Float, Dims(data.begin(), data.end() - 1))});
    }
    if (const auto scale = std::ranges::find(call.inputs, DNNL_ARG_SCALE, &Operand::argument);
        call.pass == dnnl_backward && lowering.wants_shift_backward(*norm) && scale != call.inputs.end()) {
        call.inputs.push_back({DNNL_ARG_SHIFT, View(scale->view)});
    }
}

}  // namespace

void lower_native(Lowering& lowering, const OnednnProblem& problem) {
    constexpr std::array passes{dnnl_forward_inference, dnnl_forward_training, dnnl_backward,
                                dnnl_backward_data, dnnl_backward_weights};
    Call call{.operation = native_operation(problem),
              .pass = passes[static_cast<std::size_t>(problem.propagation)],
              .math_mode = static_cast<dnnl_fpmath_mode_t>(problem.math_mode),
              .math_mode_takes_integers = problem.math_mode_takes_integers,
              .is_native = true};
    if (problem.is_in_place) {
        call.overwritten =
            problem.propagation <= native::Propagation::ForwardTraining ? DNNL_ARG_SRC : DNNL_ARG_DIFF_DST;
    }
    std::vector<Step> afterwards;
    const double epsilon = problem.epsilon;
    for (const native::OnednnArgument& argument : problem.arguments) {
        const bool is_written = problem.writes(argument.role);
        Operand operand = native_operand(lowering, argument, is_written ? &afterwards : nullptr);
        if (argument.role == Role::InvVariance) {
            require(operand.view.type == DataType::Float && operand.view.is_packed(),
                    "inv_variance must be packed floats");
            const View inverse =
                std::exchange(operand.view, lowering.temporary(DataType::Float, argument.dims));
            if (is_written) {
                afterwards.emplace_back(Formula{inverse, {operand.view}, [=](const auto& variance) {
                                                    return 1 / std::sqrt(variance.a + epsilon);
                                                }});
            } else {
                lowering.add(Formula{
                    operand.view, {inverse}, [=](const auto& r) { return 1 / (r.a * r.a) - epsilon; }});
            }
        }
        // The destination comes first.
        auto& side = is_written ? call.outputs : call.inputs;
        side.insert(argument.role == Role::Dst || argument.role == Role::DiffSrc ? side.begin() : side.end(),
                    std::move(operand));
    }
    require(!std::holds_alternative<Normalization>(call.operation) ||
                std::ranges::count(call.inputs, DNNL_ARG_SRC, &Operand::argument) > 0,
            "a normalization needs its src");
    add_post_ops(lowering, problem, call);
    add_unused_arguments(lowering, problem, call);
    lowering.add(std::move(call));
    for (Step& step : afterwards) {
        lowering.add(std::move(step));
    }
}

}  // namespace claimgate::onednn
