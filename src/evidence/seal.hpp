#pragma once

#include "evidence/archive.hpp"
#include "evidence/collection.hpp"

namespace claimgate::evidence {

inline constexpr std::string_view report_name = "report.md";
inline constexpr std::string_view diagnostics_name = "diagnostics.json";
inline constexpr std::string_view pinned_name = "pinned_outputs.json";
inline constexpr std::string_view checksums_name = "SHA256SUMS";
inline constexpr std::string_view manifest_name = "manifest.json";

// SHA-256 and size, by member.
struct Digest {
    std::string sha256;
    std::uint64_t size = 0;
};
using Digests = std::map<std::string, Digest, std::less<>>;

Digests digests_of(const Members& members);

// These two follow from the other members, byte for byte, which is how a change to either is caught with
// no file hashing itself. The first covers all but the two; the second, all but itself.
std::string checksums_text(const Digests& digests);
std::string manifest_text(const Collection& collection, const Digests& digests);

// A collection's members, with their checksums and manifest.
Archive seal(const Collection& collection);

struct Written {
    fs::path archive;
    std::string sha256;
    fs::path folder;  // The same members, unpacked, for the tester to read.
};

Written write_archive(const Archive& archive, Format format, const fs::path& out_folder);

}  // namespace claimgate::evidence
