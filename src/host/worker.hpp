#pragma once

#include <array>
#include <chrono>
#include <functional>
#include <span>

#include "base/error.hpp"
#include "host/protocol.hpp"
#include "os/process.hpp"
#include "os/shared_memory.hpp"
#include "results/run_info.hpp"

namespace claimgate {

struct WorkerOptions {
    OpenRequest open;
    std::optional<std::string> python;           // The interpreter, if the plugin is a Python file.
    std::chrono::duration<double> timeout{300};  // For each request.
    // Given all that the engine prints, from any thread, in whole lines where it can be.
    std::function<void(std::string_view)> on_output;
    PluginSetup setup;  // What `open` was made from.
};

class PluginNotLoaded : public Error {
public:
    PluginNotLoaded(const std::string& file, Status status, const std::string& reason)
        : Error({file}, "the plugin does not load: " + reason), status_(status), reason_(reason) {}

    // Its runtime or its device is missing, rather than broken.
    bool is_absent() const { return status_ == Status::Unavailable; }
    const std::string& reason() const { return reason_; }

private:
    Status status_;
    std::string reason_;
};

// One process with one plugin open, seen from the parent. Any wait throws Interrupted after Ctrl-C.
class Worker {
public:
    // Throws PluginNotLoaded.
    explicit Worker(const WorkerOptions& options);
    ~Worker();

    const PluginInfo& plugin() const { return plugin_; }

    // Answers to the first requests: at least one, and none after a fault, which ends the worker's use.
    std::vector<Answer> ask(std::span<const Request> batch);

    // The latest cases, other than this one, that the worker was asked about; the oldest first.
    std::vector<std::string> cases_other_than(std::string_view case_key) const;

private:
    struct Exchange {
        std::vector<std::string> messages;
        std::vector<std::string> outputs;  // One for each request.
        Status ending = Status::Ok;        // Or Crashed, or TimedOut.
        std::string cause;
    };

    Exchange exchange(std::string_view frame, std::size_t requests, std::chrono::duration<double> timeout);
    void wait_for_answers(Exchange& exchange, std::chrono::duration<double> timeout);
    bool drain_output(Exchange& exchange);
    void pass_on_output(std::size_t size);
    void remember(std::string_view case_key);
    Answer read_answer(std::string_view message, const Request& request) const;

    const WorkerOptions& options_;
    os::SharedMemory memory_{protocol::Mailbox::size};
    protocol::Mailbox mailbox_{memory_.bytes()};
    os::Process process_;
    PluginInfo plugin_;
    std::string unfinished_line_;
    std::size_t printing_for_ = 0;
    bool is_talkative_ = false;
    std::array<std::string, 12> recent_cases_;
    std::size_t cases_seen_ = 0;
};

}  // namespace claimgate
