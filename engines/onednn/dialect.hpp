#pragma once

#include <span>

#include "graph/onednn_algorithms.hpp"
#include "onednn/binding.hpp"
#include "onednn/program.hpp"

namespace claimgate::onednn {

// Everything that oneDNN is told when it is asked for a primitive.
struct Request {
    struct Argument {
        int id;
        const Layout* layout;
    };
    const Operation& operation;
    dnnl_prop_kind_t pass;
    std::span<const Argument> arguments;
    dnnl_engine* engine;
    const dnnl_primitive_attr* attributes;
    const dnnl_primitive_desc* forward_hint = nullptr;

    // Null for an argument that is not there.
    const Layout* operator[](int id) const;
    bool is_forward() const { return pass == dnnl_forward_inference || pass == dnnl_forward_training; }
};

// What the two major versions of oneDNN's C interface spell differently. The headers at hand describe only
// one of them, so each dialect declares its own functions and constants.
class Dialect {
public:
    virtual ~Dialect() = default;

    virtual Owned<Layout> layout(const View& view) const = 0;
    // The view's dims and type, arranged as a dnnl_format_tag_t says.
    virtual Owned<Layout> tagged_layout(const View& view, int tag) const = 0;
    virtual void append_sum(dnnl_post_ops* chain, const Sum& sum) const = 0;
    // The operand holds scales or zero points.
    virtual void set_quantisation(dnnl_primitive_attr* attributes, const Operand& operand) const = 0;
    virtual void append_eltwise(dnnl_post_ops* chain, const Eltwise& eltwise) const = 0;
    virtual Descriptor describe(const Request& request) const = 0;
    // An Operand's argument, as this version numbers it.
    virtual int argument_number(int argument) const = 0;
};

std::unique_ptr<Dialect> dialect_2(const os::SharedLibrary& library);
std::unique_ptr<Dialect> dialect_3(const os::SharedLibrary& library, int minor_version);

// Whether scales or zero points need no more than a mask to describe them.
bool has_only_a_mask(const Operand& operand);

// Declines a type that oneDNN 2 and 3 do not both have.
int common_type_code(DataType type);

// Declines one that is not known.
const native::Algorithm& algorithm_named(std::string_view name);
// Both versions number these alike.
inline dnnl_alg_kind_t code_of(const Binary& binary) {
    return static_cast<dnnl_alg_kind_t>(algorithm_named(binary.algorithm).code_in_3);
}

// Pooling takes a dilation, which a graph cannot ask for.
inline constexpr dnnl_dims_t no_gaps{};

}  // namespace claimgate::onednn
