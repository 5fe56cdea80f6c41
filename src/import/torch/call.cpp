#include "import/torch/call.hpp"

#include "base/checked.hpp"

namespace claimgate::importing {

std::string_view TorchCall::name() const {
    std::string_view name = source_["op"].string();
    name.remove_suffix(name.ends_with('_') && !name.ends_with("__") ? 1 : 0);
    return name;
}

double TorchCall::number(std::string_view argument) const {
    const json::Value& value = given_[argument];
    const std::optional<double> spelled = value.is_string() ? parse_number(value.string()) : std::nullopt;
    return spelled ? *spelled : value.number();
}

Dims TorchCall::for_each_axis(std::string_view argument, std::size_t axes) const {
    const json::Value& value = given_[argument];
    const Dims listed = value.is_array() ? value.integers() : Dims{value.integer()};
    if (listed.size() != 1 && listed.size() != axes) {
        throw Error(sformat("{} is {}", argument, describe(listed)));
    }
    return listed.size() == 1 ? Dims(axes, listed.front()) : listed;
}

std::size_t TorchCall::axis(std::int64_t given, std::size_t rank) {
    const auto count = static_cast<std::int64_t>(rank);
    if (given < -count || given >= count) {
        throw Error(sformat("there is no axis {}", given));
    }
    return (given + count) % count;
}

Shape TorchCall::result(std::size_t index) const {
    if (index >= source_["results"].items().size()) {
        throw Error("a result is missing");
    }
    return shape_of(source_["results"].items()[index]);
}

Shape TorchCall::shape_of(const json::Value& tensor) {
    using enum DataType;
    static const std::map<std::string_view, DataType> types{{"float64", Double},
                                                            {"float32", Float},
                                                            {"float16", Half},
                                                            {"bfloat16", BFloat16},
                                                            {"float8_e4m3fn", Fp8E4M3},
                                                            {"float8_e5m2", Fp8E5M2},
                                                            {"float8_e4m3fnuz", Fp8E4M3Fnuz},
                                                            {"float8_e5m2fnuz", Fp8E5M2Fnuz},
                                                            {"int8", Int8},
                                                            {"uint8", UInt8},
                                                            {"int32", Int32},
                                                            {"int64", Int64},
                                                            {"bool", Boolean}};
    const auto type = types.find(tensor["type"].string());
    express_if(type != types.end(), sformat("graphs have no {}", tensor["type"].string()));
    Shape shape{type->second, tensor["dims"].integers(), tensor["strides"].integers()};
    if (shape.dims.size() != shape.strides.size()) {
        throw Error("a tensor's dims and strides differ in number");
    }
    express_if(product(shape.dims) > 0, "a tensor is empty");
    return raised_to_rank(std::move(shape), 1);
}

Candidate TorchCall::ending_in(CaseBuilder& builder, Uid uid, std::size_t result_index) const {
    builder.output(uid, "result", result(result_index));
    return builder.candidate();
}

Candidate TorchCall::in_pieces(CaseBuilder& builder, Uid uid, const Shape& shape) const {
    builder.output(uid, "result", shape);
    Candidate candidate = builder.candidate();
    candidate.label = name();
    candidate.remark = sformat("{} takes several nodes here, so engines run it in pieces", name());
    return candidate;
}

Shape along_axis(const Shape& vector, std::size_t axis, std::size_t rank) {
    Shape shape{vector.type, Dims(rank, 1)};
    shape.dims.at(axis) = product(vector.dims);
    return shape;
}

Shape raised_to_rank(Shape shape, std::size_t rank) {
    while (shape.dims.size() < rank) {
        const std::int64_t step =
            shape.dims.empty() ? 1 : checked_multiply(shape.dims.front(), shape.strides.front());
        shape.dims.insert(shape.dims.begin(), 1);
        shape.strides.insert(shape.strides.begin(), step);
    }
    return shape;
}

}  // namespace claimgate::importing
