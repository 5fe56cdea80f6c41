#include "import/onnx/learned.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "import/onnx/learned_attributes.hpp"
#include "import/onnx/roles.hpp"

namespace claimgate::importing {
namespace {

using ValueNames = std::set<std::string>;

// Those of a subgraph come before the node that holds it.
void list_nodes(onnx::Graph& graph, std::vector<onnx::Node*>& nodes) {
    for (onnx::Node& node : graph.nodes) {
        for (onnx::Attribute& attribute : node.attributes) {
            if (auto* body = std::get_if<onnx::Graph>(&attribute.value)) {
                list_nodes(*body, nodes);
            }
        }
        nodes.push_back(&node);
    }
}

bool reads_only_the_type_or_dims(const onnx::Node& node, std::size_t index) {
    return node.op == "Shape" || node.op == "Size" || (node.op == "CastLike" && index == 1);
}

bool converts_quantised(const onnx::Node* node) {
    return node != nullptr && node->op.ends_with("uantizeLinear") && node->inputs.size() >= 2;
}

std::int64_t elements_of(const OnnxValue& value) {
    return product(value.dims.value_or(Dims()));
}

// Also if its bytes are not known, since that is by far the usual.
bool has_equal_elements(const OnnxValue& value) {
    const std::string bytes = value.bytes.value_or("");
    const auto size = static_cast<std::size_t>(std::max(onnx::bits_of(value.element) / 8, 1));
    if (onnx::bits_of(value.element) == 4 && !bytes.empty()) {
        const auto nibble = [&](std::int64_t i) { return bytes[i / 2] >> (i % 2 * 4) & 0xf; };
        return std::ranges::all_of(std::views::iota(std::int64_t{0}, elements_of(value)),
                                   [&](std::int64_t i) { return nibble(i) == nibble(0); });
    }
    return bytes.size() <= size || bytes.compare(size, bytes.size(), bytes, 0, bytes.size() - size) == 0;
}

class LearnedValueRemover {
public:
    explicit LearnedValueRemover(ShapedModel& model) : model_(model) {
        list_nodes(model.form.graph, nodes_);
        for (const onnx::Node* node : nodes_) {
            for (const std::string& output : node->outputs) {
                makers_[output] = node;
            }
        }
        makers_.erase("");
        for (const OnnxValue& value : std::views::values(model.values)) {
            for (const std::int64_t extent : value.dims.value_or(Dims())) {
                formula_numbers_.add_extent(extent);
            }
        }
    }

    void keep_ties() {
        for (onnx::Node* node : nodes_) {
            share_equal_parameters(*node);
            tie_bias_scale(*node);
        }
    }

    void run() {
        find_roles();
        choose_ranges();
        ValueNames forgotten;
        for (auto& [name, value] : model_.values) {
            if (value.is_weight && !makers_.contains(name) && is_learned(name)) {
                forgotten.insert(name);
            }
        }
        for (onnx::Node* node : nodes_) {
            bool passes_them_on = forget_learned_attributes(*node, formula_numbers_);
            for (std::size_t index = 0; index < node->inputs.size(); ++index) {
                passes_them_on = passes_them_on || (forgotten.contains(node->inputs[index]) &&
                                                    !reads_only_the_type_or_dims(*node, index));
            }
            if (passes_them_on) {
                std::ranges::remove_copy(node->outputs, std::inserter(forgotten, forgotten.end()),
                                         std::string());
            }
        }
        for (auto& [name, value] : model_.values) {
            if (forgotten.contains(name) || !value.is_constant) {
                value.bytes.reset();
            }
        }
    }

private:
    const onnx::Node* maker_of(const std::string& name) const {
        const auto found = makers_.find(name);
        return found != makers_.end() ? found->second : nullptr;
    }

    // Exporters store equal weights once, and rename them with an Identity.
    std::string stored_as(const std::string& name) const {
        const onnx::Node* maker = maker_of(name);
        return maker != nullptr && model_[name].is_weight ? stored_as(maker->inputs.front()) : name;
    }

    bool are_equal(const std::string& a, const std::string& b) const {
        return model_[a].is_weight && model_[b].is_weight && model_[a].bytes &&
               model_[a].bytes == model_[b].bytes && model_[a].element == model_[b].element &&
               model_[a].dims == model_[b].dims;
    }

