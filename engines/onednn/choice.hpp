#pragma once

#include "onednn/library.hpp"

namespace claimgate::onednn {

// The layouts in which a primitive is offered its tensors.
enum class Offer {
    OwnStrides,
    AnyWeights,  // Weights as the primitive likes them, and the rest as they are.
    AllPacked,   // The last resort: weights as it likes them, and the rest row-major.
    AsLogged,    // Each as its native form says.
};

// oneDNN's answer for one call.
struct Choice {
    Offer offer;
    std::shared_ptr<dnnl_primitive_desc> descriptor;
    std::string implementation;
    bool is_copy;   // The call is a Reorder of our own.
    bool reorders;  // It is, or needs one.

    // Names nest, as in "jit_uni_ncsp:conv+ref:any".
    bool is_reference() const { return implementation.find("ref") != std::string::npos; }
};

// One for each Call of a program, in order.
using Choices = std::vector<Choice>;

// What an integration would run: reordered weights, and other tensors in place wherever oneDNN takes that.
Choices choose_freely(const Library& library, const Program& program);
// Asks again, on the tensors' own strides, wherever a free choice reorders its weights.
Choices choose_in_place(const Library& library, const Program& program, Choices free);

// The tag under which an offer describes this operand, or nothing if it does so by strides.
std::string_view tag_in(const Operand& operand, Offer offer);

}  // namespace claimgate::onednn
