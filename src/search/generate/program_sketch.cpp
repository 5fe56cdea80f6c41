#include "search/generate/program_sketch.hpp"

#include "graph/builder.hpp"
#include "graph/native.hpp"
#include "graph/shape_rules.hpp"
#include "tensor/number_format.hpp"

namespace claimgate::search {
namespace {

using Value = ProgramSketch::Value;

std::string spelled(double number) {
    return sformat(R"({{"float":{}}})", number);
}

Dims slid(Dims image, ProgramSketch::Sliding window) {
    for (std::int64_t& extent : std::span(image).last(2)) {
        extent = (extent + 2 * window.padding - window.size) / window.stride + 1;
    }
    return image;
}

std::vector<onnx::Attribute> attributes_of(ProgramSketch::Sliding window) {
    return {onnx::Attribute{"kernel_shape", Dims(2, window.size)},
            onnx::Attribute{"strides", Dims(2, window.stride)},
            onnx::Attribute{"pads", Dims(4, window.padding)}};
}

}  // namespace

ProgramSketch::ProgramSketch(Dice& its_dice, DataType type, bool is_torch)
    : dice(its_dice), type_(onnx::type_of(type)), is_torch_(is_torch) {
    form_.ir_version = is_torch ? 0 : 8;
    form_.opsets[is_torch ? "pytorch" : ""] = is_torch ? 1 : 18;
}

Value ProgramSketch::given(std::vector<onnx::Tensor>& list, const Dims& dims, double low, double high) {
    const std::string name = list.emplace_back(onnx::Tensor{next_name(), type_, dims}).name;
    fills_[name] = sformat(R"({{"kind":"free","lo":{:.3g},"hi":{:.3g}}})", low, high);
    return {name, dims};
}

std::string ProgramSketch::integers(const Dims& numbers) {
    const std::string bytes(reinterpret_cast<const char*>(numbers.data()), std::span(numbers).size_bytes());
    return literals_
        .emplace_back(onnx::Tensor{.name = next_name(),
                                   .type = onnx::Type::Int64,
                                   .dims = Dims{std::ssize(numbers)},
                                   .bytes = bytes})
        .name;
}

std::string ProgramSketch::real(double number) {
    std::string bytes(onnx::bytes_of(type_, {}), '\0');
    encode(onnx::data_type_of(type_), std::array{number}, std::as_writable_bytes(std::span(bytes)).data(), 1);
    return literals_
        .emplace_back(onnx::Tensor{.name = next_name(), .type = type_, .dims = Dims(), .bytes = bytes})
        .name;
}

Value ProgramSketch::add(const Dims& dims, Onnx node, const std::string& torch_op,
                         const std::string& arguments) {
    const std::string name = next_name();
    if (!is_torch_) {
        form_.graph.nodes.push_back(
            {std::move(node.op), "", std::move(node.inputs), {name}, std::move(node.attributes)});
        return {name, dims};
    }
    std::string text;
    auto operand = node.inputs.begin();
    for (const char c : arguments) {
        text += c == '$' ? sformat(R"({{"value":"{}"}})", *operand++) : std::string(1, c);
    }
    form_.graph.nodes.push_back(
        {"aten." + torch_op, "pytorch", {}, {name}, {onnx::Attribute{"arguments", '{' + text + '}'}}});
    form_.graph.declared.push_back({name, type_, dims});
    return {name, dims};
}

Value ProgramSketch::unary(const std::string& op, const Value& x) {
    return add(x.dims, {op, {x.name}}, lowercase(op) + ".default", R"("self":$)");
}

Value ProgramSketch::binary(const std::string& op, const Value& a, const Value& b) {
    const bool picks = op == "Max" || op == "Min";
    return add(broadcast(a.dims, b.dims), {op, {a.name, b.name}},
               lowercase(op) + (picks ? "imum.default" : ".Tensor"),
               op == "Add" || op == "Sub" ? R"("self":$,"other":$,"alpha":1)" : R"("self":$,"other":$)");
}

Value ProgramSketch::with_number(const std::string& op, const Value& x, double number) {
    const std::string alpha = op == "Add" || op == "Sub" ? R"(,"alpha":1)" : "";
    return add(x.dims, {op, {x.name, real(number)}},
               lowercase(op) + (op == "Pow" ? ".Tensor_Scalar" : ".Tensor"),
               sformat(R"("self":$,"{}":{}{})", op == "Pow" ? "exponent" : "other", spelled(number), alpha));
}

Value ProgramSketch::clip(const Value& x, double low, double high) {
    return add(x.dims, {"Clip", {x.name, real(low), real(high)}}, "clamp.default",
               sformat(R"("self":$,"min":{},"max":{})", spelled(low), spelled(high)));
}

Value ProgramSketch::narrowed(const Value& x) {
    const auto cast = [&](const Value& from, onnx::Type type) {
        const onnx::Type own = std::exchange(type_, type);
        Value to = add(
            x.dims, {"Cast", {from.name}, {onnx::Attribute{"to", static_cast<std::int64_t>(type)}}},
            "_to_copy.default", sformat(R"("self":$,"dtype":{{"torch":"{}"}})", native::torch_name_of(type)));
        type_ = own;
        return to;
    };
    return cast(cast(x, onnx::Type::Float16), type_);
}

Value ProgramSketch::reduce(const std::string& op, const Value& x, std::int64_t axis) {
    static const std::map<std::string, std::string> torch_ops{
        {"ReduceMean", "mean.dim"}, {"ReduceSum", "sum.dim_IntList"}, {"ReduceMax", "amax.default"}};
    Dims dims = x.dims;
    dims[axis] = 1;
    const std::int64_t written = dice.chance(0.5) ? axis : axis - x.rank();
    return add(dims, {op, {x.name, integers({written})}}, torch_ops.at(op),
               sformat(R"("self":$,"dim":[{}],"keepdim":true)", written));
}

Value ProgramSketch::softmax(const Value& x, std::int64_t axis) {
    return add(x.dims, {"Softmax", {x.name}, {onnx::Attribute{"axis", axis}}}, "_softmax.default",
               sformat(R"("self":$,"dim":{},"half_to_float":false)", axis));
}

Value ProgramSketch::matmul(const Value& a, const Value& b) {
    Dims dims = a.dims;
    dims.back() = b.dims.back();
    return add(dims, {"MatMul", {a.name, b.name}}, "matmul.default", R"("self":$,"other":$)");
}

Value ProgramSketch::gemm(const Value& a, const Value& b, const Value& c, double alpha, double beta) {
    return add({a.dims[0], b.dims[1]},
               {"Gemm",
                {a.name, b.name, c.name},
                {onnx::Attribute{"alpha", static_cast<float>(alpha)},
                 onnx::Attribute{"beta", static_cast<float>(beta)}}},
               "addmm.default",
               sformat(R"("mat1":$,"mat2":$,"self":$,"alpha":{},"beta":{})", spelled(alpha), spelled(beta)));
}

Value ProgramSketch::convolution(const Value& x, const Value& w, const std::optional<Value>& bias,
                                 Sliding window) {
    Dims dims = slid(x.dims, window);
    dims[1] = w.dims[0];
    const std::int64_t groups = x.dims[1] / w.dims[1];
    Onnx node{"Conv", {x.name, w.name}, attributes_of(window)};
    node.attributes.push_back({"group", groups});
    if (bias) {
        node.inputs.push_back(bias->name);
    }
    return add(
        dims, std::move(node), "convolution.default",
        sformat(R"("input":$,"weight":$,"bias":{0},"stride":[{1},{1}],"padding":[{2},{2}],"dilation":[1,1],)"
                R"("transposed":false,"output_padding":[0,0],"groups":{3})",
                bias ? "$" : "null", window.stride, window.padding, groups));
}

Value ProgramSketch::pooling(const Value& x, bool takes_largest, Sliding window) {
    Onnx node{takes_largest ? "MaxPool" : "AveragePool", {x.name}, attributes_of(window)};
    std::string arguments =
        sformat(R"("self":$,"kernel_size":[{0},{0}],"stride":[{1},{1}],"padding":[{2},{2}])", window.size,
                window.stride, window.padding);
    if (!takes_largest) {
        const bool counts_padding = dice.chance(0.5);
        node.attributes.push_back({"count_include_pad", std::int64_t{counts_padding ? 1 : 0}});
        arguments += sformat(R"(,"ceil_mode":false,"count_include_pad":{})", counts_padding);
    }
    return add(slid(x.dims, window), std::move(node),
               takes_largest ? "max_pool2d.default" : "avg_pool2d.default", arguments);
}

Value ProgramSketch::batchnorm(const Value& x) {
    const auto each = [&](double low, double high) { return weight({x.dims[1]}, low, high).name; };
    return add(x.dims,
               {"BatchNormalization", {x.name, each(-1.5, 1.5), each(-1, 1), each(-1, 1), each(0.5, 2)}},
               "batch_norm.default",
               R"("input":$,"weight":$,"bias":$,"running_mean":$,"running_var":$,"training":false,)"
               R"("momentum":{"float":0.1},"eps":{"float":1e-5},"cudnn_enabled":true)");
}

Value ProgramSketch::layernorm(const Value& x) {
    const Dims row{x.dims.back()};
    return add(
        x.dims, {"LayerNormalization", {x.name, weight(row, 0.5, 1.5).name, weight(row, -1, 1).name}},
        "layer_norm.default",
        sformat(R"("input":$,"normalized_shape":[{}],"weight":$,"bias":$,"eps":{})", row[0], spelled(1e-5)));
}

Value ProgramSketch::transpose(const Value& x, const Dims& order) {
    Dims dims(order.size());
    std::ranges::transform(order, dims.begin(), [&](std::int64_t axis) { return x.dims[axis]; });
    return add(dims, {"Transpose", {x.name}, {onnx::Attribute{"perm", order}}}, "permute.default",
               sformat(R"("self":$,"dims":[{}])", join(order, ",")));
}

Value ProgramSketch::reshape(const Value& x, const Dims& dims) {
    return add(dims, {"Reshape", {x.name, integers(dims)}}, "view.default",
               sformat(R"("self":$,"size":[{}])", join(dims, ",")));
}

Value ProgramSketch::slice(const Value& x, std::int64_t axis, std::int64_t first, std::int64_t end,
                           std::int64_t step) {
    Dims dims = x.dims;
    dims[axis] = divide_up(std::min(end, dims[axis]) - first, step);
    return add(dims,
               {"Slice", {x.name, integers({first}), integers({end}), integers({axis}), integers({step})}},
               "slice.Tensor",
               sformat(R"("self":$,"dim":{},"start":{},"end":{},"step":{})", axis, first, end, step));
}

Value ProgramSketch::concat(const Value& a, const Value& b, std::int64_t axis) {
    Dims dims = a.dims;
    dims[axis] += b.dims[axis];
    return add(dims, {"Concat", {a.name, b.name}, {onnx::Attribute{"axis", axis}}}, "cat.default",
               sformat(R"("tensors":[$,$],"dim":{})", axis));
}

Value ProgramSketch::pad(const Value& x, std::int64_t before, std::int64_t after, double number) {
    Dims dims = x.dims;
    Dims pads(2 * dims.size(), 0);
    for (std::size_t axis = dims.size() - 2; axis < dims.size(); ++axis) {
        dims[axis] += (pads[axis] = before) + (pads[dims.size() + axis] = after);
    }
    return add(dims, {"Pad", {x.name, integers(pads), real(number)}}, "constant_pad_nd.default",
               sformat(R"("self":$,"pad":[{0},{1},{0},{1}],"value":{2})", before, after, spelled(number)));
}

Specimen ProgramSketch::ending_in(const std::vector<Value>& outputs) {
    onnx::Graph& graph = form_.graph;
    for (const Value& output : outputs) {
        graph.outputs.push_back({output.name, type_, output.dims});
    }
    GraphBuilder builder;
    Specimen specimen;
    std::vector<Uid> reads;
    std::vector<Uid> writes;
    for (auto* list : {&graph.inputs, &graph.constants, &graph.outputs}) {
        for (onnx::Tensor& tensor : *list) {
            tensor.uid = builder.input(tensor.name, {onnx::data_type_of(type_), with_rank(*tensor.dims, 1)});
            (list == &graph.outputs ? writes : reads).push_back(*tensor.uid);
            if (list != &graph.outputs) {
                specimen.fills[*tensor.uid] = fills_.at(tensor.name);
            }
        }
    }
    if (!is_torch_) {
        graph.constants.insert(graph.constants.end(), literals_.begin(), literals_.end());
    }
    builder.add_opaque(is_torch_ ? "TorchProgram" : "OnnxModel", reads, writes);
    builder.set_native(native_json_of(form_));
    specimen.graph = parse_graph(json::Document(write_graph(builder.finish()), "a random program").root());
    return specimen;
}

}  // namespace claimgate::search