    // Optimisers drop a pair of conversions around an op if their parameters are equal. As one tensor they
    // stay so.
    void share_equal_parameters(onnx::Node& node) const {
        const onnx::Node* before = converts_quantised(&node) ? maker_of(node.inputs[0]) : nullptr;
        if (before != nullptr && !converts_quantised(before) && !before->inputs.empty()) {
            before = maker_of(before->inputs[0]);
        }
        if (before == nullptr || !converts_quantised(before)) {
            return;
        }
        const std::size_t count = std::min(node.inputs.size(), before->inputs.size());
        for (std::size_t i = 1; i < count && (node.inputs[i] == before->inputs[i] ||
                                              are_equal(node.inputs[i], before->inputs[i]));
             ++i) {
            node.inputs[i] = before->inputs[i];
        }
    }

    // A fused kernel adds a quantised bias to its integer sums, which is right only if the bias's scale is
    // the product of the other two.
    void tie_bias_scale(const onnx::Node& node) {
        std::vector<std::string> scales;
        for (const std::string& input : node.inputs) {
            if (const onnx::Node* maker = maker_of(input); converts_quantised(maker)) {
                scales.push_back(maker->inputs[1]);
            }
        }
        if (scales.size() != 3 || node.inputs.size() != 3 || !model_[scales[2]].is_weight ||
            model_[maker_of(node.inputs[2])->inputs[0]].type() != DataType::Int32) {
            return;
        }
        const auto x = model_[scales[0]].numbers();
        const auto w = model_[scales[1]].numbers();
        const auto bias = model_[scales[2]].numbers();
        constexpr double rounding_of_half = 0x1p-9;
        bool is_product =
            true;  // As quantisers make it, which is taken for granted if the scales are not at hand.
        for (std::size_t i = 0; x && w && bias && !x->empty() && !w->empty() && i < bias->size(); ++i) {
            const double wanted = (*x)[i % x->size()] * (*w)[i % w->size()];
            is_product = is_product && std::abs((*bias)[i] - wanted) <= rounding_of_half * wanted + 0x1p-24;
        }
        if (is_product) {
            model_.values.at(scales[2]).stand_in.factors = {scales[0], scales[1]};
        }
    }

    void find_roles() {
        for (const onnx::Node* node : std::views::reverse(nodes_)) {
            const bool makes_a_setting = std::ranges::any_of(
                node->outputs, [&](const std::string& name) { return settings_.contains(name); });
            for (std::size_t index = 0; index < node->inputs.size(); ++index) {
                const std::string& name = node->inputs[index];
                if (name.empty() || reads_only_the_type_or_dims(*node, index)) {
                    continue;
                }
                const InputRole role = role_of_input(*node, index);
                const bool picks_one = node->op == "Gather" && index == 1 && model_[name].is_constant &&
                                       elements_of(model_[name]) == 1;
                if (role == InputRole::Setting || picks_one ||
                    (makes_a_setting && is_part_of_a_setting(*node, index))) {
                    settings_.insert(name);
                } else if (role != InputRole::Operand) {
                    weights_.insert(stored_as(name));
                    note_quantisation(*node, index, role);
                }
            }
        }
    }

    // A setting that only a run gives, such as a shape, may still be worked out with a few constants.
    bool is_part_of_a_setting(const onnx::Node& node, std::size_t index) const {
        const OnnxValue& value = model_[node.inputs[index]];
        const bool is_few_integers = (value.type() == DataType::Int64 || value.type() == DataType::Int32) &&
                                     elements_of(value) <= std::int64_t{max_rank};
        const bool is_a_table = node.op.starts_with("Gather") && index == 0 && value.is_weight;
        return model_[node.outputs.front()].is_constant || (is_few_integers && !is_a_table);
    }

    void note_quantisation(const onnx::Node& node, std::size_t index, InputRole role) {
        constexpr double usual_scale = 1.0 / 32;
        OnnxValue& value = model_.values.at(node.inputs[index]);
        if (role == InputRole::Scale && value.is_constant) {
            value.stand_in.range = {usual_scale / 2, usual_scale};
        } else if (role == InputRole::ZeroPoint && value.is_constant) {
            value.stand_in.is_one_zero_point = has_equal_elements(value);
            // It mostly follows the tensor and its scale. The integer ops list both tensors first.
            const std::size_t tensor =
                node.op == "MatMulIntegerToFloat" ? index - 4 : (index < 2 ? index : index - 2);
            const bool is_of_weights =
                role_of_input(node, tensor) == InputRole::Weight && model_[node.inputs[tensor]].is_constant;
            const std::pair kind(value.element, is_of_weights);
            kind_of_zero_point_[stored_as(node.inputs[index])] = kind;
            if (!value.bytes || value.bytes->find_first_not_of('\0') != std::string::npos) {
                asymmetric_kinds_.insert(kind);
            }
        }
    }

