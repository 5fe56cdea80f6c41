#pragma once

#include "evidence/subject.hpp"

namespace claimgate::evidence {

inline constexpr std::string_view evidence_schema = "claimgate_evidence/1";

// An archive's name, and that of the folder in it, start so.
inline constexpr std::string_view archive_prefix = "claimgate-evidence-";
// Marks the observations in an archive, which count only once it has been checked.
inline constexpr std::string_view observation_run_id = "claimgate-evidence";

inline constexpr std::size_t max_rows = 32;

// Where, when and by what a collection was made.
struct Origin {
    SubjectKind subject = SubjectKind::Engines;
    std::string tool_version;
    std::string created_at;
    std::string platform;
    // Of the VMAFx checkout or the tree. It says nothing of what the binaries were built from.
    std::optional<std::string> checkout_revision;
};

// All that an archive holds, already redacted.
struct Collection {
    Origin origin;
    Machine machine;
    Setup setup;
    std::optional<std::string> pinned;
    std::vector<Row> rows;
};

}  // namespace claimgate::evidence
