#include "import/onnx/native.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "graph/native.hpp"
#include "import/onnx/lowering.hpp"
#include "import/onnx/valid_inputs.hpp"

namespace claimgate::importing {
namespace {

class Renamer {
public:
    std::string operator()(const std::string& name) {
        return name.empty() ? name : names_.try_emplace(name, sformat("v{}", names_.size())).first->second;
    }

    void rename(onnx::Node& node) {
        domains.insert(node.domain);
        std::ranges::transform(node.inputs, node.inputs.begin(), std::ref(*this));
        for (onnx::Attribute& attribute : node.attributes) {
            if (auto* body = std::get_if<onnx::Graph>(&attribute.value)) {
                rename(*body);
            }
            const auto* encoded = std::get_if<onnx::EncodedAttribute>(&attribute.value);
            require_expressible(
                encoded == nullptr || !encoded->bytes.empty(),
                "an attribute holds data that may be learned, and that nothing can stand in for");
        }
        std::ranges::transform(node.outputs, node.outputs.begin(), std::ref(*this));
    }

    void rename(onnx::Graph& graph) {
        const auto rename_all = [&](std::vector<onnx::Tensor>& tensors) {
            for (onnx::Tensor& tensor : tensors) {
                tensor.name = (*this)(tensor.name);
            }
        };
        rename_all(graph.inputs);
        rename_all(graph.constants);
        for (onnx::Node& node : graph.nodes) {
            rename(node);
        }
        rename_all(graph.outputs);
    }

