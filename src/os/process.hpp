#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "os/stream.hpp"

namespace claimgate::os {

struct Command {
    std::vector<std::string> arguments;              // The program first: a path, or a name to find on PATH.
    std::map<std::string, std::string> environment;  // Laid over this process's own.
};

struct Exit {
    int status = 0;  // Meaningful when there was no signal.
    int signal = 0;  // On Windows, the code of an exception that nothing caught.

    bool succeeded() const { return status == 0 && signal == 0; }
    // "exited with status 3", or "was ended by signal 11 (Segmentation fault)".
    std::string describe() const;
};

// A child in a process group of its own, with no shell in between. The group ends with this object.
class Process {
public:
    // Throws std::system_error if the program cannot be started.
    explicit Process(const Command& command);
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;
    ~Process() { kill(); }

    Stream& input() { return input_; }
    Stream& output() { return output_; }
    Stream& errors() { return errors_; }

    // How the child ended, if it does so within `limit`.
    std::optional<Exit> wait_for(Milliseconds limit);

    // Asks the whole group to end.
    void terminate() const;
    // Ends the whole group now, and says how the child ended.
    Exit kill();

private:
    std::intptr_t id_ = 0;
#ifdef _WIN32
    Handle job_;
    Handle handle_;
#endif
    std::optional<Exit> reaped_;
    Stream input_;
    Stream output_;
    Stream errors_;
};

// Runs a program to its end as a shell would, on this process's streams. Meanwhile Ctrl-C or a request to
// terminate ends that program and all below it, and not this one. Throws std::system_error if it cannot be
// started.
Exit run_in_foreground(const Command& command);

}  // namespace claimgate::os
