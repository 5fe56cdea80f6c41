#pragma once

#include "import/onednn/lowering.hpp"

// The primitives that slide a window or sum products.
namespace claimgate::importing {

// Such as mb, ic, ih and iw, for "ic" and 'i'.
Dims image_of(const PrimitiveLine& line, std::string_view channels, char prefix);

Candidate logged_convolution(PrimitiveLowering& to);
Candidate logged_inner_product(PrimitiveLowering& to);
Candidate logged_matmul(PrimitiveLowering& to);
Candidate logged_pooling(PrimitiveLowering& to);

}  // namespace claimgate::importing
