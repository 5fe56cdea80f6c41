#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "graph/native_onednn.hpp"
#include "import/case_builder.hpp"

// The syntax of oneDNN's verbose lines, from 2.0 to 3.x. Everything borrows from the line's text, and
// throws Inexpressible, or another Error if that is malformed.
namespace claimgate::importing {

// "src:f32:a:blocked:aBcd8b::f0", or in older releases "src_f32::blocked:aBcd8b:f0".
struct Descriptor {
    std::string_view name;
    DataType type = DataType::Float;
    std::string_view tag;              // Axes as letters, outermost first. Capitals and digits are blocks.
    Dims strides;                      // Given only if there are gaps.
    bool is_u4 = false;                // Its type is then Int4.
    std::optional<std::int64_t> mask;  // Of a matmul's bias: a bit for each axis that it spans.

    bool is_any = false;     // The primitive chose the layout.
    bool is_opaque = false;  // It holds more than the elements, or holds them in a way that has no tag.

    // Nothing if the layout is blocked or opaque.
    std::optional<Dims> strides_for(const Dims& dims) const;
};

// "eltwise_relu:0.1" is a name and its arguments.
struct PostOp {
    std::string_view name;
    std::vector<std::string_view> arguments;
};

// How the scales or the zero points of one argument are laid out.
struct Quantisation {
    std::int64_t mask;
    DataType type;
    bool is_u4 = false;
    Dims groups;
    bool is_host_scalar = false;
};
using Quantisations = std::map<std::string_view, Quantisation>;

// "convolution,jit:avx2,forward_training,DESCRIPTORS,ATTRIBUTES,AUXILIARY,PROBLEM".
struct PrimitiveLine {
    explicit PrimitiveLine(std::string_view record);

    bool is_forward() const { return !propagation.starts_with("backward"); }

    // The `nth` descriptor that has one of these names.
    const Descriptor* find(std::initializer_list<std::string_view> names, int nth = 0) const;
    const Descriptor& get(std::initializer_list<std::string_view> names, int nth = 0) const;
    // The auxiliary field "alg:pooling_max" has the key "alg".
    std::optional<std::string_view> find_setting(std::string_view key) const;
    std::string_view setting(std::string_view key) const;
    bool has_flag(char flag) const { return setting("flags").find(flag) != std::string_view::npos; }

    // A problem such as "2x3:3x4".
    std::vector<Dims> shapes(std::size_t least) const;
    // A problem such as "mb2_ic3oc8_iw9kw3".
    std::int64_t size(std::string_view key, std::optional<std::int64_t> fallback = {}) const;
    // The values of those among PREFIXd, PREFIXh and PREFIXw that the line has.
    Dims spatial(char prefix) const;

    std::string_view kind;
    std::string_view propagation;
    std::vector<Descriptor> descriptors;
    std::vector<PostOp> post_ops;
    Quantisations scales, zero_points;  // By argument, such as "wei". oneDNN 2 has scales for "output".
    native::MathMode math_mode = native::MathMode::Strict;
    bool math_mode_takes_integers = false;
    std::string_view auxiliary;
    std::string_view problem;

private:
    void read_attributes(std::string_view text);
    void read_attribute(std::string_view attribute);
    std::optional<std::int64_t> find_size(std::string_view key) const;
};

DataType onednn_type(std::string_view word);

}  // namespace claimgate::importing
