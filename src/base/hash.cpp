#include "base/hash.hpp"

#define XXH_INLINE_ALL
#include <array>
#include <fstream>

#include <xxhash.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace claimgate {

void Hash::add_file(const std::filesystem::path& file) {
    std::ifstream in(file, std::ios::binary);
    for (std::array<char, 1 << 16> piece; in.read(piece.data(), piece.size()) || in.gcount() > 0;) {
        add({piece.data(), static_cast<std::size_t>(in.gcount())});
    }
    if (!in.eof()) {
        throw Error({file.string()}, "cannot read the file");
    }
}

std::string Hash::finish() {
    return to_hex(state_.finish());
}

std::string sha256(std::string_view bytes) {
    Hash hash;
    hash.add(bytes);
    return hash.finish();
}

std::uint64_t quick_hash(std::span<const std::byte> bytes) {
    return XXH3_64bits(bytes.data(), bytes.size());
}

}  // namespace claimgate
