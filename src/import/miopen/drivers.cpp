// What MIOpenDriver's batchnorm and pooling commands are as graphs, and which command is which.
#include "import/miopen/drivers.hpp"

#include <algorithm>
#include <array>

#include "base/checked.hpp"
#include "import/miopen/miopen.hpp"

namespace claimgate::importing {
namespace {

// clang-format off
constexpr auto batchnorm_flags = std::to_array<DriverFlag>({
    {"batchsize", 'n', "32"}, {"in_channels", 'c', "3"},
    {"in_d", 'D', "0"}, {"in_h", 'H', "32"}, {"in_w", 'W', "32"}, {"layout", 'L', ""},
    {"forw", 'F', "0"}, {"back", 'b', "0"}, {"mode", 'm', "0"}, {"save", 's', "0"}, {"run", 'r', "0"},
    {"inverse_variance", 'I', "0"}, {"alpha", 'A', "1"}, {"beta", 'B', "0"}});

// Unlike the convolution's, -v is the stride down and -u the stride across.
constexpr auto pooling_flags = std::to_array<DriverFlag>({
    {"win_d", 'Z', "3"}, {"win_h", 'y', "3"}, {"win_w", 'x', "3"},
    {"pool_stride_d", 's', "1"}, {"pool_stride_h", 'v', "1"}, {"pool_stride_w", 'u', "1"},
    {"pad_d", 'o', "0"}, {"pad_h", 'p', "0"}, {"pad_w", 'q', "0"},
    {"mode", 'm', "max"}, {"forw", 'F', "0"}, {"pad_mode", 'z', "default"}, {"pad_val", 'r', "0"}});
constexpr auto pooling_tensor_flags = std::to_array<DriverFlag>({
    {"input", 'W', "100x3x32x32"}, {"dinput", 'D', ""}, {"output", 'O', ""}, {"doutput", 'H', ""}});
// What releases up to 2022 logged instead.
constexpr auto pooling_extent_flags = std::to_array<DriverFlag>({
    {"spatial_dim", 'd', "2"}, {"batchsize", 'n', "100"}, {"in_channels", 'c', "3"},
    {"in_d", 'D', "32"}, {"in_h", 'H', "32"}, {"in_w", 'W', "32"}});

// The last five are those of pooling, whose index tensor is always int32 in a graph.
constexpr auto other_bench_flags = std::to_array<DriverFlag>({
    {"iter", 'i'}, {"verify", 'V'}, {"time", 't'}, {"wall", 'w'}, {"printconv", 'P'}, {"print", 'P'},
    {"index_position", 'M'}, {"index_type", 'I'}, {"in_data", 'j'}, {"out_data", 'k'}, {"dump_root", 'l'}});
// clang-format on

std::vector<Candidate> batchnorm(DriverWords words, DataType type) {
    const DriverFlags flags(words, batchnorm_flags, other_bench_flags);
    flags.require_default("alpha");
    flags.require_default("beta");
    require_expressible(flags.integer("mode") == 1, "graphs have no per-activation batchnorm");
    const Dims dims = image(flags.integer("batchsize"), flags.integer("in_channels"),
                            flags.spatial("in", flags.integer("in_d") > 0 ? 3 : 2));
    const Shape data = laid_out_as(flags.text("layout"), type, dims);
    const Shape channels{DataType::Float, per_channel(dims)};
    const CaseBuilder::Statistics statistics{flags.integer("save") != 0, flags.integer("run") != 0};
    const std::int64_t forward = flags.integer("forw");
    if (forward < 0 || forward > 2) {
        throw Error("--forw must be 0, 1 or 2");
    }

    CaseBuilder builder;
    const Uid x = builder.input("x", data);
    const Uid scale = builder.input("scale", channels);
    if (forward == 0 && flags.integer("back") != 0) {
        // Releases differ on which of -s and -r they log for saved statistics, and backward has no others.
        const bool saved = statistics.saved || statistics.running;
        return {ending_in(builder, builder.batchnorm_backward(builder.input("dy", data), x, scale, saved),
                          "dx", data)};
    }
    const Uid bias = builder.input("bias", channels);
    if (forward == 2 && flags.integer("inverse_variance") != 0) {
        const Uid mean = builder.input("mean", channels);
        const Uid inverse = builder.input("inv_variance", channels);
        const Uid y =
            builder.add(op::BatchnormInference{x, mean, inverse, scale, bias, {}, builder.result()}).y;
        return {ending_in(builder, y, "y", data)};
    }
    const double epsilon = assumed_epsilon(builder);
    if (forward == 2) {
        const Uid mean = builder.input("mean", channels);
        const Uid variance = builder.input("variance", channels);
        return {ending_in(builder, builder.batchnorm_inference(x, mean, variance, scale, bias, epsilon), "y",
                          data)};
    }
    // Releases that log -I have these two the driver's way round. Some earlier ones swap them.
    if (statistics.running != statistics.saved && !flags.is_given("inverse_variance")) {
        builder.remark("assumed", "statistics", "-r means running and -s saved, though older logs swap them");
    }
    if (statistics.running) {
        builder.remark("assumed", "momentum", "0.1, since the log does not give it");
    }
    return {ending_in(builder, builder.batchnorm_training(x, scale, bias, epsilon, statistics), "y", data)};
}

// "2x3x8x8", then a comma and either a layout or strides.
Shape tensor_argument(std::string_view text, DataType type) {
    const std::vector<std::string_view> parts = split(text, ',');
    const Dims dims = log_dims(parts.at(0));
    const std::string_view layout = parts.size() > 1 ? parts[1] : "";
    const bool gives_strides = layout.find('x') != std::string_view::npos;
    if ((dims.size() != 4 && dims.size() != 5) || parts.size() > 2 ||
        (gives_strides && log_dims(layout).size() != dims.size())) {
        throw Error(sformat("\"{}\" is not a tensor of 4 or 5 axes", text));
    }
    return gives_strides ? Shape{type, dims, log_dims(layout)} : laid_out_as(layout, type, dims);
}

Shape pooled_tensor(const DriverFlags& flags, DataType type, bool by_extents) {
    if (by_extents) {
        const Dims spatial = flags.spatial("in", flags.integer("spatial_dim") == 3 ? 3 : 2);
        return laid_out_as("", type,
                           image(flags.integer("batchsize"), flags.integer("in_channels"), spatial));
    }
    for (const char* name : {"dinput", "output", "doutput"}) {
        flags.require_default(name);
    }
    return tensor_argument(flags.text("input"), type);
}

std::vector<Candidate> pooling(DriverWords words, DataType type) {
    using enum op::Resample::Mode;
    const bool by_extents = std::ranges::any_of(
        words, [](std::string_view word) { return word == "-n" || word == "--batchsize"; });
    std::vector<DriverFlag> known(pooling_flags.begin(), pooling_flags.end());
    std::ranges::copy(by_extents ? std::span<const DriverFlag>(pooling_extent_flags) : pooling_tensor_flags,
                      std::back_inserter(known));
    const DriverFlags flags(words, known, other_bench_flags);
    flags.require_default("pad_mode");
    flags.require_default("pad_val");
    const std::string_view kind = flags.text("mode");
    if (kind != "avg" && kind != "avg_in") {
        flags.require_default("mode");
    }
    const op::Resample::Mode mode =
        kind == "max" ? MaxPool : (kind == "avg" ? AvgExcludePadding : AvgIncludePadding);
    const Shape x = pooled_tensor(flags, type, by_extents);
    const std::size_t axes = x.dims.size() - 2;
    const Window window{flags.spatial("win", axes), flags.spatial("pool_stride", axes), Dims(axes, 1),
                        flags.spatial("pad", axes), flags.spatial("pad", axes)};
    Shape y{type, x.dims};
    for (std::size_t axis = 0; axis < axes; ++axis) {
        y.dims[axis + 2] = window.positions(axis, x.dims[axis + 2]);
    }
    if (x.strides != packed_strides(x.dims) && x.strides[1] == 1) {
        y.strides = channels_last_strides(y.dims);
    }

    std::vector<Candidate> graphs;
    if (flags.integer("forw") != 2) {
        CaseBuilder forward;
        graphs.push_back(ending_in(forward, forward.pooling(mode, forward.input("x", x), window, y), "y", y));
    }
    if (flags.integer("forw") != 1) {
        CaseBuilder backward;
        graphs.push_back(ending_in(
            backward, backward.pooling_backward(mode, backward.input("dy", y), window, x), "dx", x));
    }
    return graphs;
}

}  // namespace

Dims image(std::int64_t first, std::int64_t channels, Dims spatial) {
    spatial.insert(spatial.begin(), {first, channels});
    return spatial;
}

Shape laid_out_as(std::string_view layout, DataType type, const Dims& dims) {
    const std::string_view axes = dims.size() == 4 ? "NCHW" : "NCDHW";
    layout = layout.empty() ? axes : layout;
    require_expressible(std::ranges::is_permutation(layout, axes),
                        sformat("strides cannot express its layout {}", layout));
    return {type, dims, strides_in_order(dims, axes, layout)};
}

Candidate ending_in(CaseBuilder& builder, Uid result, const std::string& name, const Shape& shape) {
    builder.output(result, name, shape);
    return builder.candidate();
}

std::vector<Candidate> miopen_graphs(std::string_view record) {
    using enum DataType;
    struct Driver {
        std::vector<Candidate> (*graphs)(DriverWords, DataType);
        DataType type;
    };
    static const std::map<std::string_view, Driver> drivers{{"conv", {driver_convolution, Float}},
                                                            {"convfp16", {driver_convolution, Half}},
                                                            {"convbfp16", {driver_convolution, BFloat16}},
                                                            {"convint8", {driver_convolution, Int8}},
                                                            {"CBAInfer", {driver_fusion, Float}},
                                                            {"CBAInferfp16", {driver_fusion, Half}},
                                                            {"CBAInferbfp16", {driver_fusion, BFloat16}},
                                                            {"bnorm", {batchnorm, Float}},
                                                            {"bnormfp16", {batchnorm, Half}},
                                                            {"bnormbfp16", {batchnorm, BFloat16}},
                                                            {"pool", {pooling, Float}},
                                                            {"poolfp16", {pooling, Half}},
                                                            {"poolbfp16", {pooling, BFloat16}}};
    const std::vector<std::string_view> words = words_of(record);
    const std::string_view name = words.at(0);
    require_expressible(!name.ends_with("fp16fp32"), "releases of MIOpen disagree on its types");
    const auto driver = drivers.find(name);
    require_expressible(
        driver != drivers.end(),
        "only conv, CBAInfer, bnorm and pool in float, fp16 and bfp16, and convint8, are imported");
    return driver->second.graphs(std::span(words).subspan(1), driver->second.type);
}

}  // namespace claimgate::importing
