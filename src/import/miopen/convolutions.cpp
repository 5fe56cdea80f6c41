// What MIOpenDriver's convolution commands are as graphs, alone and fused.
#include <array>

#include "import/miopen/drivers.hpp"
#include "import/miopen/miopen.hpp"

namespace claimgate::importing {
namespace {

// clang-format off
constexpr auto convolution_flags = std::to_array<DriverFlag>({
    {"batchsize", 'n', "100"}, {"in_channels", 'c', "3"}, {"out_channels", 'k', "32"},
    {"in_d", '!', "32"}, {"in_h", 'H', "32"}, {"in_w", 'W', "32"},
    {"fil_d", '@', "3"}, {"fil_h", 'y', "3"}, {"fil_w", 'x', "3"},
    {"conv_stride_d", '#', "1"}, {"conv_stride_h", 'u', "1"}, {"conv_stride_w", 'v', "1"},
    {"pad_d", '$', "0"}, {"pad_h", 'p', "0"}, {"pad_w", 'q', "0"},
    {"dilation_d", '^', "1"}, {"dilation_h", 'l', "1"}, {"dilation_w", 'j', "1"},
    {"trans_output_pad_d", '%', "0"}, {"trans_output_pad_h", 'Y', "0"}, {"trans_output_pad_w", 'X', "0"},
    {"in_layout", 'I', ""}, {"fil_layout", 'f', ""}, {"out_layout", 'O', ""},
    {"spatial_dim", '_', "2"}, {"group_count", 'g', "1"}, {"mode", 'm', "conv"}, {"forw", 'F', "0"},
    {"bias", 'b', "0"}, {"pad_mode", 'z', "default"}, {"pad_val", 'r', "0"},
    {"tensor_vect", 'Z', "0"}, {"vector_length", 'L', "1"},
    {"in_cast_type", 'U', "-1"}, {"wei_cast_type", 'R', "-1"}, {"out_cast_type", 'T', "-1"}});
constexpr auto convolution_bench_flags = std::to_array<DriverFlag>({
    {"iter", 'i'}, {"verify", 'V'}, {"time", 't'}, {"wall", 'w'}, {"search", 's'}, {"solution", 'S'},
    {"printconv", 'P'}, {"dump_output", 'o'}, {"verification_cache", 'C'}, {"gpualloc", 'G'},
    {"in_data", 'd'}, {"weights", 'e'}, {"in_bias", 'a'}, {"dout_data", 'D'},
    {"math_type", 'M'}});  // It only allows TF32, which a graph in float does not ask for.

// These replace the convolution's flags of the same name or letter. The library logs the fusion's as -F.
constexpr auto fusion_flags = std::to_array<DriverFlag>({
    {"fusion_mode", 'F', "0"}, {"fusion_mode", 'J', "0"}, {"activMode", 'm', "3"}, {"alpha", 'A', "1"},
    {"batchsize", 'n', "32"}, {"in_d", '!', "1"}});
constexpr auto fusion_bench_flags = std::to_array<DriverFlag>({
    {"iter", 'i'}, {"verify", 'V'}, {"time", 't'}, {"wall", 'w'}, {"dot_graph", 'D'},
    {"bnMode", 'M'}, {"beta", 'B'}, {"gamma", 'G'}});  // No fusion that is imported reads these.
// clang-format on

struct ConvolutionProblem {
    Shape in, filter, out;
    Window window;
    bool is_transposed = false;
};

// The library logs a transposed convolution's -k for each group, and the driver reads it as the total.
ConvolutionProblem convolution_problem(const DriverFlags& flags, DataType type) {
    const std::int64_t rank = flags.integer("spatial_dim");
    const std::int64_t groups = flags.integer("group_count");
    const std::int64_t inputs = flags.integer("in_channels");
    const std::int64_t outputs = flags.integer("out_channels");
    const bool is_transposed = flags.text("mode") == "trans";
    if (!is_transposed) {
        flags.require_default("mode");
    }
    require_expressible(!is_transposed || groups == 1,
                        "MIOpen and its driver disagree on what -k is for transposed groups");
    if ((rank != 2 && rank != 3) || groups < 1 || inputs % groups != 0 || outputs % groups != 0) {
        throw Error("--spatial_dim must be 2 or 3, and -g must divide -c and -k");
    }
    const auto axes = static_cast<std::size_t>(rank);
    Window window{flags.spatial("fil", axes), flags.spatial("conv_stride", axes),
                  flags.spatial("dilation", axes), flags.spatial("pad", axes), flags.spatial("pad", axes)};
    const Dims in = flags.spatial("in", axes);
    Dims out = flags.spatial("trans_output_pad", axes);
    for (std::size_t axis = 0; axis < axes; ++axis) {
        if (is_transposed) {
            out[axis] += window.span(axis, in[axis]) - 2 * window.pre_padding[axis];
            fit_padding(window, axis, out[axis], in[axis]);
        } else if (out[axis] = window.positions(axis, in[axis]); out[axis] == 0) {
            throw Error("the filter does not fit in the image");
        }
    }
    const std::int64_t batch = flags.integer("batchsize");
    const Dims filter =
        is_transposed ? image(inputs, outputs, window.size) : image(outputs, inputs / groups, window.size);
    return {laid_out_as(flags.text("in_layout"), type, image(batch, inputs, in)),
            laid_out_as(flags.text("fil_layout"), type, filter),
            laid_out_as(flags.text("out_layout"), type == DataType::Int8 ? DataType::Int32 : type,
                        image(batch, outputs, out)),
            window, is_transposed};
}

CaseBuilder builder_for(const ConvolutionProblem& problem, const DriverFlags& flags) {
    CaseBuilder builder;
    if (problem.in.type == DataType::Int8) {
        builder.compute_in(DataType::Int32);
    }
    if (problem.is_transposed && std::ranges::max(problem.window.stride) > 1 &&
        !flags.is_given("trans_output_pad_h")) {
        builder.remark("assumed", "output_padding", "0, since the log does not give it");
    }
    return builder;
}

// By miopenActivationMode_t.
Uid activation(CaseBuilder& builder, Uid x, const DriverFlags& flags) {
    using enum PointwiseMode;
    enum Mode { Logistic = 1, Relu = 3, ClippedRelu = 7, LeakyRelu = 8, Elu = 9 };
    if (!flags.is_given("activMode")) {
        builder.remark("assumed", "activation", "ReLU, since the log does not give it");
    }
    const auto alpha = static_cast<float>(log_number(flags.text("alpha")));
    switch (flags.integer("activMode")) {
    case Logistic:
        return builder.pointwise(SigmoidFwd, {x});
    case Relu:
        return builder.pointwise(ReluFwd, {x});
    case ClippedRelu:
        return builder.pointwise(ReluFwd, {x}, {.relu_upper_clip = alpha});
    case LeakyRelu:
        return builder.pointwise(ReluFwd, {x}, {.relu_lower_clip_slope = alpha});
    case Elu:
        return builder.pointwise(EluFwd, {x}, {.elu_alpha = alpha});
    default:
        throw Inexpressible(sformat("its activation {} is not imported", flags.text("activMode")));
    }
}

}  // namespace

std::vector<Candidate> driver_convolution(DriverWords words, DataType type) {
    using enum op::Convolution::Direction;
    const DriverFlags flags(words, convolution_flags, convolution_bench_flags);
    for (const char* name : {"pad_mode", "pad_val", "tensor_vect", "vector_length", "in_cast_type",
                             "wei_cast_type", "out_cast_type"}) {
        flags.require_default(name);
    }
    const ConvolutionProblem problem = convolution_problem(flags, type);
    const Shape& x = problem.is_transposed ? problem.out : problem.in;
    const Shape& y = problem.is_transposed ? problem.in : problem.out;
    // A bit for each of forward, data and weights; 0 means all.
    const std::int64_t passes = flags.integer("forw");
    if (passes < 0 || passes > 7) {
        throw Error("-F must be from 0 to 7");
    }
    const bool is_int8 = type == DataType::Int8;
    require_expressible(!is_int8 || (passes <= 1 && !problem.is_transposed && flags.integer("bias") == 0),
                        "MIOpen has int8 only for a plain forward convolution");
    std::vector<Candidate> graphs;
    for (const int pass : {1, 2, 4}) {
        if ((passes != 0 && (passes & pass) == 0) || (is_int8 && pass != 1)) {
            continue;
        }
        CaseBuilder builder = builder_for(problem, flags);
        if (pass == 4) {
            const Uid first = builder.input("x", x);
            const Uid dw =
                builder.convolution(Weights, first, builder.input("dy", y), problem.window, problem.filter);
            graphs.push_back(ending_in(builder, dw, "dw", problem.filter));
            continue;
        }
        const bool towards_y = (pass == 1) != problem.is_transposed;
        const Shape& made = towards_y ? y : x;
        const Uid first = towards_y ? builder.input("x", x) : builder.input("dy", y);
        Uid result = builder.convolution(towards_y ? Forward : Data, first,
                                         builder.input("w", problem.filter), problem.window, made);
        if (pass == 1 && flags.integer("bias") != 0) {
            result = builder.pointwise(PointwiseMode::Add,
                                       {result, builder.input("bias", {type, per_channel(made.dims)})});
        }
        graphs.push_back(ending_in(builder, result, towards_y ? "y" : "dx", made));
    }
    return graphs;
}

std::vector<Candidate> driver_fusion(DriverWords words, DataType type) {
    enum Fusion { BiasAndActivation = 4, ActivationAlone = 5, BiasAlone = 6 };
    std::vector<DriverFlag> known(fusion_flags.begin(), fusion_flags.end());
    for (const DriverFlag& flag : convolution_flags) {
        if (std::ranges::count(fusion_flags, flag.name, &DriverFlag::name) == 0) {
            known.push_back(flag);
        }
    }
    const DriverFlags flags(words, known, fusion_bench_flags);
    const std::int64_t fusion = flags.integer("fusion_mode");
    require_expressible(fusion >= BiasAndActivation && fusion <= BiasAlone,
                        "the log does not say enough of a fused batchnorm");
    for (const char* name : {"mode", "pad_mode", "pad_val"}) {
        flags.require_default(name);
    }
    const ConvolutionProblem problem = convolution_problem(flags, type);
    CaseBuilder builder;
    const Uid x = builder.input("x", problem.in);
    Uid result = builder.convolution(op::Convolution::Direction::Forward, x,
                                     builder.input("w", problem.filter), problem.window, problem.out);
    if (fusion != ActivationAlone) {
        result = builder.pointwise(PointwiseMode::Add,
                                   {result, builder.input("bias", {type, per_channel(problem.out.dims)})});
    }
    if (fusion != BiasAlone) {
        result = activation(builder, result, flags);
    }
    return {ending_in(builder, result, "y", problem.out)};
}

}  // namespace claimgate::importing
