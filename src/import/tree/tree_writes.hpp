#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/files.hpp"

namespace claimgate::importing {

// What an import does to one sweep's folder.
struct FolderWrite {
    fs::path folder;
    // By path within the folder, in the order in which to write them: sweep.json comes last, so that it
    // never lists a case whose data is missing.
    // One with no content is deleted, and so is a folder that this leaves empty.
    std::vector<std::pair<fs::path, std::optional<std::string>>> files;
};

// Makes all of the writes or, if one fails, takes back the others and throws an Error. A new folder
// appears whole, even if the process is killed.
void write_all(const std::vector<FolderWrite>& writes);

// The text of a sweep with further cases after its last. No byte that was there changes.
std::string with_cases_added(const std::string& sweep, const std::vector<std::string>& cases);

// The text of a sweep without these cases, of which it must have others.
std::string with_cases_removed(const std::string& sweep, const std::set<std::string>& ids);

}  // namespace claimgate::importing
