#include "programs/value.hpp"

#include "tensor/layout.hpp"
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

Data in_row_major_order(const Data& data, const Dims& strides) {
    if (strides == packed_strides(data.dims)) {
        return data;
    }
    const std::int64_t size = element_size(data.stored_type());
    TensorBytes bytes(product(data.dims) * size);
    for_each_run(data.dims, {packed_strides(data.dims), strides}, [&](const StridedRun& run) {
        for (std::int64_t i = 0; i < run.length; ++i) {
            std::copy_n(&data.bytes[run.at(1, i) * size], size, &bytes[run.at(0, i) * size]);
        }
    });
    return data.with_bytes(std::move(bytes));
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
