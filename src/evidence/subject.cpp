#include "evidence/subject.hpp"

#include <fstream>

#include "base/hash.hpp"
#include "evidence/bounded_run.hpp"

namespace claimgate::evidence {

Artifact Artifact::of_file(std::string role, const fs::path& file, std::string version) {
    Artifact artifact{std::move(role), file.string(), std::move(version)};
    if (std::error_code ignored; !fs::is_regular_file(file, ignored)) {
        return artifact;
    }
    // Piece by piece, since a GPU library can be gigabytes.
    std::ifstream in(file, std::ios::binary);
    Sha256 hash;
    for (std::string piece(1 << 16, '\0'); in.read(piece.data(), std::ssize(piece)) || in.gcount() > 0;) {
        hash.add({piece.data(), static_cast<std::size_t>(in.gcount())});
    }
    artifact.sha256 = in.eof() ? hash.finish() : "";
    return artifact;
}

std::optional<std::string> revision_of(const fs::path& folder) {
    auto line = first_line_of({"git", "-C", folder.string(), "rev-parse", "HEAD"});
    return line && line->find_first_not_of("0123456789abcdef") == std::string::npos ? line : std::nullopt;
}

}  // namespace claimgate::evidence
