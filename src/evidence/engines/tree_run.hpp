#pragma once

#include "catalog/discovery.hpp"
#include "evidence/subject.hpp"
#include "gate/gate.hpp"

namespace claimgate::evidence {

// Runs the maintainer's tree on one engine after another, within the room that an archive has.
class TreeRunner {
public:
    // Throws an Error if the tree cannot be read.
    explicit TreeRunner(const Options& options);

    // `fleet` was loaded for one named engine. The result is redacted.
    TreeRun run(const Fleet& fleet, const Redactor& redact, std::string& log);

private:
    const Options& options_;
    Discovery tree_;
    std::optional<std::string> revision_;
    std::uint64_t room_for_observations_;
    std::uint64_t room_for_failures_;
};

// The gate's options for a collection.
GateOptions gate_options(const Fleet& fleet);

// The gate keeps the start of a long reason and the end of long output. This drops the word or line at
// each cut, since half of a private name would get past redaction.
Record without_cut_text(Record record);

}  // namespace claimgate::evidence
