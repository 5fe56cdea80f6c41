#include "import/case_builder.hpp"

#include <algorithm>
#include <cmath>

#include "base/json_writer.hpp"
#include "tensor/number_format.hpp"

namespace claimgate::importing {
namespace {

// Any tensor with more than one value is row-major.
std::string filled_with(const std::vector<double>& pattern, const Tensor& tensor) {
    std::string bytes(tensor.storage_bytes(), '\0');
    std::vector<double> values(tensor.storage_elements());
    for (std::size_t i = 0; i < values.size(); ++i) {
        values[i] = pattern[i % pattern.size()];
    }
    encode(tensor.type, values, std::as_writable_bytes(std::span(bytes)).data(), 1);
    return bytes;
}

void write_fill_value(json::Writer& out, double value) {
    std::isfinite(value) ? out.value(value) : out.value(sformat("{}", value));
}

}  // namespace

void fit_padding(Window& window, std::size_t axis, std::int64_t extent, std::int64_t positions) {
    require_expressible(window.pre_padding[axis] >= 0, "its padding is negative");
    if (window.post_padding[axis] < 0 || window.positions(axis, extent) != positions) {
        const std::int64_t lacking =
            window.span(axis, positions) - checked_add(extent, window.pre_padding[axis]);
        window.post_padding[axis] = std::max<std::int64_t>(0, lacking);
    }
    require_expressible(window.positions(axis, extent) == positions, "its padding is negative");
}

Shape in_groups(std::int64_t batch, std::int64_t channels, std::int64_t elements, std::int64_t groups,
                bool has_channels_last) {
    if (groups < 1 || channels % groups != 0 || elements == 0) {
        throw Error(sformat("{} do not split into {} groups", counted(channels, "channel"), groups));
    }
    const std::int64_t width = channels / groups;
    const std::int64_t positions = elements / batch / channels;
    Shape view{.dims = {batch, groups, width, positions}};
    if (has_channels_last) {
        view.strides = {channels * positions, width, 1, channels};
    }
    return view;
}

Shape transposed(Shape shape) {
    if (shape.dims.size() < 2) {
        throw Error(sformat("{} is not a matrix", describe(shape.dims)));
    }
    if (shape.strides.empty()) {
        shape.strides = packed_strides(shape.dims);
    }
    std::iter_swap(shape.dims.rbegin(), shape.dims.rbegin() + 1);
    std::iter_swap(shape.strides.rbegin(), shape.strides.rbegin() + 1);
    return shape;
}

Shape with_axis_last(Shape shape, std::size_t axis) {
    shape.strides = shape.strides.empty() ? packed_strides(shape.dims) : shape.strides;
    for (Dims* list : {&shape.dims, &shape.strides}) {
        const auto moved = list->begin() + static_cast<std::ptrdiff_t>(axis);
        std::rotate(moved, moved + 1, list->end());
    }
    return shape;
}

Uid CaseBuilder::listed(const std::string& name, std::vector<double> values, const Shape& shape) {
    const Uid uid = input(name, shape);
    fill_with(uid, std::move(values));
    return uid;
}

Uid CaseBuilder::constant(const std::string& name, double value, const Shape& shape) {
    require_expressible(round_to(shape.type, value) == value,
                        sformat("its {} is not a number of the type {}", name, data_types[shape.type]));
    return listed(name, {value}, shape);
}

Uid CaseBuilder::constant_like(const std::string& name, double value, Uid other) {
    const DataType type = (*this)[other].type == DataType::Double ? DataType::Double : DataType::Float;
    return constant(name, round_to(type, value), {type, Dims((*this)[other].rank(), 1)});
}

void CaseBuilder::draw_from(Uid uid, double low, double high) {
    if (!(*this)[uid].is_virtual) {
        fills_[uid] = {low, high};
    }
}

void CaseBuilder::fill_with_product(Uid uid, Uid a, Uid b) {
    // A list repeats. With a prime length, a kernel that takes another channel's scale goes wrong.
    constexpr std::int64_t period = 7;
    const auto listed_for = [&](Uid factor) {
        Fill& fill = fills_[factor];
        const std::int64_t count =
            fill.values.empty() ? std::min((*this)[factor].element_count(), period) : 0;
        for (std::int64_t i = 0; i < count; ++i) {
            const double share = static_cast<double>((3 * i + 2) % period) / period;
            fill.values.push_back(round_to((*this)[factor].type, std::lerp(fill.low, fill.high, share)));
        }
        return fill.values;
    };
    const std::vector<double> first = listed_for(a);
    const std::vector<double> second = listed_for(b);
    std::vector<double> products(
        std::min<std::size_t>(std::max(first.size(), second.size()), (*this)[uid].element_count()));
    for (std::size_t i = 0; i < products.size(); ++i) {
        products[i] = round_to((*this)[uid].type, first[i % first.size()] * second[i % second.size()]);
    }
    fill_with(uid, products);
}

Uid CaseBuilder::named(std::string_view name) const {
    return std::ranges::find(tensors(), name, &Tensor::name)->uid;
}

Uid CaseBuilder::spread_over_blocks(Uid numbers, const Dims& dims, const Dims& block) {
    const Uid ones = constant("ones", 1, {DataType::Float, dims, Dims(dims.size(), 0)});
    return add(op::BlockScaleDequantize{ones, numbers, result(), block}).y;
}

Uid CaseBuilder::maybe_narrowed(Uid x, DataType type) {
    const Uid narrow = pointwise(PointwiseMode::Identity, {x});
    (*this)[narrow].type = type;
    return narrow;
}

Uid CaseBuilder::log_softmax(Uid x, const Dims& reduced) {
    using enum PointwiseMode;
    const Uid shifted = pointwise(Sub, {x, reduction(op::Reduction::Mode::Max, x, reduced)});
    const Uid powers = pointwise(Exp, {shifted});
    const Uid total = reduction(op::Reduction::Mode::Add, powers, reduced);
    return pointwise(Sub, {shifted, pointwise(Log, {total})});
}

Uid CaseBuilder::batchnorm_inference(Uid x, Uid mean, Uid variance, Uid scale, Uid bias, double epsilon) {
    return add(op::BatchnormInference{x, mean, variance, scale, bias, scalar("epsilon", epsilon), result()})
        .y;
}

Uid CaseBuilder::batchnorm_training(Uid x, Uid scale, Uid bias, double epsilon, Statistics statistics) {
    op::BatchnormTraining norm{x, scale, bias, scalar("epsilon", epsilon)};
    norm.prev_running_mean = statistic_if(statistics.running, "prev_running_mean");
    norm.prev_running_variance = statistic_if(statistics.running, "prev_running_variance");
    norm.momentum = statistics.running ? scalar("momentum", op::default_momentum) : op::Port();
    norm.y = result();
    norm.mean = statistic_if(statistics.saved, "mean");
    norm.inv_variance = statistic_if(statistics.saved, "inv_variance");
    norm.next_running_mean = statistic_if(statistics.running, "next_running_mean");
    norm.next_running_variance = statistic_if(statistics.running, "next_running_variance");
    return add(norm).y;
}

Uid CaseBuilder::batchnorm_backward(Uid dy, Uid x, Uid scale, bool saved_statistics) {
    const op::Port mean = statistic_if(saved_statistics, "mean");
    const op::Port inverse = statistic_if(saved_statistics, "inv_variance");
    return add(op::BatchnormBackward{
                   dy, x, scale, mean, inverse, {}, result(), inferred("dscale"), inferred("dbias")})
        .dx;
}

Uid CaseBuilder::rms_norm(Uid x, Uid scale, op::Port bias, double epsilon) {
    return add(op::RmsNorm{x, scale, scalar("epsilon", epsilon), bias, result()}).y;
}

op::Layernorm CaseBuilder::layernorm(Uid x, Uid scale, Uid bias, double epsilon, std::size_t axes,
                                     bool saved_statistics) {
    return add(op::Layernorm{
        x, scale, bias, scalar("epsilon", epsilon), result(), statistic_if(saved_statistics, "mean"),
        statistic_if(saved_statistics, "inv_variance"), static_cast<std::int64_t>(axes)});
}

Uid CaseBuilder::normalized_groups(Uid x, double epsilon) {
    const Shape row{DataType::Float, {1, 1, (*this)[x].dims[2], (*this)[x].dims[3]}};
    const Uid one = constant("one", 1, row);
    return layernorm(x, one, constant("zero", 0, row), epsilon, 2, false).y;
}

Fills CaseBuilder::listed_fills() const {
    Fills listed;
    for (const auto& [uid, fill] : fills_) {
        if (!fill.values.empty()) {
            listed[uid].recipe = ListFill{fill.values};
        }
    }
    return listed;
}

std::string CaseBuilder::metadata_text() const {
    json::Writer out;
    out.begin_object();
    if (std::ranges::any_of(fills_, [](const auto& entry) { return entry.second.values.size() > 1; })) {
        out.field("format_version", 2);
    }
    if (!fills_.empty()) {
        out.key("inputs").begin_object();
        for (const auto& [uid, fill] : fills_) {
            out.key(std::to_string(uid)).begin_object();
            if (fill.values.empty()) {
                out.field("kind", "free").field("lo", fill.low).field("hi", fill.high);
            } else if (fill.values.size() == 1) {
                write_fill_value(out.field("kind", "fixed").key("value"), fill.values.front());
            } else {
                out.field("kind", "values").key("values").begin_array();
                std::ranges::for_each(fill.values, [&](double value) { write_fill_value(out, value); });
                out.end_array();
            }
            out.end_object();
        }
        out.end_object();
    }
    for (const auto& [group, texts] : remarks_) {
        out.key(group).begin_object();
        for (const auto& [key, text] : texts) {
            out.field(key, text);
        }
        out.end_object();
    }
    return out.end_object().text();
}

Candidate CaseBuilder::candidate() const {
    Candidate candidate{.graph = write_graph(finish()), .metadata = metadata_text(), .golden = golden_};
    // Reading it back checks its native form.
    const json::Document document(candidate.graph, "");
    const Graph graph = parse_graph(document.root());
    candidate.depth = depth_for(graph, !golden_.empty());
    candidate.arithmetic = arithmetic_in(graph);
    for (const Tensor& tensor : tensors()) {
        if (golden_.empty() || tensor.is_virtual || tensor.baked) {
            continue;
        }
        const auto fill = fills_.find(tensor.uid);
        if (fill != fills_.end() && !fill->second.values.empty() && !golden_.contains(tensor.uid)) {
            candidate.golden[tensor.uid] = filled_with(fill->second.values, tensor);
        }
        require_expressible(std::ssize(candidate.golden[tensor.uid]) == tensor.storage_bytes(),
                            "the test has no data of the right type and size for a tensor");
    }
    return candidate;
}

}  // namespace claimgate::importing
