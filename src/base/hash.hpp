#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "os/sha256.hpp"

namespace claimgate {

class Sha256 {
public:
    void add(std::string_view bytes) { state_.add(bytes); }
    // 64 lower-case hex digits. Nothing may be added afterwards.
    std::string finish();

private:
    os::Sha256 state_;
};

std::string sha256(std::string_view bytes);

// 64-bit FNV-1a: quick, and the same on every platform and in every release.
constexpr std::uint64_t fnv1a(std::string_view bytes) {
    std::uint64_t hash = 0xcbf29ce484222325;
    for (const char byte : bytes) {
        hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
    }
    return hash;
}

}  // namespace claimgate
