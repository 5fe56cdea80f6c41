#include "import/torch/call.hpp"

#include <ranges>

#include "base/checked.hpp"

namespace claimgate::importing {

double TorchCall::number(std::string_view argument) const {
    const json::Value& value = is_of_kind(argument, "float") ? (*this)[argument]["float"] : (*this)[argument];
    const std::optional<double> spelled = value.is_string() ? parse_number(value.string()) : std::nullopt;
    return spelled ? *spelled : value.number();
}

Dims TorchCall::for_each_axis(std::string_view argument, std::size_t axes) const {
    const json::Value& value = (*this)[argument];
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

std::string TorchCall::value(std::string_view argument) const {
    return std::string((*this)[argument][is_tensor(argument) ? "value" : "number"].string());
}

Shape TorchCall::result(std::size_t index) const {
    if (index >= node.outputs.size() || node.outputs[index].empty()) {
        throw Error("a result is missing");
    }
    return shape_of(node.outputs[index]);
}

Shape TorchCall::shape_of(const std::string& name) const {
    const onnx::Tensor& tensor = values_.at(name);
    Shape shape{onnx::data_type_of(tensor.type), *tensor.dims, tensor.strides};
    require_expressible(shape.type != DataType::Unset,
                        sformat("graphs have no {}", native::torch_name_of(tensor.type)));
    require_expressible(product(shape.dims) > 0, "a tensor is empty");
    return raised_to_rank(std::move(shape), 1);
}

Uid TorchLowering::read_as(const std::string& name, std::string_view argument, const Shape& view) {
    const Uid uid = input(name, view);
    values[uid] = call_->value(argument);
    return uid;
}

TorchLowering TorchLowering::giving_as(Uid uid, const Shape& view, std::size_t index) {
    output(uid, "result", view);
    values[uid] = call_->node.outputs.at(index);
    return std::move(*this);
}

bool TorchLowering::is_the_call() const {
    const auto is_there = [&](const std::string& name) {
        return unread.contains(name) || std::ranges::count(std::views::values(values), name) > 0;
    };
    return call_->node.op.starts_with("aten.") && std::ranges::all_of(call_->node.inputs, is_there) &&
           std::ranges::all_of(tensors(), [&](const Tensor& tensor) {
               return !is_written(tensor.uid) || values.contains(tensor.uid);
           });
}

TorchLowerings lower(const TorchCall& call) {
    for (const TorchRules* rules : {&torch_layer_rules(), &torch_norm_rules(), &torch_pointwise_rules()}) {
        if (const auto rule = rules->find(call.name()); rule != rules->end()) {
            return rule->second(call);
        }
    }
    throw Inexpressible(no_equivalent);
}

bool only_moves(const TorchCall& call) {
    static const std::vector<std::string_view> movers = split(
        "*index _unsafe_view alias as_strided* cat clone constant_pad_nd detach diagonal* embedding expand "
        "flip "
        "gather index_select lift_fresh_copy permute reflection_pad?d repeat replication_pad?d roll select* "
        "slice* sort split* squeeze stack t topk transpose tril triu unbind unfold unsafe_split* unsqueeze "
        "view",
        ' ');
    return std::ranges::any_of(movers,
                               [&](std::string_view mover) { return glob_matches(mover, call.name()); });
}

std::optional<Dims> strides_of_transpose(const TorchCall& call, const Dims& dims) {
    Dims strides = packed_strides(dims);
    const auto axis = [&](std::int64_t given) { return TorchCall::axis(given, dims.size()); };
    if (call.name() == "t") {
        std::ranges::reverse(strides);
    } else if (call.name() == "transpose" && !dims.empty()) {
        std::swap(strides[axis(call["dim0"].integer())], strides[axis(call["dim1"].integer())]);
    } else if (call.name() == "permute") {
        std::ranges::transform(call["dims"].integers(), strides.begin(),
                               [own = strides, axis](std::int64_t given) { return own[axis(given)]; });
    } else {
        return std::nullopt;
    }
    return strides;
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
