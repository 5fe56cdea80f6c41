#include "base/hash.hpp"

#include <array>

#include <mbedtls/md.h>

namespace claimgate {

struct Sha256::State {
    mbedtls_md_context_t context;
};

Sha256::Sha256() : state_(std::make_unique<State>()) {
    mbedtls_md_init(&state_->context);
    if (mbedtls_md_setup(&state_->context, mbedtls_md_info_from_type(MBEDTLS_MD_SHA256), 0) != 0) {
        throw std::bad_alloc();
    }
    mbedtls_md_starts(&state_->context);
}

Sha256::~Sha256() {
    mbedtls_md_free(&state_->context);
}

void Sha256::add(std::string_view bytes) {
    mbedtls_md_update(&state_->context, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

std::string Sha256::finish() {
    std::array<unsigned char, 32> digest{};
    mbedtls_md_finish(&state_->context, digest.data());
    std::string hex;
    for (const unsigned char byte : digest) {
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
