#include "tensor_proto.hpp"

#include <algorithm>
#include <fstream>

#include <google/protobuf/unknown_field_set.h>

namespace claimgate::importing {
namespace {

// Types narrower than a field's entries are kept in their low bytes.
template <class Field>
std::string low_bytes(const Field& field, std::size_t size) {
    std::string bytes;
    for (const auto& entry : field) {
        bytes.append(reinterpret_cast<const char*>(&entry), std::min(size, sizeof entry));
    }
    return bytes;
}

std::optional<std::pair<double, double>> byte_range_of(const onnx::TensorProto& tensor) {
    const bool is_signed = tensor.data_type() == onnx::TensorProto::INT8;
    if (!is_signed && tensor.data_type() != onnx::TensorProto::UINT8) {
        return std::nullopt;
    }
    const std::string bytes = tensor.raw_data() + low_bytes(tensor.int32_data(), 1);
    if (bytes.empty()) {
        return std::nullopt;
    }
    const auto number = [=](char byte) {
        return is_signed ? int{static_cast<std::int8_t>(byte)} : int{static_cast<std::uint8_t>(byte)};
    };
    const auto [lowest, highest] = std::ranges::minmax(bytes, {}, number);
    return std::pair<double, double>(number(lowest), number(highest));
}

}  // namespace

void parse_proto(const fs::path& file, google::protobuf::Message& message, std::string_view what) {
    std::ifstream stream(file, std::ios::binary);
    if (!stream) {
        throw Error(sformat("cannot read {}", file.string()));
    }
    if (!message.ParseFromIstream(&stream)) {
        throw Error(sformat("{} is damaged or cut short, or is not {}", file.filename().string(), what));
    }
}

OnnxValue value_of(const onnx::TensorProto& tensor, std::int64_t most_bytes) {
    OnnxValue value{native::onnx_type_numbered(tensor.data_type()),
                    Dims(tensor.dims().begin(), tensor.dims().end())};
    if (std::ranges::any_of(*value.dims, [](std::int64_t extent) { return extent < 0; })) {
        throw Error(sformat("the tensor \"{}\" has the dims {}", tensor.name(), describe(*value.dims)));
    }
    const std::size_t size = native::bytes_of(value.element, {});
    const std::int64_t wanted = native::bytes_of(value.element, *value.dims);
    value.byte_range = byte_range_of(tensor);
    if (size == 0 || tensor.data_location() == onnx::TensorProto::EXTERNAL || wanted > most_bytes) {
        return value;
    }
    std::string bytes = tensor.raw_data() + low_bytes(tensor.float_data(), size) +
                        low_bytes(tensor.double_data(), size) + low_bytes(tensor.int32_data(), size) +
                        low_bytes(tensor.int64_data(), size) + low_bytes(tensor.uint64_data(), size);
    if (std::ssize(bytes) == wanted) {
        value.bytes = std::move(bytes);
    } else if (!bytes.empty()) {  // One that is empty is a weight that was stripped.
        throw Error(sformat("the tensor \"{}\" has {}, but its dims {} take {}", tensor.name(),
                            counted(bytes.size(), "byte"), describe(*value.dims), wanted));
    }
    return value;
}

std::vector<std::string> newer_field(const google::protobuf::Message& message, int number) {
    const google::protobuf::UnknownFieldSet& fields = message.GetReflection()->GetUnknownFields(message);
    std::vector<std::string> entries;
    for (int i = 0; i < fields.field_count(); ++i) {
        const google::protobuf::UnknownField& field = fields.field(i);
        if (field.number() == number &&
            field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED) {
            entries.emplace_back(field.length_delimited());
        }
    }
    return entries;
}

}  // namespace claimgate::importing
