#include "graph/builder.hpp"

#include <algorithm>
#include <cmath>

#include "base/json_writer.hpp"
#include "graph/shape_rules.hpp"
#include "graph/validate.hpp"

namespace claimgate {
namespace {

Dims strides_of(const Shape& shape) {
    return shape.strides.empty() ? packed_strides(shape.dims) : shape.strides;
}

op::Resample resample(bool backward, op::Resample::Mode mode, Uid x, Uid y, const Window& window) {
    using enum op::Resample::Padding;
    for (std::size_t axis = 0; axis < window.size.size(); ++axis) {
        require_expressible(window.reach(axis) == window.size[axis], "graphs have no dilated pooling");
        require_expressible(std::max(window.pre_padding[axis], window.post_padding[axis]) < window.size[axis],
                            "a window lies wholly in the padding");
    }
    const auto padding = mode == op::Resample::Mode::MaxPool ? NegativeInfinity : Zero;
    return {backward,      x,           y,    {},     window.pre_padding, window.post_padding,
            window.stride, window.size, mode, padding};
}

}  // namespace

void require_expressible(bool possible, const std::string& reason_if_not) {
    if (!possible) {
        throw Inexpressible(reason_if_not);
    }
}

std::string GraphBuilder::unique_name(const std::string& name, Uid uid) {
    return names_.insert(name).second ? name : sformat("{}_{}", name, uid);
}

Uid GraphBuilder::add_tensor(const std::string& name, const Shape& shape, bool is_virtual) {
    require_expressible(std::ranges::count(shape.dims, 0) == 0, "a tensor is empty");
    require_expressible(shape.dims.size() <= max_rank, sformat("a tensor has more than {} axes", max_rank));
    const Uid uid = std::ssize(tensors());
    graph_.tensors.push_back(
        {uid, unique_name(name, uid), shape.type, shape.dims, strides_of(shape), is_virtual});
    return uid;
}

Uid GraphBuilder::input(const std::string& name, const Shape& shape) {
    return add_tensor(name, {shape.type, with_rank(shape.dims, 1), shape.strides}, false);
}

Uid GraphBuilder::scalar(const std::string& name, double value) {
    const Uid uid = input(name, {DataType::Float, {1}});
    (*this)[uid].baked = BakedValue{static_cast<float>(value)};
    return uid;
}

Uid GraphBuilder::inferred(const std::string& name, DataType type) {
    return add_tensor(name, {type}, false);
}

Uid GraphBuilder::result(const Shape& shape) {
    const DataType type = compute_type() == DataType::Double ? DataType::Double : DataType::Float;
    return add_tensor(sformat("t{}", tensors().size()), {type, shape.dims, shape.strides}, true);
}

void GraphBuilder::output(Uid uid, const std::string& name, const Shape& shape) {
    Tensor& tensor = (*this)[uid];
    if (shape.dims != tensor.dims) {
        throw Error(sformat("the result is {}, not {}", describe(tensor.dims), describe(shape.dims)));
    }
    if (tensor.is_virtual) {
        tensor.name = unique_name(name, uid);
    }
    tensor.type = shape.type;
    tensor.strides = strides_of(shape);
    tensor.is_virtual = false;
}

void GraphBuilder::add_node(op::Any op) {
    require_expressible(graph_.nodes.size() < max_nodes, "it takes more nodes than a graph may have");
    const Node& node = graph_.nodes.emplace_back(make_node(std::move(op), DataType::Unset));
    if (std::ranges::none_of(tensors(), &Dims::empty, &Tensor::dims)) {
        return;
    }
    infer_shapes(graph_, graph_.nodes.size() - 1);
    for (Tensor& tensor : graph_.tensors) {
        if (tensor.strides.empty()) {
            tensor.strides = strides_for(tensor, node);
        }
    }
}

Dims GraphBuilder::strides_for(const Tensor& inferred, const Node& node) const {
    for (const Uid uid : node.reads) {
        if (const Tensor& operand = graph_.tensor(uid);
            inferred.is_virtual && operand.dims == inferred.dims) {
            const bool is_dense =
                !operand.strides.empty() && operand.storage_elements() == operand.element_count();
            return is_dense ? operand.strides : packed_strides(inferred.dims);
        }
    }
    return packed_strides(inferred.dims);
}

Uid GraphBuilder::convolution(op::Convolution::Direction direction, Uid first, Uid second,
                              const Window& window, const Shape& made) {
    using enum op::Convolution::Direction;
    const Uid out = result(made);
    const Uid x = direction == Data ? out : first;
    const Uid w = direction == Weights ? out : second;
    const Uid dy = direction == Data ? first : second;
    add(op::Convolution{direction, x, w, direction == Forward ? out : dy, window.pre_padding,
                        window.post_padding, window.stride, window.dilation});
    return out;
}

Uid GraphBuilder::pointwise(PointwiseMode mode, const std::vector<Uid>& operands,
                            const op::PointwiseSettings& settings) {
    for (const auto& setting :
         {settings.relu_lower_clip, settings.relu_upper_clip, settings.relu_lower_clip_slope,
          settings.swish_beta, settings.elu_alpha, settings.softplus_beta}) {
        require_expressible(std::isfinite(setting.value_or(0)), "a setting is not a finite number");
    }
    const auto operand = [&](std::size_t i) {
        return i < operands.size() ? op::Port(operands[i]) : std::nullopt;
    };
    const Uid out = add(op::Pointwise{mode, operands.at(0), operand(1), operand(2), result(), settings}).out;
    if (pointwise_signatures[mode].gives_boolean) {
        (*this)[out].type = DataType::Boolean;
    }
    return out;
}

Uid GraphBuilder::gather(Uid x, Uid indices, std::int64_t axis) {
    const Uid y = add(op::Gather{x, indices, result(), axis}).y;
    (*this)[y].type = (*this)[x].type;
    return y;
}

Uid GraphBuilder::in_integers(Uid result) {
    graph_.nodes.back().compute_type = (*this)[result].type = DataType::Int32;
    return result;
}

double GraphBuilder::longest_sum() const {
    std::int64_t terms = 1;
    for (const Node& node : graph_.nodes) {
        if (const auto* conv = std::get_if<op::Convolution>(&node.op)) {
            terms = std::max(terms, product(std::span(graph_.tensor(conv->w).dims).subspan(1)));
        } else if (const auto* matmul = std::get_if<op::Matmul>(&node.op)) {
            terms = std::max(terms, graph_.tensor(matmul->a).dims.back());
        }
    }
    return static_cast<double>(terms);
}

void GraphBuilder::add_opaque(const std::string& type, const std::vector<Uid>& reads,
                              const std::vector<Uid>& writes) {
    graph_.nodes.push_back(
        {.type = type,
         .reads = reads,
         .writes = writes,
         .other_keys = {OtherKey{"input_tensor_uids", json::Writer().value(reads).text()},
                        OtherKey{"output_tensor_uids", json::Writer().value(writes).text()}}});
}

Uid GraphBuilder::reduction(op::Reduction::Mode mode, Uid in, const Dims& made) {
    using enum op::Reduction::Mode;
    if (made == (*this)[in].dims) {  // A reduction node must have an axis to reduce.
        return pointwise(mode == Norm1 || mode == Norm2 ? PointwiseMode::Abs : PointwiseMode::Identity, {in});
    }
    return add(op::Reduction{mode, in, result({.dims = with_rank(made, 1)})}).out;
}

Uid GraphBuilder::pooling(op::Resample::Mode mode, Uid x, const Window& window, const Shape& made) {
    return add(resample(false, mode, x, result(made), window)).y;
}

Uid GraphBuilder::pooling_backward(op::Resample::Mode mode, Uid dy, const Window& window, const Shape& made) {
    op::Resample pool = resample(true, mode, result(made), dy, window);
    if (mode == op::Resample::Mode::MaxPool) {
        pool.index = input("index", {DataType::Int32, (*this)[dy].dims, (*this)[dy].strides});
    }
    return add(pool).x;
}

DataType GraphBuilder::compute_type() const {
    if (graph_.compute_type != DataType::Unset) {
        return graph_.compute_type;
    }
    const auto has = [&](DataType type) { return std::ranges::count(tensors(), type, &Tensor::type) > 0; };
    const auto is_real = [](const Tensor& tensor) { return !tensor.is_virtual && is_floating(tensor.type); };
    if (tensors().empty() || std::ranges::any_of(tensors(), is_real)) {
        return has(DataType::Double) ? DataType::Double : DataType::Float;
    }
    if (has(DataType::Int64)) {
        return DataType::Int64;
    }
    return tensors().front().type == DataType::Int32 ? DataType::Int32 : DataType::Float;
}

Graph GraphBuilder::finish() const {
    Graph graph = graph_;
    graph.io_type = tensors().empty() ? DataType::Float : tensors().front().type;
    graph.compute_type = graph.intermediate_type = compute_type();
    for (Node& node : graph.nodes) {
        node.compute_type = node.compute_type == DataType::Unset ? graph.compute_type : node.compute_type;
    }
    validate(graph);
    return graph;
}

}  // namespace claimgate
