#include "graph/native_onednn.hpp"

#include "graph/native_binding.hpp"

namespace claimgate::native {
namespace {

constexpr std::size_t most_post_ops = 32;  // oneDNN's limit.

template <class Problem>
auto window_settings(Problem& problem) {
    return std::array{std::pair{"kernel", &problem.kernel}, std::pair{"strides", &problem.strides},
                      std::pair{"dilates", &problem.dilates}, std::pair{"padding_l", &problem.padding_l},
                      std::pair{"padding_r", &problem.padding_r}};
}

template <class Problem>
auto real_settings(Problem& problem) {
    return std::array{std::pair{"alpha", &problem.alpha}, std::pair{"beta", &problem.beta},
                      std::pair{"epsilon", &problem.epsilon}, std::pair{"p", &problem.p}};
}

float real_under(const json::Value& object, std::string_view key) {
    return object.given(key) != nullptr ? static_cast<float>(object[key].number()) : 0;
}

std::int64_t integer_under(const json::Value& object, std::string_view key) {
    return object.given(key) != nullptr ? object[key].integer() : 0;
}

OnednnArgument parse_argument(const json::Value& source, const OnednnProblem& problem, Bindings& bindings) {
    require_known_keys(
        source, {"name", "tensor_uid", "dims", "strides", "layout", "u4", "mask", "groups", "host_scalar"});
    const Role role = source["name"].word(roles);
    const Tensor& tensor = bindings.add(source["tensor_uid"], problem.writes(role));
    const Tensor view{.dims = parse_extents(source["dims"]), .strides = source["strides"].integers()};
    const auto is_out_of_range = [](std::int64_t stride) {
        return stride < 0 || stride > std::int64_t{1} << 48;
    };
    if (view.dims.size() != view.strides.size() || view.dims.empty() ||
        std::ranges::any_of(view.strides, is_out_of_range) ||
        view.element_count() != tensor.element_count() ||
        view.storage_elements() > tensor.storage_elements()) {
        source.fail(sformat("these dims and strides are not a view of {}", tensor.label()));
    }
    if (source.flag("u4") && tensor.type != DataType::Int4) {
        source["u4"].fail(sformat("{} is not of the type int4", tensor.label()));
    }
    return {role,
            tensor.uid,
            view.dims,
            view.strides,
            source.text("layout"),
            source.flag("u4"),
            integer_under(source, "mask"),
            source.given("groups") != nullptr ? parse_extents(source["groups"]) : Dims(),
            source.flag("host_scalar")};
}

OnednnPostOp parse_post_op(const json::Value& source, const OnednnProblem& problem, Bindings& bindings) {
    require_known_keys(source, {"name", "alpha", "beta", "operand"});
    OnednnPostOp post_op{std::string(source["name"].string()), real_under(source, "alpha"),
                         real_under(source, "beta")};
    if (!post_op.name.starts_with("eltwise_")) {
        post_op.operand = parse_argument(source["operand"], problem, bindings);
    }
    return post_op;
}

// oneDNN reads one entry of each setting for each spatial axis, however many there are.
void check_window(const json::Value& source, const OnednnProblem& problem) {
    const bool pools = problem.primitive == Primitive::Pooling;
    if (!pools && problem.primitive != Primitive::Convolution &&
        problem.primitive != Primitive::Deconvolution) {
        return;
    }
    for (const OnednnArgument& image : problem.arguments) {
        for (const auto& [key, setting] : window_settings(problem)) {
            const bool is_needed = setting != (pools ? &problem.dilates : &problem.kernel);
            if ((image.role == Role::Src || image.role == Role::DiffSrc) && is_needed &&
                setting->size() + 2 != image.dims.size()) {
                source[key].fail("there must be one for each spatial axis");
            }
        }
    }
}

void check_roles(const json::Value& source, const OnednnProblem& problem) {
    std::set<Role> given;
    for (const OnednnArgument& argument : problem.arguments) {
        if (!given.insert(argument.role).second || argument.role == Role::Operand) {
            source["arguments"].fail(sformat("there is one {} too many", roles[argument.role]));
        }
    }
    const bool is_forward = problem.propagation <= Propagation::ForwardTraining;
    const Role first =
        is_forward || problem.propagation == Propagation::BackwardWeights ? Role::Src : Role::DiffSrc;
    for (const Role role : {first, is_forward ? Role::Dst : Role::DiffDst}) {
        if (!given.contains(role)) {
            source["arguments"].fail(sformat("there is no {}", roles[role]));
        }
    }
}

template <class T>
void write_unless_default(json::Writer& out, std::string_view key, const T& value) {
    if (value != T{}) {
        out.field(key, value);
    }
}

void write_argument(json::Writer& out, const OnednnArgument& argument) {
    out.begin_object().field("name", roles[argument.role]).field("tensor_uid", argument.uid);
    out.field("dims", argument.dims).field("strides", argument.strides);
    write_unless_default(out, "layout", argument.layout);
    write_unless_default(out, "u4", argument.is_u4);
    write_unless_default(out, "mask", argument.mask);
    write_unless_default(out, "groups", argument.groups);
    write_unless_default(out, "host_scalar", argument.is_host_scalar);
    out.end_object();
}

}  // namespace

bool OnednnProblem::writes(Role role) const {
    using enum Role;
    if (role == Mean || role == Variance || role == InvVariance) {
        return propagation == Propagation::ForwardTraining && flags.find('G') == std::string::npos;
    }
    return role == Dst || role == DiffSrc || role == DiffWeights || role == DiffBias || role == DiffScale ||
           role == DiffShift;
}

OnednnProblem parse_onednn(const json::Value& source, const Graph& graph) {
    require_known_keys(source, {"primitive", "propagation", "algorithm", "arguments", "post_ops", "fpmath",
                                "kernel", "strides", "dilates", "padding_l", "padding_r", "flags", "alpha",
                                "beta", "epsilon", "p", "axis", "fpmath_on_integers", "in_place"});
    OnednnProblem problem{.primitive = source["primitive"].word(primitives),
                          .propagation = source["propagation"].word(propagations),
                          .algorithm = source.text("algorithm"),
                          .math_mode_takes_integers = source.flag("fpmath_on_integers"),
                          .is_in_place = source.flag("in_place"),
                          .flags = source.text("flags"),
                          .axis = integer_under(source, "axis")};
    if (const json::Value* mode = source.given("fpmath")) {
        problem.math_mode = mode->word(math_modes);
    }
    for (const auto& [key, setting] : window_settings(problem)) {
        *setting = source.given(key) != nullptr ? source[key].integers() : Dims();
    }
    for (const auto& [key, setting] : real_settings(problem)) {
        *setting = real_under(source, key);
    }
    Bindings bindings(graph);
    for (const json::Value& argument : source["arguments"].items()) {
        problem.arguments.push_back(parse_argument(argument, problem, bindings));
    }
    for (const json::Value& post_op : items_under(source, "post_ops")) {
        problem.post_ops.push_back(parse_post_op(post_op, problem, bindings));
    }
    if (problem.post_ops.size() > most_post_ops) {
        source["post_ops"].fail(sformat("the limit is {}", most_post_ops));
    }
    check_roles(source, problem);
    check_window(source, problem);
    bindings.require_every_output(source);
    return problem;
}

void write_onednn(json::Writer& out, const OnednnProblem& problem) {
    out.begin_object().field("primitive", primitives[problem.primitive]);
    out.field("propagation", propagations[problem.propagation]);
    write_unless_default(out, "algorithm", problem.algorithm);
    write_unless_default(out, "flags", problem.flags);
    write_unless_default(out, "axis", problem.axis);
    for (const auto& [key, setting] : window_settings(problem)) {
        write_unless_default(out, key, *setting);
    }
    for (const auto& [key, setting] : real_settings(problem)) {
        write_unless_default(out, key, *setting);
    }
    if (problem.math_mode != MathMode::Strict) {
        out.field("fpmath", math_modes[problem.math_mode]);
    }
    write_unless_default(out, "fpmath_on_integers", problem.math_mode_takes_integers);
    write_unless_default(out, "in_place", problem.is_in_place);
    out.key("arguments").begin_array();
    for (const OnednnArgument& argument : problem.arguments) {
        write_argument(out, argument);
    }
    out.end_array().key("post_ops").begin_array();
    for (const OnednnPostOp& post_op : problem.post_ops) {
        out.begin_object().field("name", post_op.name);
        write_unless_default(out, "alpha", post_op.alpha);
        write_unless_default(out, "beta", post_op.beta);
        if (post_op.operand) {
            write_argument(out.key("operand"), *post_op.operand);
        }
        out.end_object();
    }
    out.end_array().end_object();
}

}  // namespace claimgate::native