    std::set<std::string> domains{""};

private:
    std::map<std::string, std::string> names_;
};

const OnnxValue& holdable(const ShapedModel& model, const std::string& name) {
    const OnnxValue& value = model[name];
    require_expressible(value.element != onnx::Type::String, "graphs have no string tensors");
    require_expressible(onnx::bits_of(value.element) > 0, "an input is no tensor, or its type is not known");
    require_expressible(value.dims.has_value(), "the shapes of its inputs are not known until it runs");
    return value;
}

// Raw bytes stand for a type that graphs lack.
Shape shape_holding(const OnnxValue& value) {
    return value.type() != DataType::Unset && value.dims->size() <= max_rank
               ? Shape{value.type(), *value.dims}
               : Shape{DataType::UInt8, {onnx::bytes_of(value.element, *value.dims)}};
}

// Equal excerpts get equal names for their symbolic axes too.
std::vector<std::string> renamed_axes(const OnnxValue& value, Renamer& renamer) {
    std::vector<std::string> names;
    if (!value.is_constant && value.axis_names.size() == value.dims->size()) {
        std::ranges::transform(value.axis_names, std::back_inserter(names), std::ref(renamer));
    }
    return names;
}

// Whether the form spells it out. A test case's weights are golden data instead.
bool is_setting(const OnnxValue& value) {
    constexpr std::int64_t most_numbers = 16;
    const bool is_weight_type = value.type() != DataType::Int32 && value.type() != DataType::Int64 &&
                                value.type() != DataType::Boolean;
    return value.is_constant && value.bytes && (!is_weight_type || product(*value.dims) <= most_numbers);
}

// A sweep would take "${" for a placeholder.
std::string as_label(std::string name) {
    std::ranges::replace(name, '$', '_');
    return name;
}

// Empty if the reference of src/programs can evaluate every node.
std::string why_no_reference(const ShapedModel& model, const OnnxExcerpt& excerpt) {
    const auto is_real = [&](const std::string& name) { return is_floating(model[name].type()); };
    std::vector<std::string> rounded = excerpt.outputs;
    for (const onnx::Node* node : excerpt.nodes) {
        if (node->op == "QuantizeLinear") {
            rounded.insert(rounded.end(), node->outputs.begin(), node->outputs.end());
        }
    }
    for (const std::string& name : rounded) {
        // The reference has only its bytes, which allows for no rounding.
        if (model[name].type() == DataType::Unset && onnx::bits_of(model[name].element) > 0 &&
            std::ranges::any_of(values_read_by(excerpt.nodes), is_real)) {
            return sformat("reals that are rounded to {} cannot be compared",
                           onnx::types[model[name].element]);
        }
    }
    std::set<std::string> used(excerpt.outputs.begin(), excerpt.outputs.end());
    for (const onnx::Node* node : std::views::reverse(excerpt.nodes)) {
        OnnxNode used_part = OnnxNode::of(*node);
        std::ranges::replace_if(
            used_part.outputs, [&](const std::string& name) { return !used.contains(name); }, std::string());
        std::ranges::copy(values_read_by(std::array{node}), std::inserter(used, used.end()));
        const std::string why = node->outputs.empty() ? "" : model[node->outputs.front()].no_reference;
        try {
            if (!why.empty()) {
                OnnxLowering(model, false).meaning_of(used_part);
            }
        } catch (const Error&) {
            return why;
        } catch (const std::out_of_range&) {
            return why;
        }
    }
    return "";
}

Depth depth_of_program(const ShapedModel& model, const OnnxExcerpt& excerpt, bool has_outputs) {
    const std::string why = has_outputs ? why_no_reference(model, excerpt)
                                        : "each output is empty, or its size depends on the data";
    return why.empty() ? Depth() : Depth{Level::Executable, why};
}

// False if it is not known which values are valid.
bool choose_fill(CaseBuilder& builder, Uid uid, const ShapedModel& model, const OnnxExcerpt& excerpt,
                 const ValidInputs& inputs, const std::string& name) {
    const OnnxValue& value = model[name];
    if (!(value.is_weight ? excerpt.files.weights : excerpt.files.inputs).empty()) {
        return true;
    }
    if (value.stand_in.is_one_zero_point) {
        builder.fill_with(uid, {stand_in_zero_point(builder[uid].type, 0)});
        return true;
    }
    const std::optional<ValidValues> valid =
        value.stand_in.range ? ValidValues{value.stand_in.range} : inputs.of(name);
    if (valid && valid->range) {
        builder.draw_from(uid, valid->range->first, valid->range->second);
    } else if (valid && !valid->listed.empty()) {
        builder.fill_with(uid, valid->listed);
    }
    return valid.has_value();
}

}  // namespace

void tie_scales(CaseBuilder& builder, const ShapedModel& model, const OnnxBinding& binding) {
    const auto& bound = binding.tensors;
    for (const auto& [name, uid] : bound) {
        const std::vector<std::string>& factors = model[name].stand_in.factors;
        if (!factors.empty() && bound.contains(factors[0]) && bound.contains(factors[1])) {
            builder.fill_with_product(uid, bound.at(factors[0]), bound.at(factors[1]));
        }
    }
}

double stand_in_zero_point(DataType type, std::size_t nth) {
    // Near the middle of the type. The first for bytes has equal halves, so it also serves where it holds
    // 4-bit ones.
    constexpr std::array unsigned_bytes{0x77, 131, 124, 137};
    constexpr std::array others{-5, 3, -2, 6};
    return (type == DataType::UInt8 ? unsigned_bytes : others)[nth % others.size()];
}

void add_native_form(CaseBuilder& builder, const ShapedModel& model, const OnnxExcerpt& excerpt,
                     const OnnxBinding& binding) {
    constexpr std::size_t most_written_bytes = 1 << 15;
    const auto tensor_of = [&](const std::string& name) {
        const auto bound = binding.tensors.find(name);
        return onnx::Tensor{
            .name = name,
            .type = model[name].element,
            .dims = model[name].dims,
            .uid = bound != binding.tensors.end() ? std::optional(bound->second) : std::nullopt,
            .label = excerpt.is_whole && !model[name].is_weight ? as_label(model[name].own_name) : ""};
    };
    onnx::Model form{model.form.ir_version};
    onnx::Graph& graph = form.graph;
    Renamer axis_renamer;
    for (const std::string& name : values_read_by(excerpt.nodes)) {
        const OnnxValue& value = holdable(model, name);
        onnx::Tensor tensor = tensor_of(name);
        const bool is_fixed = binding.fixed_inputs.contains(name);
        if (!tensor.uid && product(*value.dims) > 0) {
            tensor.bytes = is_fixed ? binding.fixed_inputs.at(name) : value.bytes;
            require_expressible(tensor.bytes && tensor.bytes->size() <= most_written_bytes,
                                "only a run gives one of its settings");
        }
        tensor.axis_names = excerpt.is_whole ? value.axis_names : renamed_axes(value, axis_renamer);
        const bool is_constant = !is_fixed && (tensor.uid ? value.is_weight : value.is_constant);
        (is_constant ? graph.constants : graph.inputs).push_back(std::move(tensor));
    }
    // With no input, an engine could work it all out while it builds, and never ask a kernel.
    if (graph.inputs.empty() && !graph.constants.empty() && !excerpt.is_whole) {
        graph.inputs.push_back(std::move(graph.constants.front()));
        graph.constants.erase(graph.constants.begin());
    }
    for (const onnx::Node* node : excerpt.nodes) {
        graph.nodes.push_back(*node);
        if (excerpt.is_whole && !node->outputs.empty()) {
            graph.nodes.back().label = as_label(model[node->outputs.front()].label);
        }
    }
    for (const std::string& name : excerpt.outputs) {
        graph.outputs.push_back(tensor_of(name));
    }
    Renamer renamer;
    renamer.rename(graph);
    std::ranges::copy_if(model.form.opsets, std::inserter(form.opsets, form.opsets.end()),
                         [&](const auto& opset) { return renamer.domains.contains(opset.first); });
    builder.set_native(native_json_of(form));
}

Candidate opaque_case(const ShapedModel& model, const OnnxExcerpt& excerpt, const std::string& op,
                      bool with_golden_data) {
    CaseBuilder builder;
    OnnxBinding binding;
    std::vector<Uid> reads;
    std::vector<Uid> writes;
    const ValidInputs valid_inputs(model, excerpt.nodes);
    bool has_valid_inputs = true;
    for (const std::string& name : values_read_by(excerpt.nodes)) {
        const OnnxValue& value = holdable(model, name);
        if (product(*value.dims) == 0 || is_setting(value)) {
            continue;
        }
        const Uid uid = binding.tensors[name] = reads.emplace_back(builder.input("x", shape_holding(value)));
        if (with_golden_data) {
            builder.attach_golden(uid, value.bytes.value_or(""));
        } else {
            has_valid_inputs =
                choose_fill(builder, uid, model, excerpt, valid_inputs, name) && has_valid_inputs;
        }
    }
    if (!with_golden_data) {
        tie_scales(builder, model, binding);
    }
    for (const std::string& name : excerpt.outputs) {
        const OnnxValue& value = model[name];
        // The engine sizes an output whose dims depend on the data.
        const bool varies =
            !with_golden_data && (excerpt.is_whole ? value.follows_example : value.has_example_dims);
        const bool fits_a_tensor = value.dims && !varies && onnx::bits_of(value.element) > 0;
        require_expressible(fits_a_tensor || !with_golden_data, "graphs cannot hold one of its outputs");
        if (fits_a_tensor && product(*value.dims) > 0) {
            const Uid uid = binding.tensors[name] = writes.emplace_back(
                builder.input(excerpt.is_whole ? as_label(value.own_name) : "y", shape_holding(value)));
            if (with_golden_data) {
                builder.attach_golden(
                    uid, model.expected.contains(name) ? model.expected.at(name).bytes.value_or("") : "");
            }
        }
    }
    builder.add_opaque("Onnx" + op, reads, writes);
    add_native_form(builder, model, excerpt, binding);
    Candidate candidate = builder.candidate();
    candidate.files = excerpt.files;
    if (!has_valid_inputs) {
        candidate.depth = {Level::Buildable, "it is not known which values are valid for one of its inputs"};
    } else if (candidate.depth.level == Level::Executable) {
        candidate.depth = depth_of_program(model, excerpt, !writes.empty());
    }
    return candidate;
}

}  // namespace claimgate::importing
