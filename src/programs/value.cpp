#include "programs/value.hpp"

#include "tensor/number_format.hpp"

namespace claimgate::programs {

Data Data::with_bytes(TensorBytes other) const {
    Data made = *this;
    made.owner = std::make_shared<const TensorBytes>(std::move(other));
    made.bytes = *made.owner;
    return made;
}

Data Data::with_numbers(const Buffer<double>& numbers) const {
    Data like = *this;
    like.is_widened = is_real();
    TensorBytes encoded(std::ssize(numbers) * element_size(like.stored_type()));
    encode(like.stored_type(), numbers, encoded.data(), 1);
    return like.with_bytes(std::move(encoded));
}

bool Data::is_real() const {
    using enum onnx::Type;
    return !is_opaque && (type == Float || type == Double || type == Float16 || type == BFloat16);
}

DataType Data::stored_type() const {
    if (is_opaque) {
        return DataType::Unset;
    }
    return is_widened ? DataType::Double : onnx::data_type_of(type);
}

Buffer<double> Data::numbers() const {
    Buffer<double> decoded(product(dims));
    decode(stored_type(), bytes.data(), 1, decoded);
    return decoded;
}

Value Value::with_dims(const Dims& dims) const {
    Value view = *this;
    for (Data& run : view.runs) {
        run.dims = dims;
    }
    return view;
}

Value Value::same_in_each_run(const Data& data, bool is_constant) {
    Value value{.is_constant = is_constant};
    value.runs.fill(data);
    return value;
}

}  // namespace claimgate::programs
