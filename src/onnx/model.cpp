#include "onnx/model.hpp"

#include <algorithm>

#include "base/checked.hpp"

namespace claimgate::onnx {
namespace {

constexpr std::pair<Type, DataType> shared_types[] = {{Type::Float, DataType::Float},
                                                      {Type::Double, DataType::Double},
                                                      {Type::Float16, DataType::Half},
                                                      {Type::BFloat16, DataType::BFloat16},
                                                      {Type::Int8, DataType::Int8},
                                                      {Type::UInt8, DataType::UInt8},
                                                      {Type::Int32, DataType::Int32},
                                                      {Type::Int64, DataType::Int64},
                                                      {Type::Bool, DataType::Boolean},
                                                      {Type::Float8E4M3Fn, DataType::Fp8E4M3},
                                                      {Type::Float8E4M3Fnuz, DataType::Fp8E4M3Fnuz},
                                                      {Type::Float8E5M2, DataType::Fp8E5M2},
                                                      {Type::Float8E5M2Fnuz, DataType::Fp8E5M2Fnuz}};

constexpr std::pair<Type, int> bits_of_other_types[] = {
    {Type::UInt16, 16},    {Type::Int16, 16},       {Type::UInt32, 32}, {Type::UInt64, 64},
    {Type::Complex64, 64}, {Type::Complex128, 128}, {Type::UInt4, 4},   {Type::Int4, 4},
    {Type::Float4E2M1, 4}, {Type::Float8E8M0, 8},   {Type::UInt2, 2},   {Type::Int2, 2},
    {Type::Float6E2M3, 6}, {Type::Float6E3M2, 6}};

}  // namespace

DataType data_type_of(Type type) {
    const auto* found = std::ranges::find(shared_types, type, &std::pair<Type, DataType>::first);
    return found != std::end(shared_types) ? found->second : DataType::Unset;
}

Type type_of(DataType type) {
    const auto* found = std::ranges::find(shared_types, type, &std::pair<Type, DataType>::second);
    return found != std::end(shared_types) ? found->first : Type::Undefined;
}

int bits_of(Type type) {
    if (data_type_of(type) != DataType::Unset) {
        return bit_width(data_type_of(type));
    }
    const auto* found = std::ranges::find(bits_of_other_types, type, &std::pair<Type, int>::first);
    return found != std::end(bits_of_other_types) ? found->second : 0;
}

std::int64_t bytes_of(Type type, const Dims& dims) {
    return checked_add(checked_multiply(product(dims), bits_of(type)), 7) / 8;
}

}  // namespace claimgate::onnx
