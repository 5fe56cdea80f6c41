#pragma once

#include <map>
#include <variant>

#include "base/json_writer.hpp"
#include "tensor/tensor.hpp"

// An ONNX model, its bytes, and JSON of it that a reviewer can read. docs/native-forms.md describes that.
namespace claimgate::onnx {

// The values are those of ONNX's TensorProto.DataType.
enum class Type {
    Undefined,
    Float,
    UInt8,
    Int8,
    UInt16,
    Int16,
    Int32,
    Int64,
    String,
    Bool,
    Float16,
    Double,
    UInt32,
    UInt64,
    Complex64,
    Complex128,
    BFloat16,
    Float8E4M3Fn,
    Float8E4M3Fnuz,
    Float8E5M2,
    Float8E5M2Fnuz,
    UInt4,
    Int4,
    Float4E2M1,
    Float8E8M0,
    UInt2,
    Int2,
    Float6E2M3,
    Float6E3M2,
};
inline constexpr auto types =
    spell<Type>("ONNX type", "undefined", "float", "uint8", "int8", "uint16", "int16", "int32", "int64",
                "string", "bool", "float16", "double", "uint32", "uint64", "complex64", "complex128",
                "bfloat16", "float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4", "int4",
                "float4e2m1", "float8e8m0", "uint2", "int2", "float6e2m3", "float6e3m2");

// Each gives Unset, or Undefined, unless both have the type and store it alike.
DataType data_type_of(Type type);
Type type_of(DataType type);
// Zero for a type that has no fixed size.
int bits_of(Type type);
std::int64_t bytes_of(Type type, const Dims& dims);

// An input, an output or a constant.
struct Tensor {
    std::string name;
    Type type = Type::Undefined;
    std::optional<Dims> dims;
    std::vector<std::string> axis_names;  // If an input's extent is symbolic, the engine is not told it.
    // Its elements, row-major, are the buffer of one of the graph's tensors, or are given here. An int4
    // tensor of the graph has a byte for each. They are packed, and for an unsigned type raised by 8.
    std::optional<Uid> uid;
    std::optional<std::string> bytes;
    std::string label;  // The name that it had in the model which was imported.
    // Only a PyTorch form has these. Its buffers need not be row-major.
    Dims strides;
    std::string gradient_of;
};

struct Node;

struct Graph {
    std::vector<Tensor> inputs, constants, outputs;
    std::vector<Node> nodes;
    std::vector<Tensor> declared;  // Types that the engine is to check. JSON has no place for them.
};

// An AttributeProto of a kind that has no JSON of its own.
struct EncodedAttribute {
    std::string bytes;
};

struct Attribute {
    using Value = std::variant<std::int64_t, float, std::string, Dims, std::vector<float>,
                               std::vector<std::string>, Tensor, Graph, EncodedAttribute>;
    std::string name;
    Value value;
};

struct Node {
    std::string op;
    std::string domain;
    std::vector<std::string> inputs, outputs;  // An optional one that is not given is empty.
    std::vector<Attribute> attributes;
    std::string label;  // As a tensor's.
};

struct Model {
    std::int64_t ir_version = 0;
    std::map<std::string, std::int64_t> opsets;  // By domain.
    Graph graph;
};

// A whole one must also give each value before it is read. Throws an Error with its place.
Model parse_model(const json::Value& source, bool is_whole = true);
void write_model(json::Writer& out, const Model& model);

// In ONNX's own binary form. A constant that has no bytes is marked as external data.
std::string encode_model(const Model& model);

}  // namespace claimgate::onnx
