#pragma once

#include <map>

#include "graph/builder.hpp"
#include "import/findings.hpp"
#include "tensor/fills.hpp"

namespace claimgate::importing {

// Builds a graph together with its metadata and golden data.
class CaseBuilder : public GraphBuilder {
public:
    // An input that holds one value throughout.
    Uid constant(const std::string& name, double value, const Shape& shape);
    // The same, with one element, and the type and rank of another tensor.
    Uid constant_like(const std::string& name, double value, Uid other);
    // An input that holds these values in row-major order, over and over.
    Uid listed(const std::string& name, std::vector<double> values, const Shape& shape);
    void fill_with(Uid uid, std::vector<double> values) { fills_[uid] = {.values = std::move(values)}; }
    // Has an input drawn from this range.
    void draw_from(Uid uid, double low, double high);
    // Fills one input with the products of two others, which get listed values from their ranges.
    void fill_with_product(Uid uid, Uid a, Uid b);
    void attach_golden(Uid uid, std::string bytes) { golden_[uid] = std::move(bytes); }
    // Goes into the metadata as {group: {key: text}}.
    void remark(const std::string& group, const std::string& key, const std::string& text) {
        remarks_[group][key] = text;
    }

    Uid named(std::string_view name) const;

    // Along the last axis.
    Uid softmax(Uid x) { return add(op::Softmax{x, result()}).s; }
    // Takes six nodes. `reduced` is the dims of x, with 1 on the reduced axes.
    Uid log_softmax(Uid x, const Dims& reduced);
    // One number for each block of a tensor with these dims, repeated throughout the block.
    Uid spread_over_blocks(Uid numbers, const Dims& dims, const Dims& block);
    // Lets a kernel round the tensor to a narrower type first.
    Uid maybe_narrowed(Uid x, DataType type);

    // Each gives y or dx. Statistics are float tensors, and they and other gradients become outputs.
    struct Statistics {
        bool saved = false;
        bool running = false;
    };
    Uid batchnorm_inference(Uid x, Uid mean, Uid variance, Uid scale, Uid bias, double epsilon);
    Uid batchnorm_training(Uid x, Uid scale, Uid bias, double epsilon, Statistics statistics);
    Uid batchnorm_backward(Uid dy, Uid x, Uid scale, bool saved_statistics);
    Uid rms_norm(Uid x, Uid scale, op::Port bias, double epsilon);
    op::Layernorm layernorm(Uid x, Uid scale, Uid bias, double epsilon, std::size_t axes,
                            bool saved_statistics);
    // Of a tensor in_groups(), each group is a row of a layernorm that neither scales nor shifts.
    Uid normalized_groups(Uid x, double epsilon);

    // The fills of the inputs that hold given values.
    Fills listed_fills() const;
    // Throws an Error if the graph is not valid.
    Candidate candidate() const;

private:
    struct Fill {
        double low = 0, high = 0;
        std::vector<double> values;  // If there are any, in place of that range.
    };

    op::Port statistic_if(bool wanted, const std::string& name) {
        return wanted ? inferred(name) : op::Port();
    }
    std::string metadata_text() const;

    std::map<Uid, Fill> fills_;
    std::map<Uid, std::string> golden_;
    std::map<std::string, std::map<std::string, std::string>> remarks_;
};

// Keeps the padding after `extent` if it gives that many positions; else takes the least that does.
void fit_padding(Window& window, std::size_t axis, std::int64_t extent, std::int64_t positions);
// A dense image of so many elements, as [batch, group, channel, position].
Shape in_groups(std::int64_t batch, std::int64_t channels, std::int64_t elements, std::int64_t groups,
                bool has_channels_last);
// The same elements, with the last two axes swapped.
Shape transposed(Shape shape);
// The same elements, with this axis moved to the end.
Shape with_axis_last(Shape shape, std::size_t axis);

}  // namespace claimgate::importing
