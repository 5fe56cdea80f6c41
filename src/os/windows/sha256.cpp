#include "os/sha256.hpp"

#include <stdexcept>

#include "os/windows/win32.hpp"

// It needs <windows.h> first.
#include <bcrypt.h>

namespace claimgate::os {
namespace {

void check(NTSTATUS status) {
    if (status < 0) {
        throw std::runtime_error("the system cannot compute SHA-256: status " + std::to_string(status));
    }
}

BCRYPT_ALG_HANDLE algorithm() {
    static void* const opened = [] {
        BCRYPT_ALG_HANDLE handle = nullptr;
        check(::BCryptOpenAlgorithmProvider(&handle, BCRYPT_SHA256_ALGORITHM, nullptr, 0));
        return handle;
    }();
    return opened;
}

}  // namespace

struct Sha256::State {
    BCRYPT_HASH_HANDLE hash = nullptr;
};

Sha256::Sha256() : state_(std::make_unique<State>()) {
    check(::BCryptCreateHash(algorithm(), &state_->hash, nullptr, 0, nullptr, 0, 0));
}

Sha256::~Sha256() {
    ::BCryptDestroyHash(state_->hash);
}

void Sha256::add(std::string_view bytes) {
    for (; !bytes.empty(); bytes.remove_prefix(portion(bytes.size()))) {
        auto* start = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data()));
        check(::BCryptHashData(state_->hash, start, portion(bytes.size()), 0));
    }
}

Sha256::Digest Sha256::finish() {
    Digest digest{};
    check(::BCryptFinishHash(state_->hash, digest.data(), static_cast<ULONG>(digest.size()), 0));
    return digest;
}

}  // namespace claimgate::os
