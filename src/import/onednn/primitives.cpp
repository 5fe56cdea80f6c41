// Which primitives are imported, and what the norms and the elementwise ones are as graphs.
#include <algorithm>

#include "import/onednn/onednn.hpp"
#include "import/onednn/sums.hpp"

namespace claimgate::importing {
namespace {

using Lowering = PrimitiveLowering;
using native::Role;

// A graph's normalisations always have a scale and a bias. Where the primitive has none, they are 1 and 0.
Uid scale_or_shift(Lowering& to, Role role, const Shape& shape) {
    const bool is_scale = role == Role::Scale;
    const char* name = is_scale ? "scale" : "bias";
    if (to.problem.flags.find(is_scale ? 'C' : 'H') == std::string::npos) {
        return to.builder.constant(name, is_scale ? 1 : 0, shape);
    }
    if (shape.type != DataType::Float) {
        to.drop_native_form("its scale is not in float");
    }
    return to.bind(role, to.builder.input(name, shape), {product(shape.dims)});
}

void take_flags(Lowering& to, std::string_view known) {
    const std::string_view flags = to.line.setting("flags");
    require_expressible(flags.find_first_not_of(known) == std::string_view::npos,
                        sformat("graphs cannot say its flags {} in {}", flags, to.line.propagation));
    for (const char flag : flags) {
        to.problem.flags += flag == 'S' ? "CH" : std::string(1, flag);  // oneDNN 2 had one for both.
    }
}

// Only benchdnn gives it.
double take_epsilon(Lowering& to) {
    const std::optional<std::string_view> given = to.line.find_setting("eps");
    const double epsilon = given ? log_number(*given) : assumed_epsilon(to.builder);
    to.problem.epsilon = static_cast<float>(epsilon);
    return epsilon;
}

void bind_statistics(Lowering& to, const Dims& dims) {
    to.bind(Role::Mean, to.builder.named("mean"), dims);
    to.bind(Role::InvVariance, to.builder.named("inv_variance"), dims);
}

Candidate batch_normalization_backward(Lowering& to, Uid x, Uid scale) {
    const Dims dims = to.builder[x].dims;
    Lowering::Argument gradient = to.argument(Role::DiffDst, to.line.get({"diff", "diff_src"}), dims);
    const Uid dx = to.builder.batchnorm_backward(to.read(gradient, "dy"), x, scale, true);
    bind_statistics(to, {dims[1]});
    to.bind(Role::DiffScale, to.builder.named("dscale"), {dims[1]});
    to.bind(Role::DiffShift, to.builder.named("dbias"), {dims[1]});
    if (to.problem.propagation != native::Propagation::Backward || to.problem.flags != "CH") {
        to.drop_native_form("it lacks the gradient of its scale or its shift");
    }
    gradient.role = Role::DiffSrc;
    return to.finish(dx, "dx", gradient);
}

Candidate batch_normalization(Lowering& to) {
    const PrimitiveLine& line = to.line;
    CaseBuilder& builder = to.builder;
    take_flags(to, line.is_forward() ? "GSCHRA" : "SCH");
    Lowering::Argument data = to.argument(Role::Src, line.get({"data", "src"}), image_of(line, "ic", 'i'));
    const Shape channels{DataType::Float, per_channel(data.shape.dims)};
    const Dims count{channels.dims[1]};
    const Uid x = to.read(data, "x");
    const Uid scale = scale_or_shift(to, Role::Scale, channels);
    if (!line.is_forward()) {
        return batch_normalization_backward(to, x, scale);
    }
    const Uid bias = scale_or_shift(to, Role::Shift, channels);
    const double epsilon = take_epsilon(to);
    const bool saves = line.propagation == "forward_training";
    Uid y = 0;
    if (line.has_flag('G')) {
        const Uid mean = to.bind(Role::Mean, builder.input("mean", channels), count);
        const Uid variance = to.bind(Role::Variance, builder.input("variance", channels), count);
        y = builder.batchnorm_inference(x, mean, variance, scale, bias, epsilon);
    } else {
        y = builder.batchnorm_training(x, scale, bias, epsilon, {.saved = saves});
        if (saves) {
            bind_statistics(to, count);
        }
    }
    data.role = Role::Src1;
    y = line.has_flag('A') ? builder.pointwise(PointwiseMode::Add, {y, to.read(data, "addend")}) : y;
    y = line.has_flag('A') || line.has_flag('R') ? builder.pointwise(PointwiseMode::ReluFwd, {y}) : y;
    data.role = Role::Dst;
    return to.finish(y, "y", data);
}

Candidate layer_normalization(Lowering& to) {
    const PrimitiveLine& line = to.line;
    require_expressible(line.is_forward(), "its backward pass is not imported");
    take_flags(to, "SCHM");
    const Dims dims = line.shapes(1).front();
    const Uid x = to.read(to.argument(Role::Src, line.get({"src", "data"}), dims), "x");
    const Descriptor* weights = line.find({"scale", "shift"});
    const Shape row{weights != nullptr ? weights->type : DataType::Float,
                    with_rank({dims.back()}, dims.size())};
    const Uid scale = scale_or_shift(to, Role::Scale, row);
    const double epsilon = take_epsilon(to);
    const bool is_rms = line.has_flag('M');
    const bool saves = line.propagation == "forward_training" && !is_rms;
    const op::Port shift = !is_rms || line.has_flag('H') ? scale_or_shift(to, Role::Shift, row) : op::Port();
    const Uid y = is_rms ? to.builder.rms_norm(x, scale, shift, epsilon)
                         : to.builder.layernorm(x, scale, *shift, epsilon, 1, saves).y;
    if (saves) {
        const Dims rows(dims.begin(), dims.end() - 1);
        bind_statistics(to, rows);
        if (const Descriptor* own = line.find({"stats"});
            own != nullptr && !own->is_any && !std::ranges::is_sorted(own->tag)) {
            to.drop_native_form("its statistics are not row-major");
        }
    }
    return to.finish(to.scaled(y, "src"), "y", to.argument(Role::Dst, line.get({"dst", "data"}), dims));
}

Candidate eltwise(Lowering& to) {
    const PrimitiveLine& line = to.line;
    Lowering::Argument data = to.argument(Role::Src, line.get({"data", "src"}), line.shapes(1).front());
    const std::string_view algorithm = line.setting("alg");
    const double alpha = log_number(line.setting("alpha"));
    const native::OnednnPostOp step = eltwise_step(algorithm, alpha, log_number(line.setting("beta")));
    to.problem.algorithm = step.name;
    to.problem.alpha = step.alpha;
    to.problem.beta = step.beta;
    const Uid x = to.read(data, "x");
    if (line.is_forward()) {
        data.role = Role::Dst;
        return to.finish(to.eltwise(step, x), "y", data);
    }
    const native::Algorithm* known = native::find_algorithm(algorithm);
    if (known == nullptr || !known->backward) {
        throw Inexpressible(sformat("no graph op is the gradient of {}", algorithm));
    }
    Lowering::Argument gradient = to.argument(Role::DiffDst, line.get({"diff", "diff_src"}), data.shape.dims);
    const Uid dx = to.builder.pointwise(*known->backward, {to.read(gradient, "dy"), x},
                                        settings_for(*known, step.alpha));
    gradient.role = Role::DiffSrc;
    return to.finish(dx, "dx", gradient);
}

Candidate binary(Lowering& to) {
    const std::vector<Dims> operands = to.line.shapes(2);
    const Uid a = to.read(to.argument(Role::Src, to.line.get({"src"}), operands[0]), "a");
    const Uid b = to.read(to.argument(Role::Src1, to.line.get({"src"}, 1), operands[1]), "b");
    to.problem.algorithm = to.line.setting("alg");
    const Uid first = to.scaled(a, "src");
    const Uid y = to.binary(to.problem.algorithm, first, to.scaled(b, "src1"));
    return to.finish(y, "y", to.argument(Role::Dst, to.line.get({"dst"}), to.builder[y].dims));
}

Candidate reduction(Lowering& to) {
    using enum op::Reduction::Mode;
    static const std::map<std::string, op::Reduction::Mode> modes{
        {"reduction_sum", Add},
        {"reduction_mul", Mul},
        {"reduction_min", Min},
        {"reduction_max", Max},
        {"reduction_mean", Avg},
        {"reduction_norm_lp_sum p:1 eps:0", Norm1},
        {"reduction_norm_lp_power_p_sum p:1 eps:0", Norm1},
        {"reduction_norm_lp_sum p:2 eps:0", Norm2}};
    const PrimitiveLine& line = to.line;
    std::string algorithm(line.setting("alg"));
    if (algorithm.starts_with("reduction_norm")) {
        algorithm += sformat(" p:{} eps:{}", line.setting("p"), line.setting("eps"));
    }
    const auto mode = modes.find(algorithm);
    require_expressible(mode != modes.end(), sformat("no graph op has the meaning of {}", algorithm));
    to.problem.algorithm = line.setting("alg");
    to.problem.p = mode->second == Norm1 || mode->second == Norm2
                       ? static_cast<float>(log_number(line.setting("p")))
                       : 0;
    const std::vector<Dims> dims = line.shapes(2);
    const Uid x = to.read(to.argument(Role::Src, line.get({"src"}), dims[0]), "x");
    const Uid y = to.builder.reduction(mode->second, x, dims[1]);
    // A product of bytes is kept in 32 bits, where it soon overflows.
    const bool may_wrap = mode->second == Mul && !is_floating(to.builder[x].type);
    return to.finish(
        may_wrap ? to.builder.pointwise(PointwiseMode::Identity, {to.builder.in_integers(y)}) : y, "y",
        to.argument(Role::Dst, line.get({"dst"}), dims[1]));
}

Candidate softmax(Lowering& to) {
    const PrimitiveLine& line = to.line;
    require_expressible(line.is_forward(), "its backward pass is not imported");
    const Dims dims = line.shapes(1).front();
    const std::int64_t axis = to.problem.axis = log_integer(line.setting("axis"));
    if (axis < 0 || axis >= std::ssize(dims)) {
        throw Error(sformat("{} has no axis {}", describe(dims), axis));
    }
    Lowering::Argument x = to.argument(Role::Src, line.get({"src", "data"}), dims);
    Lowering::Argument y = to.argument(Role::Dst, line.get({"dst", "data"}), dims);
    if (line.kind == "logsoftmax" || line.auxiliary.find("log") != std::string_view::npos) {
        to.problem.algorithm = "softmax_log";
        const Dims reduced = masked(dims, ~(std::int64_t{1} << axis));
        Candidate made =
            to.finish(to.scaled(to.builder.log_softmax(to.read(x, "x"), reduced), "src"), "y", y);
        made.label = "LogSoftmax";
        return made;
    }
    require_expressible(line.auxiliary.find("inf_as_zero") == std::string_view::npos,
                        "no graph op has the meaning of softmax_accurate_inf_as_zero");
    to.problem.algorithm = "softmax_accurate";
    to.typical_result = 1 / static_cast<double>(std::max<std::int64_t>(dims[axis], 1));
    // The masks of post-ops count the axes as they were.
    require_expressible(line.post_ops.empty() || axis + 1 == std::ssize(dims),
                        "it has post-ops, and an inner axis");
    x.shape = with_axis_last(x.shape, axis);
    y.shape = with_axis_last(y.shape, axis);
    return to.finish(to.scaled(to.builder.softmax(to.read(x, "x")), "src"), "y", y);
}

Candidate reorder(Lowering& to) {
    const PrimitiveLine& line = to.line;
    // Only the primitive that asked for such a layout can read it.
    require_expressible(std::ranges::none_of(line.descriptors, &Descriptor::is_opaque), only_moves_data);
    require_expressible(
        !line.zero_points.contains("dst") || (line.post_ops.empty() && !is_floating(line.get({"dst"}).type)),
        "its result has zero points, and floats or a sum, so benchdnn skips it");
    const Dims dims = line.shapes(1).front();
    const Uid x = to.read(to.argument(Role::Src, line.get({"src"}), dims), "x");
    if (line.get({"dst"}).is_u4 && is_floating(line.get({"src"}).type)) {
        to.builder.draw_from(x, 0, 4);  // Most of the usual inputs would give zero.
    }
    const Uid y = to.scaled(to.less_zero_points(x, "src"), "src");
    Candidate made = to.finish(to.builder.pointwise(PointwiseMode::Identity, {y}), "y",
                               to.argument(Role::Dst, line.get({"dst"}), dims));
    made.title = "Reorder";
    return made;
}

}  // namespace

std::vector<Candidate> onednn_graphs(std::string_view record) {
    // In the order of native::Primitive.
    static constexpr std::array<Candidate (*)(Lowering&), native::primitives.words.size()> rules{
        logged_convolution,
        logged_convolution,
        logged_inner_product,
        logged_matmul,
        logged_pooling,
        batch_normalization,
        layer_normalization,
        eltwise,
        binary,
        reduction,
        softmax,
        reorder};
    std::string_view kind = record.substr(0, record.find(','));
    kind.remove_suffix(kind.ends_with("_v2") ? 3 : 0);
    require_expressible(kind != "concat" && kind != "shuffle" && kind != "zero_pad", only_moves_data);
    require_expressible(kind != "sum", "the log does not give its scales");
    require_expressible(kind != "graph" && kind != "ukernel", "only primitives are imported");
    require_expressible(kind != "mkldnn", "the format of releases before 1.0 is not read");
    const auto& names = native::primitives.words;
    const auto known = std::ranges::find(names, kind == "logsoftmax" ? "softmax" : kind);
    require_expressible(known != names.end(), no_equivalent);

    const PrimitiveLine line(record);
    Lowering lowering(line, static_cast<native::Primitive>(known - names.begin()));
    return {rules[known - names.begin()](lowering)};
}

}  // namespace claimgate::importing
