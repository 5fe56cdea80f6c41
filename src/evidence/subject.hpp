#pragma once

#include <memory>

#include "evidence/machine.hpp"
#include "evidence/row.hpp"
#include "gate/options.hpp"
#include "results/run_info.hpp"

namespace claimgate::evidence {

struct Options {
    SubjectKind subject = SubjectKind::Engines;
    std::vector<std::string> backends;
    int device_index = 0;
    std::optional<double> timeout_seconds;  // Each subject has its own default.
    std::vector<std::string> also_hidden;
    std::vector<std::string> revealed;

    // Only the engines subject uses this.
    FleetOptions fleet;
    std::optional<fs::path> tree;
    Selection selection;
    VerificationOptions verification;  // Of the tree.

    // Only the vmaf subject uses this.
    std::optional<fs::path> vmaf_binary;
    std::optional<fs::path> build_folder;
};

// A file that takes part in the attempts.
struct Artifact {
    std::string role;
    std::string path;
    std::string version;
    std::string sha256;

    // The hash is empty if the file cannot be read.
    static Artifact of_file(std::string role, const fs::path& file, std::string version = {});
};

struct Offer {
    std::string backend;
    std::string device;
};

// What a subject has on this machine.
struct Setup {
    std::vector<Artifact> artifacts;
    std::vector<Offer> offers;  // The backends worth trying, other than the CPU.
    std::vector<std::string> problems;
    std::vector<std::string> backends_in_help;  // Those that the subject's own help text names.
};

// What the collector gathers evidence about. It gives facts; verdicts are for its Rules.
class Subject {
public:
    virtual ~Subject() = default;

    // The folder that the fixture or the tree comes from.
    virtual std::optional<fs::path> checkout() const = 0;
    virtual Setup look_around(const Machine& machine) = 0;
    // What the CPU row is compared with, as JSON that holds nothing private.
    virtual std::optional<std::string> pinned_outputs() const = 0;

    // Fills in what happened to `row.backend`. The collector redacts all but `row.tree` afterwards.
    virtual void attempt(Row& row, const fs::path& scratch, const Redactor& redact) = 0;
};

// The commit that `folder` is checked out at, if git knows of one.
std::optional<std::string> revision_of(const fs::path& folder);

}  // namespace claimgate::evidence
