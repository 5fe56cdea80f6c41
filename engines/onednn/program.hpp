#pragma once

#include <functional>
#include <variant>

#include <oneapi/dnnl/dnnl_types.h>

#include "onednn/view.hpp"
#include "sdk/lowering.hpp"

// A graph restated as oneDNN primitives, in terms that hold for both major versions. A `dnnl_` constant is
// used only where the two agree on its value.
namespace claimgate::onednn {

struct Convolution {
    Dims stride, gaps, pre_padding, post_padding;  // A gap is the dilation less one.
    bool is_transposed = false;
};

struct InnerProduct {};

struct Matmul {};

struct Eltwise {
    std::string algorithm;  // Such as "eltwise_relu".
    float alpha = 0;
    float beta = 0;
};

struct Binary {
    std::string algorithm;
};

struct Select {};

struct Normalization {
    enum class Kind { Batch, Layer, Rms };
    Kind kind;
    float epsilon = 0;
    bool reads_statistics = false;  // Forward only; backward always reads them.
    bool shifts = true;
    bool scales = true;
    bool ends_in_relu = false;
    bool adds = false;  // Before that ReLU.
};

struct Reduction {
    dnnl_alg_kind_t algorithm;
    float power = 0;
};

struct Pooling {
    dnnl_alg_kind_t algorithm;
    Dims stride, window, pre_padding, post_padding;
};

struct Softmax {
    int axis;
    bool is_logarithm = false;
};

// A copy into another type or layout.
struct Reorder {};

using Operation = std::variant<Convolution, Matmul, Eltwise, Binary, Select, Normalization, Reduction,
                               Pooling, Softmax, Reorder, InnerProduct>;

// Adds what the destination held before.
struct Sum {
    float scale;
};

using PostOp = std::variant<Eltwise, Binary, Sum>;

// With one of these, DNNL_ARG_SRC names the source's scales or zero points, as oneDNN 3 numbers them.
inline constexpr int scales_of = 4096;
inline constexpr int zero_points_of = 8192;

// The argument that is a binary post-op's second input, as oneDNN 3 numbers it.
inline constexpr int post_op_base = 32768;
constexpr int post_op_argument(std::size_t index) {
    return post_op_base * static_cast<int>(index + 1) | DNNL_ARG_SRC_1;
}

struct Operand {
    int argument;  // A DNNL_ARG_ constant.
    View view;
    std::string layout;  // "any" or a tag, in which the primitive is to get a copy.
    // The axes along which scales or zero points vary, as bits.
    int mask = 0;
    Dims groups;
};

// One run of one primitive.
struct Call {
    Operation operation;
    std::vector<Operand> inputs;
    std::vector<Operand> outputs;
    dnnl_prop_kind_t pass = dnnl_forward_inference;
    std::vector<PostOp> post_ops;
    std::optional<View> addend;  // For a Sum.
    dnnl_fpmath_mode_t math_mode = dnnl_fpmath_mode_strict;
    bool math_mode_takes_integers = false;
    std::optional<int> overwritten;  // An input's argument. It is copied to the first output, and read there.
    bool is_native = false;          // Its layouts are then not ours to choose.
};

// Float arithmetic of our own, for the side inputs and outputs that oneDNN defines differently from the
// graph, such as a variance for an inverse deviation. All views are packed, and of one length.
struct Formula {
    struct Element {
        std::int64_t index;
        double a, b;  // From the first and the second input.
    };
    View output;
    std::vector<View> inputs;
    std::function<double(const Element&)> value;
};

// Copies a buffer of a 4-bit type to or from a view that has nibbles.
struct Repack {
    View from, to;
};

using Step = std::variant<Call, Formula, Repack>;

// Where a Storage lives: in the buffer of one of the graph's tensors, or else in memory of our own.
struct Block {
    std::optional<Uid> buffer;
    std::int64_t temporary_bytes = 0;
};

struct Program {
    std::vector<Step> steps;
    std::vector<Block> blocks;
    std::vector<Uid> late_scalars;
    std::string not_as_logged;  // Why it is not the problem that the case came from, if it is not.
};

// Declines what no primitive can express. Whether oneDNN implements the result is not asked here.
Program lower(const Graph& graph, int major_version, const sdk::LateScalars& known = {});

}  // namespace claimgate::onednn
