#pragma once

#include "onnx/model.hpp"

namespace claimgate::onnx {

// Calls `visit` with a value of the C++ type of an element, if JSON lists such elements as numbers.
bool with_listed_type(Type type, const auto& visit) {
    const auto visit_if = [&](Type wanted, auto element) {
        if (type == wanted) {
            visit(element);
        }
        return type == wanted;
    };
    return visit_if(Type::Float, float{}) || visit_if(Type::Double, double{}) ||
           visit_if(Type::Int8, std::int8_t{}) || visit_if(Type::UInt8, std::uint8_t{}) ||
           visit_if(Type::Bool, std::uint8_t{}) || visit_if(Type::Int32, std::int32_t{}) ||
           visit_if(Type::Int64, std::int64_t{});
}

}  // namespace claimgate::onnx
