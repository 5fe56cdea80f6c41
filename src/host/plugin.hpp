#pragma once

#include <condition_variable>
#include <filesystem>
#include <memory>
#include <mutex>

#include "host/worker.hpp"

namespace claimgate {

using Deadline = std::chrono::steady_clock::time_point;

// One plugin and its workers, which are started as threads need them, up to the plugin's own limit.
class Plugin {
public:
    // Throws PluginNotLoaded.
    explicit Plugin(WorkerOptions options);

    const PluginInfo& info() const { return info_; }
    // Whether it wraps this library, or one in this folder.
    bool has_loaded(const std::filesystem::path& library) const;

    // One answer for each request; safe from any thread. A fault costs only its own request: the worker
    // is replaced, and if it had seen other cases the request is tried once more.
    std::vector<Answer> ask(std::span<const Request> batch);

    // Several requests about one case, each to the same worker. `talk` gives the answer that ended them. If
    // that is a fault, all of `talk` is tried once more, as for one request.
    using Ask = std::function<Answer(const Request&)>;
    using Talk = std::function<Answer(const Ask&)>;
    Answer converse(std::string_view case_key, const Talk& talk);

    // While no other thread uses the plugin.
    void set_timeout(std::chrono::duration<double> timeout) { options_.timeout = timeout; }
    // After the deadline, a case that hangs is not tried a second time.
    void set_deadline(Deadline deadline) { deadline_ = deadline; }

    // Ends the idle workers, so that the next request goes to a new one.
    void retire_workers();

private:
    class Lease;

    std::vector<Answer> ask_until_fault(std::unique_ptr<Worker>& worker,
                                        std::span<const Request> batch) const;
    void recover(std::unique_ptr<Worker>& worker, std::string_view case_key, Answer& answer,
                 const std::function<Answer()>& try_again) const;

    WorkerOptions options_;
    PluginInfo info_;
    Deadline deadline_ = Deadline::max();

    std::mutex mutex_;
    std::condition_variable returned_;
    std::vector<std::unique_ptr<Worker>> idle_;
    std::uint32_t leased_ = 0;
};

}  // namespace claimgate