    void choose_ranges() {
        std::vector<OnnxValue*> byte_weights;
        for (const onnx::Node* node : nodes_) {
            for (std::size_t index = 0; index < node->inputs.size(); ++index) {
                const auto found = model_.values.find(node->inputs[index]);
                if (found == model_.values.end() || !found->second.is_constant) {
                    continue;
                }
                OnnxValue& value = found->second;
                const double unit = is_floating(value.type()) ? 0.25 : 2;
                if (node->op == "Clip" && index > 0) {
                    value.stand_in.range =
                        index == 1 ? std::pair(-2 * unit, -unit) : std::pair(unit, 2 * unit);
                } else if (node->op == "Pow" && index == 1) {
                    value.stand_in.range = {2, 2};
                } else if (value.byte_range && role_of_input(*node, index) == InputRole::Weight &&
                           value.dims->size() > 1) {
                    byte_weights.push_back(&value);
                }
            }
        }
        // A quantiser's reduce_range keeps weights to 7 bits, for CPUs on which pairs of 8-bit products
        // saturate.
        const auto seven_bits = [](const OnnxValue* value) {
            return value->type() == DataType::Int8 ? std::pair(-64.0, 64.0) : std::pair(0.0, 127.0);
        };
        const auto fits = [&](const OnnxValue* value) {
            return value->byte_range->first >= seven_bits(value).first &&
                   value->byte_range->second <= seven_bits(value).second;
        };
        if (std::ranges::all_of(byte_weights, fits)) {
            for (OnnxValue* value : byte_weights) {
                value->stand_in.range = seven_bits(value);
            }
        }
    }

    // One number on and below the diagonal of each matrix, and another above.
    bool is_causal_mask(const OnnxValue& value, const std::vector<double>& numbers) const {
        const Dims& dims = *value.dims;
        if (dims.size() < 2 || dims.back() < 2 || dims.end()[-2] < 2 || numbers[0] == numbers[1]) {
            return false;
        }
        for (std::int64_t i = 0; i < std::ssize(numbers); ++i) {
            if (numbers[i] != numbers[i % dims.back() <= i / dims.back() % dims.end()[-2] ? 0 : 1]) {
                return false;
            }
        }
        return formula_numbers_.contains(numbers[0], value.type()) &&
               formula_numbers_.contains(numbers[1], value.type());
    }

    bool is_learned(const std::string& name) const {
        if (settings_.contains(name)) {
            return false;
        }
        // Engines choose kernels by a zero point of 0. A single one may be 0 by chance, but not all of a
        // kind.
        if (const auto kind = kind_of_zero_point_.find(name); kind != kind_of_zero_point_.end()) {
            return asymmetric_kinds_.contains(kind->second);
        }
        const OnnxValue& value = model_[name];
        const std::vector<double> numbers = value.numbers().value_or(std::vector<double>());
        if (weights_.contains(name) || numbers.empty()) {
            return true;
        }
        return numbers.size() == 1 ? !formula_numbers_.contains(numbers[0], value.type())
                                   : !is_causal_mask(value, numbers);
    }

    using ZeroPointKind = std::pair<onnx::Type, bool>;  // Its type, and whether it is of weights.

    ShapedModel& model_;
    std::vector<onnx::Node*> nodes_;
    std::map<std::string, const onnx::Node*> makers_;
    FormulaNumbers formula_numbers_;
    ValueNames settings_, weights_;
    std::map<std::string, ZeroPointKind> kind_of_zero_point_;
    std::set<ZeroPointKind> asymmetric_kinds_;
};

}  // namespace

void forget_learned_values(ShapedModel& model, bool will_be_read) {
    LearnedValueRemover forgetter(model);
    if (!will_be_read) {
        forgetter.keep_ties();
    }
    forgetter.run();
}

}  // namespace claimgate::importing
