#pragma once

#include "base/temporary.hpp"
#include "catalog/case.hpp"
#include "import/findings.hpp"
#include "import/python_helper.hpp"
#include "results/record.hpp"

// Checks of a user's function against its PyTorch reference. docs/check.md is their manual.
namespace claimgate::checks {

// What python/claimgate/checking/record.py made of one call: a form, a kernel, and the bytes of each example.
class RecordedCheck {
public:
    // Throws an Error if no graph can hold it.
    explicit RecordedCheck(const importing::PythonHelper::Reply& reply);

    // Its examples are files that last as long as this does.
    Case as_case() const;
    // Adds it to a tree, with its examples. False if the tree had it.
    bool pin(const fs::path& tree) const;

private:
    importing::Candidate candidate_;
    TemporaryFolder folder_;
};

// Adds to an open object what a person or a script needs to know of one check.
void write_verdict(json::Writer& out, Outcome outcome, const std::string& reason, const Checks& checks);

// Each note on the check, worded to follow "The check".
std::vector<std::string> told(const Checks& checks);

}  // namespace claimgate::checks
