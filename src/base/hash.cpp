#include "base/hash.hpp"

namespace claimgate {

std::string Sha256::finish() {
    std::string hex;
    for (const unsigned char byte : state_.finish()) {
        constexpr std::string_view digits = "0123456789abcdef";
        hex += {digits[byte >> 4], digits[byte & 15]};
    }
    return hex;
}

std::string sha256(std::string_view bytes) {
    Sha256 hash;
    hash.add(bytes);
    return hash.finish();
}

}  // namespace claimgate
