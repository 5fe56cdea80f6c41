#pragma once

#include <chrono>
#include <string>

#include "os/process.hpp"

namespace claimgate::evidence {

struct Bounds {
    std::chrono::duration<double> time{5};
    std::size_t output = 1 << 20;  // For both streams together.
};

struct Finished {
    // These stand in for the status of a program that gave none, as in timeout(1) and the shells.
    static constexpr int timed_out = 124;
    static constexpr int overflowed = 125;
    static constexpr int not_started = 127;

    int status = 0;      // Minus the signal, if one ended it.
    std::string ending;  // Such as "exited with status 3".
    std::string output;
    std::string errors;
};

// Runs a program with no shell and no input. Nothing of its process group is left afterwards. Throws
// Interrupted after Ctrl-C.
Finished run_bounded(const os::Command& command, const Bounds& bounds = {});

// The first line that a program answers with, on either stream. Nothing if it fails.
std::optional<std::string> first_line_of(std::vector<std::string> arguments);

}  // namespace claimgate::evidence
