#include "import/onednn/lowering.hpp"

#include <algorithm>

#include "import/onednn/onednn.hpp"

namespace claimgate::importing {
namespace {

using native::Role;

bool reach_the_same_elements(const Dims& dims, const Dims& strides, const Dims& others) {
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
        if (dims[axis] > 1 && strides[axis] != others[axis]) {
            return false;
        }
    }
    return true;
}

}  // namespace

Dims masked(Dims dims, std::int64_t mask) {
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
        dims[axis] = (mask >> axis & 1) != 0 ? dims[axis] : 1;
    }
    return dims;
}

PrimitiveLowering::PrimitiveLowering(const PrimitiveLine& source, native::Primitive primitive)
    : line(source),
      problem{.primitive = primitive, .is_in_place = source.find_setting("inplace").has_value()},
      scales_(source.scales),
      zero_points_(source.zero_points) {
    const auto& words = native::propagations.words;
    if (const auto known = std::ranges::find(words, line.propagation); known != words.end()) {
        problem.propagation = static_cast<native::Propagation>(known - words.begin());
    }
    const bool has_integers = !std::ranges::all_of(line.descriptors, is_floating, &Descriptor::type);
    require_expressible(line.is_forward() || (!has_integers && scales_.empty() && zero_points_.empty()),
                        "it has integers or scales in a backward pass");
    require_expressible(line.is_forward() || line.post_ops.empty(), "it has post-ops in a backward pass");
    if (sums_products()) {
        problem.math_mode = line.math_mode;
        problem.math_mode_takes_integers = line.math_mode_takes_integers;
    } else if (has_integers) {
        builder.compute_in(DataType::Float);
    }
}

Shape PrimitiveLowering::shape_of(const Descriptor& descriptor, const Dims& dims) {
    const std::optional<Dims> strides = descriptor.strides_for(dims);
    return strides ? Shape{descriptor.type, dims, *strides} : replaced_layout(descriptor, dims);
}

Shape PrimitiveLowering::replaced_layout(const Descriptor& descriptor, const Dims& dims) {
    builder.remark("made_channels_last", std::string(descriptor.name), std::string(descriptor.tag));
    if (!descriptor.strides.empty() && !descriptor.is_any && !descriptor.strides_for(dims)) {
        drop_native_form("a blocked layout has gaps");
    }
    const bool is_image = dims.size() > 2 && problem.primitive != native::Primitive::Matmul &&
                          problem.primitive != native::Primitive::LayerNormalization;
    return {descriptor.type, dims, is_image ? channels_last_strides(dims) : packed_strides(dims)};
}

PrimitiveLowering::Argument PrimitiveLowering::argument(Role role, const Descriptor& descriptor,
                                                        const Dims& dims) {
    const Shape shape = shape_of(descriptor, dims);
    return {role, descriptor, shape, shape};
}

native::OnednnArgument PrimitiveLowering::native_argument(const Argument& argument, Uid uid) const {
    const auto& [role, descriptor, shape, seen] = argument;
    native::OnednnArgument made{role,      uid,
                                seen.dims, seen.strides.empty() ? packed_strides(seen.dims) : seen.strides,
                                "",        descriptor.is_u4};
    const std::optional<Dims> logged = descriptor.strides_for(seen.dims);
    if (descriptor.is_any && sums_products() && role != Role::Operand) {
        made.layout = "any";
    } else if (logged && reach_the_same_elements(made.dims, made.strides, *logged)) {
        made.strides = *logged;
    } else if (descriptor.tag != "any") {
        made.layout = descriptor.tag;
    }
    return made;
}

Uid PrimitiveLowering::read(const Argument& argument, const std::string& name) {
    const Uid uid = builder.input(name, argument.shape);
    problem.arguments.push_back(native_argument(argument, uid));
    if (argument.shape.type == DataType::Int32 && !sums_products()) {
        return builder.maybe_narrowed(uid, DataType::Float);  // It computes in float.
    }
    return argument.descriptor.is_u4 ? with_offset_of_u4(PointwiseMode::Add, uid) : uid;
}

Uid PrimitiveLowering::bind(Role role, Uid uid, const Dims& dims) {
    problem.arguments.push_back({role, uid, dims, packed_strides(dims)});
    return uid;
}

