#include "import/onnx/lowering.hpp"

#include <algorithm>
#include <cmath>

#include "tensor/number_format.hpp"

namespace claimgate::importing {
namespace {

constexpr const char* unknown_shapes = "its shapes are not known until it runs";

const OnnxRule& rule_for(const std::string& op) {
    for (const OnnxRules* rules : {&elementwise_rules(), &layer_rules(), &norm_rules(), &attention_rules(),
                                   &quantised_rules(), &mover_rules()}) {
        if (const auto rule = rules->find(op); rule != rules->end()) {
            return rule->second;
        }
    }
    throw Inexpressible(only_moves(op) ? only_moves_data : no_equivalent);
}

const OnnxValue& usable(const ShapedModel& model, const std::string& name) {
    const OnnxValue& value = model[name];
    require_expressible(value.dims.has_value(), unknown_shapes);
    return value;
}

DataType type_in_graphs(const OnnxValue& value) {
    require_expressible(value.type() != DataType::Unset,
                        sformat("graphs have no {} tensors", onnx::types[value.element]));
    return value.type();
}

bool can_leave_its_domain(const OnnxNode& node) {
    return std::ranges::count(std::array{"Div", "Log", "Pow", "Sqrt"}, node.op) > 0;
}

bool has_any(const OnnxValue& value, bool (*is_wanted)(double)) {
    return std::ranges::any_of(value.numbers().value_or(std::vector<double>()), is_wanted);
}

}  // namespace

void OnnxLowering::add(const OnnxNode& next) {
    node_ = &next;
    const OnnxRule& rule = rule_for(next.op);
    for (const auto& [name, attribute] : next.attributes) {
        require_expressible(rule.attributes.contains(name) || name == "consumed_inputs",
                            sformat("graphs cannot say its attribute {}", name));
    }
    require_expressible(rule.takes_integers || is_floating(type_in_graphs(input(0))),
                        "on integers ONNX wraps and truncates, where graphs saturate and round");
    rule.lower(*this);
    for (const std::string& output : next.outputs) {
        require_expressible(output.empty() || made_.contains(output),
                            "graphs cannot give one of its further outputs");
    }
}

const OnnxValue& OnnxLowering::input(std::size_t index) const {
    if (!node_->has_input(index)) {
        throw Error(sformat("it lacks its input {}", index));
    }
    return usable(model, node_->inputs[index]);
}

const Dims& OnnxLowering::result_dims() const {
    if (node_->outputs.empty()) {
        throw Error("it has no output");
    }
    return *usable(model, node_->outputs.front()).dims;
}

std::size_t OnnxLowering::axis(std::int64_t signed_axis) const {
    const std::int64_t rank = std::ssize(dims(0));
    if (signed_axis < -rank || signed_axis >= rank) {
        throw Error(sformat("{} has no axis {}", describe(dims(0)), signed_axis));
    }
    return static_cast<std::size_t>(signed_axis < 0 ? signed_axis + rank : signed_axis);
}

std::vector<double> OnnxLowering::setting(std::size_t index, std::string_view what) const {
    const auto numbers = input(index).numbers();
    require_expressible(numbers.has_value(), sformat("only a run gives its {}", what));
    return *numbers;
}

Uid OnnxLowering::read_broadcast(std::size_t index, const std::string& name) {
    const auto made = made_.find(node_->has_input(index) ? node_->inputs[index] : "");
    const Dims wanted = with_rank(dims(index), result_dims().size());
    if (made != made_.end() && with_rank(builder[made->second].dims, wanted.size()) == wanted) {
        return made->second;
    }
    return read_as(index, name, {.dims = wanted});
}

Uid OnnxLowering::read_as(std::size_t index, const std::string& name, Shape view) {
    const OnnxValue& value = input(index);
    const std::string& key = node_->inputs[index];
    view.type = type_in_graphs(value);
    view.dims = with_rank(view.dims, 1);
    view.strides = view.strides.empty() ? packed_strides(view.dims) : view.strides;
    if (product(view.dims) != product(*value.dims)) {
        throw Error(sformat("its input {} is {}, not {}", index, describe(*value.dims), describe(view.dims)));
    }
    if (const auto deferred = deferred_.find(key); deferred != deferred_.end()) {
        const OnnxNode* reader = std::exchange(node_, deferred->second);
        const Uid real = dequantize_linear(*this, view);
        builder[real].type = view.type;
        node_ = reader;
        return real;
    }
    return bind(index, name, view);
}

Uid OnnxLowering::read_nibbles(std::size_t index, const std::string& name, Shape view) {
    require_expressible(!with_golden_data_, "golden data has a byte for each int4");
    view.type = DataType::Int4;
    view.strides = view.strides.empty() ? packed_strides(view.dims) : view.strides;
    return bind(index, name, view);
}

Uid OnnxLowering::bind(std::size_t index, const std::string& name, const Shape& view) {
    const OnnxValue& value = input(index);
    const std::string& key = node_->inputs[index];
    for (const auto* known : {&made_, &inputs_.tensors}) {
        if (const auto found = known->find(key); found != known->end()) {
            const Tensor& tensor = builder[found->second];
            require_expressible(tensor.dims == view.dims && tensor.strides == view.strides,
                                "graphs cannot see one tensor in two shapes");
            return found->second;
        }
    }
    const Uid uid = inputs_.tensors[key] = builder.input(name, view);
    if (with_golden_data_) {
        has_non_finite_input_ =
            has_non_finite_input_ || has_any(value, [](double x) { return !std::isfinite(x); });
        builder.attach_golden(uid, value.bytes.value_or(""));
    } else if (value.stand_in.is_one_zero_point) {
        builder.fill_with(uid, {*zero_point(index)});
    } else if (const auto& range = value.stand_in.range; range && !value.bytes) {
        builder.draw_from(uid, range->first, range->second);
    }
    return uid;
}

std::optional<double> OnnxLowering::zero_point(std::size_t index) {
    const OnnxValue& value = input(index);
    const std::vector<double> numbers = value.numbers().value_or(std::vector<double>());
    if (value.is_constant && !numbers.empty()) {
        return std::ranges::count(numbers, numbers.front()) == std::ssize(numbers)
                   ? std::optional(numbers.front())
                   : std::nullopt;
    }
    if (!value.stand_in.is_one_zero_point) {
        return std::nullopt;
    }
    // Bytes that are still known here are 4-bit zeros, and a graph lowers unsigned ones by 8.
    const double zero = value.element == onnx::Type::UInt4 ? -8 : 0;
    return zero_points_
        .try_emplace(node_->inputs[index],
                     value.bytes ? zero : stand_in_zero_point(value.type(), zero_points_.size()))
        .first->second;
}

void OnnxLowering::fix(std::size_t index, double value) {
    const OnnxValue& own = input(index);
    const std::vector<double> values(product(*own.dims), value);
    require_expressible(own.numbers().value_or(values) == values,
                        "its sequences are not all of their full length");
    std::string& bytes = inputs_.fixed_inputs[node_->inputs[index]];
    bytes.resize(values.size() * element_size(type_in_graphs(own)));
    encode(own.type(), values, std::as_writable_bytes(std::span(bytes)).data(), 1);
}

void OnnxLowering::give(Uid uid, std::size_t index, const Dims& strides) {
    if (!gives(index)) {
        return;
    }
    const OnnxValue& value = usable(model, node_->outputs[index]);
    if (builder[uid].element_count() != product(*value.dims)) {
        throw Error(sformat("its result is {}, not {}", describe(builder[uid].dims), describe(*value.dims)));
    }
    require_expressible(builder[uid].is_virtual || builder.is_written(uid), "an output is one of its inputs");
    builder[uid].type = type_in_graphs(value);
    builder[uid].strides = strides.empty() ? packed_strides(builder[uid].dims) : strides;
    made_[node_->outputs[index]] = uid;
}

const OnnxValue& OnnxLowering::expected(const std::string& output) const {
    require_expressible(model.expected.contains(output), "the test has no data for an output");
    const OnnxValue& stored = model.expected.at(output);
    require_expressible(!has_any(stored, [](double x) { return std::isnan(x); }) || has_non_finite_input_ ||
                            can_leave_its_domain(*node_),
                        "its test data holds a NaN that its inputs do not account for");
    return stored;
}

OnnxMeaning OnnxLowering::meaning_of(const OnnxNode& only) {
    add(only);
    std::map<std::string, Uid> tensors = inputs_.tensors;
    for (const auto& [name, uid] : made_) {
        builder.output(uid, "y", {builder[uid].type, builder[uid].dims, builder[uid].strides});
        tensors[name] = uid;
    }
    return {builder.finish(), std::move(tensors), builder.listed_fills()};
}

Candidate OnnxLowering::finish(const OnnxExcerpt& excerpt) {
    tie_scales(builder, model, inputs_);
    OnnxBinding binding = inputs_;
    // The native form computes some for itself, so they must keep those values.
    const std::vector<std::string> reads = values_read_by(excerpt.nodes);
    for (const auto& [name, uid] : inputs_.tensors) {
        if (std::ranges::find(reads, name) == reads.end()) {
            const auto numbers = model[name].numbers();
            require_expressible(numbers && builder[uid].strides == packed_strides(builder[uid].dims),
                                "it reads a constant that was not worked out");
            builder.fill_with(uid, *numbers);
        }
    }
    for (const std::string& name : excerpt.outputs) {
        require_expressible(made_.contains(name), "an output is constant");
        const Uid uid = binding.tensors[name] = made_.at(name);
        builder.output(uid, "y", {builder[uid].type, builder[uid].dims, builder[uid].strides});
        if (with_golden_data_) {
            builder.attach_golden(uid, expected(name).bytes.value_or(""));
        }
    }
    add_native_form(builder, model, excerpt, binding);
    return builder.candidate();
}

}  // namespace claimgate::importing
