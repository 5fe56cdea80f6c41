#pragma once

#include "graph/onednn_algorithms.hpp"
#include "import/onednn/line.hpp"

namespace claimgate::importing {

// The case of one verbose line, under construction: what it means in nodes, and its native form.
class PrimitiveLowering {
public:
    // One tensor, as the graph has it and as the primitive sees the same buffer.
    struct Argument {
        native::Role role;
        Descriptor descriptor;
        Shape shape;
        Shape seen;
    };

    PrimitiveLowering(const PrimitiveLine& source, native::Primitive primitive);

    Shape shape_of(const Descriptor& descriptor, const Dims& dims);
    // Gives channels-last strides, for a layout that strides cannot express.
    Shape replaced_layout(const Descriptor& descriptor, const Dims& dims);
    Argument argument(native::Role role, const Descriptor& descriptor, const Dims& dims);

    Uid read(const Argument& argument, const std::string& name);
    // Names a tensor in the native form that the primitive sees as packed, with these dims.
    Uid bind(native::Role role, Uid uid, const Dims& dims);
    // The oneDNN plugin then goes by the nodes, and never calls that optimized. The summary says so.
    void drop_native_form(const std::string& reason) { why_not_native_ = reason; }

    // Each applies what the line has for an argument such as "src", if it has any.
    Uid less_zero_points(Uid x, std::string_view argument);
    Uid scaled(Uid x, std::string_view argument);
    // Reads an operand of a sum of products, less its zero points.
    Uid read_factor(const Argument& argument, const std::string& name);
    // Takes such a sum through the scales of its operands. The weights' may have `channel_mask`, and then
    // vary along `channel_axis` of the sum.
    Uid scaled_sum(Uid sum, std::size_t channel_axis, std::int64_t channel_mask);

    Uid eltwise(const native::OnednnPostOp& step, Uid x);
    Uid binary(std::string_view algorithm, Uid a, Uid b);

    // Applies the line's post-ops to `result`, and ends the case there.
    Candidate finish(Uid result, const std::string& name, const Argument& destination);

    const PrimitiveLine& line;
    CaseBuilder builder;
    native::OnednnProblem problem;
    double typical_result = 1;  // The destination's scale is drawn to suit it.

private:
    bool sums_products() const { return problem.primitive <= native::Primitive::Matmul; }
    native::OnednnArgument native_argument(const Argument& argument, Uid uid) const;
    Uid with_offset_of_u4(PointwiseMode mode, Uid x);
    Uid read_quantisation(native::Role role, const Dims& dims, const Quantisation& given, double low,
                          double high);
    Uid with_scales(PointwiseMode mode, Uid x, native::Role role, const Quantisation& given, double about);
    Uid read_zero_points(native::Role role, const Dims& dims, const Quantisation& given);
    Uid with_output_scales(Uid result);
    Uid quantised(Uid result, const Descriptor& destination);
    Uid post_op(const PostOp& post_op, Uid x, const Argument& destination);
    Uid sum_post_op(const PostOp& post_op, Uid x, const Argument& destination);

    Quantisations scales_, zero_points_;  // Those that are yet to be applied.
    std::vector<DataType> factor_types_;
    bool sums_exactly_ = true;
    op::Port addend_;
    std::string why_not_native_;
};

// `dims` with 1 on each axis whose bit is not set.
Dims masked(Dims dims, std::int64_t mask);
op::PointwiseSettings settings_for(const native::Algorithm& algorithm, float alpha);
// Under the name and with the settings that oneDNN 3 gives the same function.
native::OnednnPostOp eltwise_step(std::string_view algorithm, double alpha, double beta);

}  // namespace claimgate::importing
