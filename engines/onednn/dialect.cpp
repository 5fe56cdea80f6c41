#include "onednn/dialect.hpp"

#include <algorithm>

#include "sdk/plugin.hpp"

namespace claimgate::onednn {

const Layout* Request::operator[](int id) const {
    const auto found = std::ranges::find(arguments, id, &Argument::id);
    return found != arguments.end() ? found->layout : nullptr;
}

const native::Algorithm& algorithm_named(std::string_view name) {
    const native::Algorithm* found = native::find_algorithm(name);
    if (found == nullptr) {
        sdk::decline(sformat("this plugin does not know the algorithm \"{}\" here", name));
    }
    return *found;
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

}  // namespace claimgate::onednn
