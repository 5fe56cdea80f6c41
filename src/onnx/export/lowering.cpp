#include "onnx/export/lowering.hpp"

#include <algorithm>
#include <numeric>

namespace claimgate::to_onnx {
namespace {

using enum DataType;

bool is_wide_integer(DataType type) {
    return type == Int32 || type == Int64;
}

}  // namespace

Program Lowering::run() && {
    while (take_node()) {
        sdk::dispatch(*this);
    }
    program_.late_scalars = late_scalars();
    require(!program_.outputs.empty(), "the graph has no output");
    program_.model = encoded();
    program_.summary = summary();
    return std::move(program_);
}

DataType Lowering::common_type(std::initializer_list<op::Port> ports) const {
    std::vector<DataType> types;
    for (const op::Port& port : ports) {
        if (port) {
            types.push_back(tensor(*port).type);
        }
    }
    const auto has = [&](DataType type) { return std::ranges::count(types, type) > 0; };
    if (node().compute_type == Double || has(Double)) {
        return Double;
    }
    if (std::ranges::any_of(types, is_wide_integer) && std::ranges::none_of(types, is_floating)) {
        return has(Int64) ? Int64 : Int32;
    }
    // One-byte types are widened: ONNX has no arithmetic on 8-bit floats, and its integers wrap around.
    const bool agree = std::ranges::count(types, types.front()) == std::ssize(types);
    return agree && element_size(types.front()) > 1 ? types.front() : Float;
}

DataType Lowering::wide_type(std::initializer_list<op::Port> ports) const {
    return common_type(ports) == Double ? Double : Float;
}

Value Lowering::read(Uid uid, DataType type) {
    if (!values_.contains(uid)) {
        const Tensor& source = tensor(uid);
        require(!source.is_virtual, "a virtual tensor is read before it is written");
        values_[uid] = input(source.type, source.dims);
        program_.inputs.push_back({values_[uid].name, source});
    }
    return cast(values_[uid], type);
}

Value Lowering::read(Uid uid, DataType type, const Dims& shape) {
    require(tensor(uid).element_count() == product(shape), "a tensor has the wrong number of elements");
    return dims(uid) == shape ? read(uid, type) : reshape(read(uid, type), shape);
}

// ONNX's Cast truncates and wraps around, where a graph rounds and saturates.
Value Lowering::stored_as(const Value& result, DataType type) {
    if (is_floating(type) || type == Boolean || result.type == type || result.type == Boolean) {
        return cast(result, type);
    }
    Value whole = is_floating(result.type) ? apply("Round", {result}) : result;
    if (type == Int8 || type == UInt8) {
        const double lowest = type == Int8 ? -128 : 0;
        whole = apply("Clip", {whole, constant(lowest, whole.type), constant(lowest + 255, whole.type)});
    }
    return cast(whole, type);
}

void Lowering::write(Uid uid, const Value& result) {
    require(!values_.contains(uid), "a tensor is written after it was read or written");
    const Tensor& target = tensor(uid);
    const Value& value = values_[uid] = stored_as(result, target.type);
    if (target.is_virtual) {
        expect(value, target.dims);
    } else {
        output(value, target.dims);
        program_.outputs.push_back({value.name, target});
    }
}

Value Lowering::table(DataType type, const Dims& shape, std::function<float(std::int64_t)> element) {
    const Value floats = input(Float, shape);
    program_.tables.push_back({floats.name, shape, std::move(element)});
    return cast(floats, type);
}

Value Lowering::stretch(const Value& value, Dims& shape, std::size_t axis, std::int64_t extent) {
    require(extent % shape[axis] == 0, "one extent must divide the other");
    if (extent == shape[axis]) {
        return value;
    }
    Dims split = shape;
    const auto repeats = split.insert(split.begin() + static_cast<std::ptrdiff_t>(axis) + 1, 1);
    const Value slices = reshape(value, split);
    *repeats = extent / shape[axis];
    shape[axis] = extent;
    return reshape(expand(slices, split), shape);
}

Dims axes_from(std::int64_t first, std::int64_t count) {
    Dims axes(count);
    std::iota(axes.begin(), axes.end(), first);
    return axes;
}

Program lower(const Graph& graph, const sdk::LateScalars& known) {
    return sdk::lowered<Lowering>(graph, known);
}

}  // namespace claimgate::to_onnx
