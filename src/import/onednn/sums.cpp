#include "import/onednn/sums.hpp"

#include <algorithm>
#include <utility>

#include "base/checked.hpp"
#include "import/onednn/onednn.hpp"

namespace claimgate::importing {
namespace {

using native::Role;
using Argument = PrimitiveLowering::Argument;

// A line gives the padding before each axis only. What follows it is the same, if that fits.
Window logged_window(PrimitiveLowering& to, const Dims& slid_over, const Dims& positions) {
    const PrimitiveLine& line = to.line;
    const std::size_t axes = slid_over.size() - 2;
    Window window{line.spatial('k'), line.spatial('s'), line.spatial('d'), line.spatial('p'),
                  line.spatial('p')};
    if (window.dilation.empty()) {
        window.dilation.resize(axes);
    }
    for (const Dims* setting : {&window.size, &window.stride, &window.dilation, &window.pre_padding}) {
        if (axes == 0 || setting->size() != axes || positions.size() != slid_over.size()) {
            throw Error(sformat("\"{}\" does not describe a window", line.problem));
        }
    }
    to.problem.dilates = window.dilation;
    for (std::size_t axis = 0; axis < axes; ++axis) {
        ++window.dilation[axis];  // oneDNN counts the gaps.
        fit_padding(window, axis, slid_over[axis + 2], positions[axis + 2]);
    }
    to.problem.strides = window.stride;
    to.problem.padding_l = window.pre_padding;
    to.problem.padding_r = window.post_padding;
    return window;
}

// The roles of src, wei and dst in the line's direction.
std::array<Role, 3> roles_in(const PrimitiveLine& line) {
    if (line.is_forward()) {
        return {Role::Src, Role::Weights, Role::Dst};
    }
    return line.propagation == "backward_weights" ? std::array{Role::Src, Role::DiffWeights, Role::DiffDst}
                                                  : std::array{Role::DiffSrc, Role::Weights, Role::DiffDst};
}

// oneDNN's filter is [groups,] outputs, inputs, window. A graph's has its groups folded into the first
// axis, which for a deconvolution is that of the inputs.
Argument logged_filter(PrimitiveLowering& to, Role role, const Window& window, bool is_deconvolution) {
    const Descriptor& descriptor = to.line.get({"wei", "diff_wei"});
    const std::int64_t groups = to.line.size("g", 1);
    if (groups < 1 || to.line.size("oc") % groups != 0 || to.line.size("ic") % groups != 0) {
        throw Error(sformat("the channels of \"{}\" do not split into its groups", to.line.problem));
    }
    const auto in_other_order = [&](Dims list) {
        std::swap(list[0], list[is_deconvolution ? 1 : 0]);
        return list;
    };
    Dims logged = window.size;
    logged.insert(logged.begin(), {to.line.size("oc") / groups, to.line.size("ic") / groups});
    Dims dims = in_other_order(logged);
    const std::int64_t per_group = std::exchange(dims[0], dims[0] * groups);
    const std::string_view axes = descriptor.tag.substr(0, descriptor.tag.find_first_of("0123456789"));
    const bool has_group_axis = groups > 1 || (axes != "any" && axes.size() == dims.size() + 1);
    logged.insert(logged.begin(), has_group_axis ? 1 : 0, groups);

    std::optional<Dims> strides = descriptor.strides_for(logged);
    if (strides) {
        const std::int64_t group_stride = strides->front();
        strides = in_other_order(Dims(strides->begin() + (has_group_axis ? 1 : 0), strides->end()));
        if (groups > 1 && per_group == 1) {
            strides->front() = group_stride;
        } else if (groups > 1 && group_stride != checked_multiply(per_group, strides->front())) {
            strides.reset();
        }
    }
    const Shape shape =
        strides ? Shape{descriptor.type, dims, *strides} : to.replaced_layout(descriptor, dims);
    Dims seen = in_other_order(shape.strides);
    seen.insert(seen.begin(), has_group_axis ? 1 : 0, checked_multiply(per_group, shape.strides[0]));
    return {role, descriptor, shape, Shape{shape.type, logged, seen}};
}

// The primitive sees it with the dims `seen`.
Uid with_logged_bias(PrimitiveLowering& to, Uid result, const Dims& dims, const Dims& seen) {
    const Descriptor* bias = to.line.find({"bia"});
    if (bias == nullptr) {
        return result;
    }
    const Uid addend = to.bind(Role::Bias, to.builder.input("bias", {bias->type, dims}), seen);
    return to.builder.pointwise(PointwiseMode::Add, {result, addend});
}

void add_bias_gradient(PrimitiveLowering& to, Uid dy) {
    if (const Descriptor* bias = to.line.find({"bia", "diff_bia"})) {
        const Dims dims = per_channel(to.builder[dy].dims);
        const Uid sum = to.builder.reduction(op::Reduction::Mode::Add, dy, dims);
        to.builder.output(sum, "dbias", {bias->type, dims});
        to.bind(Role::DiffBias, sum, {dims[1]});
    }
}

// An inner product sums over all axes but the first, so they can be folded into one.
Argument folded(PrimitiveLowering& to, Role role, const Descriptor& descriptor, const Dims& dims) {
    if (dims.size() == 2) {
        return to.argument(role, descriptor, dims);
    }
    const Dims matrix{dims[0], product(std::span(dims).subspan(1))};
    Argument made{role, descriptor, Shape{descriptor.type, matrix}, Shape{descriptor.type, dims}};
    if (!descriptor.strides_for(dims)) {
        made.shape = to.replaced_layout(descriptor, matrix);
    } else if (descriptor.tag.ends_with('a')) {
        made.shape.strides = {1, matrix[0]};
        made.seen.strides = packed_strides(dims);
        for (std::int64_t& stride : made.seen.strides) {
            stride = checked_multiply(stride, matrix[0]);
        }
        made.seen.strides[0] = 1;
    }
    return made;
}

Argument turned(Argument argument) {
    argument.shape = transposed(argument.shape);
    return argument;
}

std::vector<Dims> logged_operands(const PrimitiveLine& line) {
    if (!line.problem.starts_with('m') && !line.problem.starts_with('b')) {
        return line.shapes(2);
    }
    // oneDNN's early releases wrote "b2m3n4k5".
    std::vector<Dims> operands{{line.size("m"), line.size("k")}, {line.size("k"), line.size("n")}};
    for (Dims& dims : operands) {
        dims.insert(dims.begin(), line.problem.starts_with('b') ? 1 : 0, line.size("b", 1));
    }
    return operands;
}

}  // namespace

Dims image_of(const PrimitiveLine& line, std::string_view channels, char prefix) {
    Dims dims = line.spatial(prefix);
    dims.insert(dims.begin(), {line.size("mb"), line.size(channels)});
    return dims;
}

// A deconvolution is a convolution's gradient: its source and destination trade places.
Candidate logged_convolution(PrimitiveLowering& to) {
    using enum op::Convolution::Direction;
    const PrimitiveLine& line = to.line;
    const bool is_deconvolution = line.kind == "deconvolution";
    require_expressible(line.find({"src_fused"}) == nullptr, "graphs cannot say its post-op dw");
    require_expressible(line.auxiliary.find("winograd") == std::string_view::npos,
                        "Winograd's algorithm has errors that no bound here covers");
    const auto [source_role, filter_role, destination_role] = roles_in(line);
    const Argument source =
        to.argument(source_role, line.get({"src", "diff_src"}), image_of(line, "ic", 'i'));
    const Argument destination =
        to.argument(destination_role, line.get({"dst", "diff_dst"}), image_of(line, "oc", 'o'));
    const Argument& x = is_deconvolution ? destination : source;
    const Argument& y = is_deconvolution ? source : destination;
    const Window window = logged_window(to, x.shape.dims, y.shape.dims);
    const Argument w = logged_filter(to, filter_role, window, is_deconvolution);
    CaseBuilder& builder = to.builder;

    if (line.propagation == "backward_weights") {
        const Uid image = to.read_factor(x, "x");
        const Uid dw = builder.convolution(Weights, image, to.read_factor(y, "dy"), window, w.shape);
        add_bias_gradient(to, builder.named(is_deconvolution ? "x" : "dy"));
        return to.finish(dw, "dw", w);
    }
    const bool towards_y = line.is_forward() != is_deconvolution;
    const Argument& made = towards_y ? y : x;
    const Dims& dims = made.shape.dims;
    const Uid first = towards_y ? to.read_factor(x, "x") : to.read_factor(y, "dy");
    Uid result =
        builder.convolution(towards_y ? Forward : Data, first, to.read_factor(w, "w"), window, made.shape);
    if (line.is_forward()) {
        const std::int64_t groups_and_outputs = w.seen.dims.size() > dims.size() ? 0b11 : 0b1;
        result =
            with_logged_bias(to, to.scaled_sum(result, 1, groups_and_outputs), per_channel(dims), {dims[1]});
    }
    return to.finish(result, towards_y ? "y" : "dx", made);
}

Candidate logged_inner_product(PrimitiveLowering& to) {
    const PrimitiveLine& line = to.line;
    const auto [source_role, weights_role, destination_role] = roles_in(line);
    Dims dims = image_of(line, "ic", 'i');
    const Dims result{dims[0], line.size("oc")};
    const Argument x = folded(to, source_role, line.get({"src", "diff_src"}), dims);
    dims[0] = result[1];
    const Argument w = folded(to, weights_role, line.get({"wei", "diff_wei"}), dims);
    const Argument y = to.argument(destination_role, line.get({"dst", "diff_dst"}), result);
    const auto multiply = [&](const Argument& a, const Argument& b, const Argument& c) {
        const Uid first = to.read_factor(a, "a");
        return to.builder.matmul(first, to.read_factor(b, "b"), c.shape);
    };
    if (line.is_forward()) {
        const Uid sum = to.scaled_sum(multiply(x, turned(w), y), 1, 0b1);
        return to.finish(with_logged_bias(to, sum, per_channel(result), {result[1]}), "c", y);
    }
    if (line.propagation == "backward_data") {
        return to.finish(multiply(y, w, x), "c", x);
    }
    const Uid dw = multiply(turned(x), y, turned(w));
    add_bias_gradient(to, to.builder.named("b"));
    return to.finish(dw, "c", turned(w));
}

Candidate logged_matmul(PrimitiveLowering& to) {
    const PrimitiveLine& line = to.line;
    const std::vector<Dims> operands = logged_operands(line);
    if (operands[0].size() < 2 || operands[0].size() != operands[1].size()) {
        throw Error(sformat("\"{}\" does not describe a product of matrices", line.problem));
    }
    Dims dims = operands[0];
    std::transform(dims.begin(), dims.end() - 2, operands[1].begin(), dims.begin(), std::ranges::max);
    dims.back() = operands[1].back();
    const Uid a = to.read_factor(to.argument(Role::Src, line.get({"src"}), operands[0]), "a");
    const Uid b = to.read_factor(to.argument(Role::Weights, line.get({"wei"}), operands[1]), "b");
    const Argument c = to.argument(Role::Dst, line.get({"dst"}), dims);
    const Descriptor* bias = line.find({"bia"});
    require_expressible(bias == nullptr || bias->mask, "the log does not give the shape of its bias");
    const Dims bias_dims = masked(dims, bias != nullptr ? *bias->mask : 0);
    const std::size_t columns = dims.size() - 1;
    const Uid sum = to.scaled_sum(to.builder.matmul(a, b, c.shape), columns, std::int64_t{1} << columns);
    return to.finish(with_logged_bias(to, sum, bias_dims, bias_dims), "c", c);
}

Candidate logged_pooling(PrimitiveLowering& to) {
    using enum op::Resample::Mode;
    static const std::map<std::string_view, op::Resample::Mode> modes{
        {"pooling_max", MaxPool},
        {"pooling_avg_exclude_padding", AvgExcludePadding},
        {"pooling_avg_include_padding", AvgIncludePadding}};
    const PrimitiveLine& line = to.line;
    const auto mode = modes.find(line.setting("alg"));
    require_expressible(mode != modes.end(), no_equivalent);
    const std::array<Role, 3> roles = roles_in(line);
    const Argument x =
        to.argument(roles.front(), line.get({"src", "data", "diff_src"}), image_of(line, "ic", 'i'));
    const Argument y =
        to.argument(roles.back(), line.get({"dst", "data", "diff_dst"}), image_of(line, "ic", 'o'));
    const Window window = logged_window(to, x.shape.dims, y.shape.dims);
    to.problem.algorithm = mode->first;
    to.problem.kernel = window.size;
    to.problem.dilates.clear();
    if (line.is_forward()) {
        return to.finish(to.builder.pooling(mode->second, to.read(x, "x"), window, y.shape), "y", y);
    }
    if (mode->second == MaxPool) {
        to.drop_native_form("it reads the private workspace of its forward pass");
    }
    return to.finish(to.builder.pooling_backward(mode->second, to.read(y, "dy"), window, x.shape), "dx", x);
}

}  // namespace claimgate::importing