// Every sum of a chain adds what the destination held before.
Uid PrimitiveLowering::sum_post_op(const PostOp& post_op, Uid x, const Argument& destination) {
    const auto& arguments = post_op.arguments;
    const double scale = arguments.empty() ? 1 : log_number(arguments[0]);
    require_expressible(arguments.size() < 2 || log_number(arguments[1]) == 0, "its sum has a zero point");
    require_expressible(bit_width(destination.shape.type) > 4, "it adds to a result of 4 bits");
    require_expressible(!problem.is_in_place, "it adds to a result that takes its source's place");
    Argument before = destination;
    before.role = Role::Operand;
    before.shape.type = arguments.size() > 2 ? onednn_type(arguments[2]) : before.shape.type;
    if (before.shape.type != destination.shape.type) {
        drop_native_form("its sum has a type of its own");
    }
    if (!addend_) {
        addend_ = builder.input("addend", before.shape);
    }
    problem.post_ops.push_back({"sum", static_cast<float>(scale), 0, native_argument(before, *addend_)});
    const Uid term = scale == 1 ? *addend_ : eltwise(eltwise_step("eltwise_linear", scale, 0), *addend_);
    return builder.pointwise(PointwiseMode::Add, {x, term});
}

Uid PrimitiveLowering::post_op(const PostOp& post_op, Uid x, const Argument& destination) {
    const auto& [name, arguments] = post_op;
    const auto number = [&](std::size_t index, double fallback) {
        return index < post_op.arguments.size() ? log_number(post_op.arguments[index]) : fallback;
    };
    if (name.starts_with("eltwise_")) {
        x = eltwise(problem.post_ops.emplace_back(eltwise_step(name, number(0, 0), number(1, 0))), x);
        // oneDNN 2 could scale the result.
        return number(2, 1) == 1
                   ? x
                   : eltwise(problem.post_ops.emplace_back(eltwise_step("eltwise_linear", number(2, 1), 0)),
                             x);
    }
    if (name == "sum") {
        return sum_post_op(post_op, x, destination);
    }
    require_expressible(name.starts_with("binary_"), sformat("graphs cannot say its post-op {}", name));
    if (arguments.size() < 2) {
        throw Error(sformat("the post-op {} lacks its type and mask", name));
    }
    const Descriptor descriptor{.name = name,
                                .type = onednn_type(arguments[0]),
                                .tag = arguments.size() > 2 ? arguments[2] : "",
                                .strides = arguments.size() > 3 ? log_dims(arguments[3]) : Dims{}};
    require_expressible(bit_width(descriptor.type) > 4, "a post-op reads a tensor of 4 bits");
    const Dims dims = masked(destination.shape.dims, log_integer(arguments[1]));
    const Shape shape = descriptor.tag.empty() ? Shape{descriptor.type, dims} : shape_of(descriptor, dims);
    const Uid operand = builder.input("operand", shape);
    problem.post_ops.push_back(
        {std::string(name), 0, 0, native_argument({Role::Operand, descriptor, shape, shape}, operand)});
    if (descriptor.tag == "any") {
        problem.post_ops.back().operand->layout = "any";
    }
    return binary(name, x, operand);
}

Candidate PrimitiveLowering::finish(Uid result, const std::string& name, const Argument& destination) {
    result = with_output_scales(result);
    std::string label(line.kind);
    for (const PostOp& step : line.post_ops) {
        result = post_op(step, result, destination);
        label += sformat("_{}", step.name.substr(step.name.find('_') + 1));
    }
    result = quantised(result, destination.descriptor);
    builder[result].rounds_to_nearest =
        is_floating(builder[result].type) && !is_floating(destination.shape.type);
    builder.output(result, name, destination.shape);
    problem.arguments.push_back(native_argument(destination, result));

    json::Writer out;
    out.begin_object();
    if (why_not_native_.empty()) {
        native::write_onednn(out.key("onednn"), problem);
    } else {
        out.field("not_as_logged", why_not_native_);
    }
    builder.set_native(out.end_object().text());
    Candidate candidate = builder.candidate();
    candidate.label = label;
    if (!why_not_native_.empty()) {
        candidate.remark =
            sformat("{} is replayed by its meaning, not as logged, where {}", line.kind, why_not_native_);
    }
    return candidate;
}

}  // namespace claimgate::importing
