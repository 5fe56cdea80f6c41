#include "onednn/dialect.hpp"

#include <algorithm>

#include "sdk/plugin.hpp"

namespace claimgate::onednn {

const Layout* Request::operator[](int id) const {
    const auto found = std::ranges::find(arguments, id, &Argument::id);
    return found != arguments.end() ? found->layout : nullptr;
}

bool has_only_a_mask(const Operand& operand) {
    const DataType usual = (operand.argument & scales_of) != 0 ? DataType::Float : DataType::Int32;
    return operand.view.type == usual && operand.groups.empty() && !operand.view.is_host_scalar;
}

int common_type_code(DataType type) {
    switch (type) {
    case DataType::Float:
        return dnnl_f32;
    case DataType::Half:
        return dnnl_f16;
    case DataType::BFloat16:
        return dnnl_bf16;
    case DataType::Int32:
        return dnnl_s32;
    case DataType::Int8:
        return dnnl_s8;
    case DataType::UInt8:
        return dnnl_u8;
    default:
        sdk::decline(sformat("this oneDNN cannot take {} here", data_types[type]));
    }
}

EltwiseCodes codes_of(Eltwise::Kind kind) {
    using enum Eltwise::Kind;
    switch (kind) {
    case Relu:
        return {0x1f, 0x20};
    case Tanh:
        return {0x2f, 0x21};
    case Elu:
        return {0x3f, 0x22};
    case Abs:
        return {0x5f, 0x24};
    case Sqrt:
        return {0x6f, 0x25};
    case Linear:
        return {0x7f, 0x26};
    case SoftRelu:
        return {0x9f, 0x27};
    case Logistic:
        return {0xaf, 0x29};
    case Exp:
        return {0xbf, 0x2a};
    case GeluTanh:
        return {0xcf, 0x2b};
    case Swish:
        return {0xdf, 0x2c};
    case Log:
        return {0xef, 0x2d};
    case Clip:
        return {0xff, 0x2e};
    case Pow:
        return {0x20, 0x30};
    case Square:
        return {0x4f, 0x23};
    case HardSigmoid:
        return {0, 0x28};
    case ClipV2:
        return {0x10, 0x2f};
    case Mish:
        return {0x60, 0x33};
    case HardSwish:
        return {0x70, 0x34};
    case GeluErf:
        return {0x30, 0x31};
    }
    throw std::logic_error("an eltwise algorithm has no code");
}

}  // namespace claimgate::onednn
