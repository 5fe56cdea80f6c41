#pragma once

#include "evidence/collection.hpp"

namespace claimgate::evidence {

// What the receiver of an archive learns. Intact means unchanged by accident: anyone can write an archive
// that agrees with itself.
struct Inspection {
    std::vector<std::string> faults;
    std::size_t members = 0;
    // Set only if there is no fault. Its verdicts are worked out again from the stored outputs.
    std::optional<Collection> collection;
};

// Any bytes at all give an answer, and nothing is written to disk.
Inspection inspect(std::string_view bytes);

// Throws an Error only if the file cannot be read.
Inspection inspect_file(const fs::path& file);

}  // namespace claimgate::evidence
