#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "onnx/model.hpp"

// An ONNX model with its shapes inferred, its functions inlined, and a unique name of ours for each value.
// python/claimgate/onnx_reader makes one, and hands it over as a line of JSON.
namespace claimgate::importing {

// How a learned constant is drawn, so that it keeps what engines rely on.
struct StandIn {
    std::optional<std::pair<double, double>> range;
    bool is_one_zero_point = false;    // The same number throughout.
    std::vector<std::string> factors;  // It is the product of these two scales.
};

struct OnnxValue {
    onnx::Type element = onnx::Type::Undefined;
    std::optional<Dims> dims;
    std::vector<std::string> axis_names;  // If the model declares it with symbolic dimensions.
    bool has_example_dims = false;        // Its node gives others for other data,
    bool follows_example = false;         // or a node before it does.
    bool is_constant = false;             // Computed from weights and shapes alone,
    bool is_weight = false;               // or stored in the model.
    // Row-major. Known for small constants, and for all that a test case gives.
    std::optional<std::string> bytes;
    std::string label;  // Its own name, or that of the node that makes it.
    std::string own_name;
    std::string no_reference;  // Why onnx.reference cannot give it.
    std::string fault;         // Why that node's shapes are not known, though those of its inputs are.
    std::optional<std::pair<double, double>> byte_range;  // Of a stored 8-bit tensor, however large.
    StandIn stand_in;                                     // Set by forget_learned_values().

    // Unset if graphs have no such type.
    DataType type() const { return onnx::data_type_of(element); }
    std::optional<std::vector<double>> numbers() const;
};

struct OnnxAttribute {
    std::vector<double> numbers;
    std::string text;
};

struct OnnxNode {
    std::string op;                   // Outside the standard domain, "domain.Op".
    std::vector<std::string> inputs;  // An optional one that is not given is empty, as is such an output.
    std::vector<std::string> outputs;
    std::map<std::string, OnnxAttribute> attributes;
    // The model's own nodes that it stands for, in their order.
    std::vector<const onnx::Node*> sources;

    static OnnxNode of(const onnx::Node& source);

    bool has_input(std::size_t index) const { return index < inputs.size() && !inputs[index].empty(); }
    double number(const std::string& attribute, double fallback) const;
    std::int64_t integer(const std::string& attribute, std::int64_t fallback) const;
    Dims integers(const std::string& attribute, Dims fallback = {}) const;
    std::string text(const std::string& attribute, const std::string& fallback) const;
};

// What nodes read, also in their subgraphs, and do not make themselves. In the order of first use.
std::vector<std::string> values_read_by(std::span<const onnx::Node* const> nodes);

struct ShapedModel {
    onnx::Model form;  // Its constants are not listed there: they are the weights among `values`.
    std::map<std::string, OnnxValue> values;
    std::map<std::string, OnnxValue> expected;  // A test case's outputs.
    std::vector<std::string> bound_dims;        // Those of the request that its inputs have.

    bool lacks_weights = false;  // Some were stripped, or their file is missing.

    // Of the standard domain.
    std::int64_t opset() const { return form.opsets.contains("") ? form.opsets.at("") : 0; }
    // One about which nothing is known, if the model lacks it.
    const OnnxValue& operator[](const std::string& name) const;
};

// Saturates, as a bound of a slice may need.
std::int64_t to_integer(double number);
Dims to_integers(const std::vector<double>& numbers);

ShapedModel parse_shaped_model(const json::Value& root);

}  // namespace claimgate::importing
