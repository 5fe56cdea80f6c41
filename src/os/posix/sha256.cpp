#include "os/sha256.hpp"

#include <mbedtls/md.h>

namespace claimgate::os {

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

Sha256::Digest Sha256::finish() {
    Digest digest{};
    mbedtls_md_finish(&state_->context, digest.data());
    return digest;
}

}  // namespace claimgate::os
