#pragma once

#include <map>

#include "claims/sidecar.hpp"
#include "results/record.hpp"

namespace claimgate {

// Gathers what a run has shown, and writes it at the end.
class ClaimWriter {
public:
    struct Report {
        std::uint64_t files = 0;
        std::uint64_t added = 0;
        std::vector<std::string> removed;
        std::vector<std::string> errors;  // One for each file that could not be written.
    };

    // If `only_engine` is given, the records of other engines are ignored.
    ClaimWriter(fs::path tree, std::optional<std::string> only_engine)
        : tree_(std::move(tree)), only_engine_(std::move(only_engine)) {}

    void add(const Record& record);
    Report write() const;

private:
    // A million cases share a few engines and targets, so only their ids are kept one by one.
    struct CaseIds {
        std::vector<std::string> added;
        std::vector<std::string> removed;
    };
    using Changes = std::map<std::pair<std::string, Target>, CaseIds>;

    fs::path tree_;
    std::optional<std::string> only_engine_;
    std::map<std::string, Changes> by_sidecar_;
};

}  // namespace claimgate
