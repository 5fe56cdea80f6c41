#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "os/hasher.hpp"

namespace claimgate {

class Hash {
public:
    using Algorithm = os::Hasher::Algorithm;
    explicit Hash(Algorithm algorithm = Algorithm::Sha256) : state_(algorithm) {}

    void add(std::string_view bytes) { state_.add(bytes); }
    // Piece by piece, so it may have any size. Throws an Error that names the file.
    void add_file(const std::filesystem::path& file);
    // Lower-case hex digits. Nothing may be added afterwards.
    std::string finish();

private:
    os::Hasher state_;
};

std::string sha256(std::string_view bytes);

// As quick as memory can be read. It may differ between releases, so it is never stored.
std::uint64_t quick_hash(std::span<const std::byte> bytes);

// 64-bit FNV-1a: quick, and the same on every platform and in every release.
constexpr std::uint64_t fnv1a(std::string_view bytes) {
    std::uint64_t hash = 0xcbf29ce484222325;
    for (const char byte : bytes) {
        hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
    }
    return hash;
}

}  // namespace claimgate
