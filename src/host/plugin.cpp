#include "host/plugin.hpp"

#include <algorithm>

#include "os/system.hpp"

namespace claimgate {
namespace {

// Each holds a context on the device, which costs its memory, and they take turns on it anyway.
constexpr std::uint32_t workers_for_a_device = 4;

// A query's fault may lie in one engine's verdict alone.
std::string describe_fault(const Answer& answer) {
    const auto verdict = std::ranges::find_if(answer.verdicts, is_fault, &Verdict::status);
    const bool in_verdict = verdict != answer.verdicts.end();
    const std::string& reason = in_verdict ? verdict->reason : answer.reason;
    return reason.empty() ? std::string(statuses[in_verdict ? verdict->status : answer.status]) : reason;
}

}  // namespace

// The right to run one worker. It starts with an idle one, if there is any.
class Plugin::Lease {
public:
    explicit Lease(Plugin& plugin) : plugin_(plugin) {
        std::unique_lock lock(plugin_.mutex_);
        const std::uint32_t limit = plugin_.info_.max_workers;
        plugin_.returned_.wait(lock, [&] { return limit == 0 || plugin_.leased_ < limit; });
        ++plugin_.leased_;
        if (!plugin_.idle_.empty()) {
            worker = std::move(plugin_.idle_.back());
            plugin_.idle_.pop_back();
        }
    }

    ~Lease() {
        // A worker left in the middle of a batch must not be handed on.
        if (std::uncaught_exceptions() > 0) {
            worker.reset();
        }
        const std::lock_guard lock(plugin_.mutex_);
        --plugin_.leased_;
        if (worker) {
            plugin_.idle_.push_back(std::move(worker));
        }
        plugin_.returned_.notify_one();
    }

    std::unique_ptr<Worker> worker;

private:
    Plugin& plugin_;
};

Plugin::Plugin(WorkerOptions options) : options_(std::move(options)) {
    info_ = idle_.emplace_back(std::make_unique<Worker>(options_))->plugin();
    const auto has_device = [](const EngineInfo& engine) { return !engine.device.empty(); };
    if (info_.max_workers == 0 && std::ranges::any_of(info_.engines, has_device)) {
        info_.max_workers = workers_for_a_device;
    }
}

bool Plugin::has_loaded(const std::filesystem::path& library) const {
    const std::filesystem::path loaded = info_.library_file;
    std::error_code ignored;
    return equivalent(loaded, library, ignored) || equivalent(loaded.parent_path(), library, ignored);
}

std::vector<Answer> Plugin::ask(std::span<const Request> batch) {
    std::vector<Answer> answers;
    if (batch.empty()) {
        return answers;
    }
    answers.reserve(batch.size());
    for (Lease lease(*this); answers.size() < batch.size();) {
        std::ranges::move(ask_until_fault(lease.worker, batch.subspan(answers.size())),
                          std::back_inserter(answers));
        if (lease.worker && answers.back().has_fault()) {
            const std::span request = batch.subspan(answers.size() - 1, 1);
            recover(lease.worker, request.front().case_key, answers.back(),
                    [&] { return ask_until_fault(lease.worker, request).front(); });
        }
    }
    return answers;
}

Answer Plugin::converse(std::string_view case_key, const Talk& talk) {
    Lease lease(*this);
    const Ask ask = [&](const Request& request) {
        return ask_until_fault(lease.worker, {&request, 1}).front();
    };
    const auto whole_talk = [&] {
        Answer last = talk(ask);
        if (last.has_fault()) {
            return last;
        }
        Answer released = ask({.kind = Request::Kind::Release, .case_key = case_key});
        return released.has_fault() ? released : last;
    };
    Answer answer = whole_talk();
    if (lease.worker && answer.has_fault()) {
        recover(lease.worker, case_key, answer, whole_talk);
    }
    return answer;
}

void Plugin::retire_workers() {
    const std::lock_guard lock(mutex_);
    idle_.clear();
}

// Leaves `worker` empty if none could be started.
std::vector<Answer> Plugin::ask_until_fault(std::unique_ptr<Worker>& worker,
                                            std::span<const Request> batch) const {
    if (os::interrupted()) {
        throw Interrupted();
    }
    if (!worker) {
        try {
            worker = std::make_unique<Worker>(options_);
        } catch (const PluginNotLoaded& failure) {
            return {{Status::Crashed, "a new worker did not start: " + failure.reason()}};
        }
        if (worker->plugin().engines != info_.engines) {
            worker.reset();
            return {{Status::Crashed, "a new worker offers other engines or archs than the first did"}};
        }
    }
    return worker->ask(batch);
}

void Plugin::recover(std::unique_ptr<Worker>& worker, std::string_view case_key, Answer& answer,
                     const std::function<Answer()>& try_again) const {
    const std::vector<std::string> predecessors = worker->cases_other_than(case_key);
    worker.reset();
    if (predecessors.empty() || (answer.status == Status::TimedOut && Deadline::clock::now() > deadline_)) {
        return;
    }
    Answer alone = try_again();
    if (!worker) {
        return;
    }
    if (alone.has_fault()) {
        worker.reset();
        answer = std::move(alone);
        return;
    }
    answer.unstable = true;
    answer.reason =
        sformat("{}\nThat did not happen in a fresh worker. The latest cases before it were:\n  {}",
                describe_fault(answer), join(predecessors, "\n  "));
}

}  // namespace claimgate
