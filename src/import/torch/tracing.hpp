#pragma once

#include "import/findings.hpp"
#include "os/process.hpp"

namespace claimgate::importing {

struct Trace {
    os::Exit ending;
    std::optional<Findings> findings;  // Nothing if the program ran no PyTorch op.
    std::vector<std::string> faults;   // Why the findings are not all that was asked for.
};

// Runs the program in the foreground, with the recorder in each Python that it starts. Each of `kept` is
// MODULE:NAME.
Trace trace_program(const std::vector<std::string>& command, const std::vector<std::string>& kept);

// The word of a command by which a person would call it, such as "train.py".
std::string script_of(const std::vector<std::string>& command);

}  // namespace claimgate::importing
