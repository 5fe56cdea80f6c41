#include "host/worker.hpp"

#include <algorithm>

#include "host/plugin_files.hpp"
#include "host/plugin_setup.hpp"
#include "host/worker_main.hpp"
#include "os/system.hpp"

namespace claimgate {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::size_t output_kept = 4000;

void append_keeping_the_end(std::string& kept, std::string_view more) {
    kept += more;
    if (kept.size() > output_kept) {
        kept.replace(0, kept.size() - output_kept, "...");
    }
}

os::Process start_worker(const WorkerOptions& options, const std::string& mailbox_name) {
    const std::string& file = options.open.plugin_file;
    if (!is_python_plugin(file)) {
        os::Command command{{os::executable_path().string(), std::string(worker_flag), mailbox_name}};
        if (options.python) {  // A plugin may look there for its library.
            command.environment["CLAIMGATE_PYTHON"] = *options.python;
        }
        return os::Process(command);
    }
    os::Command command = python_command(options.python, "claimgate_worker.py");
    command.arguments.insert(command.arguments.end(), {mailbox_name, file});
    for (const char* variable : {"OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"}) {
        command.environment[variable] = std::to_string(options.open.threads);
    }
    try {
        return os::Process(command);
    } catch (const std::system_error& failure) {
        throw PluginNotLoaded(
            file, Status::Unavailable,
            sformat("{}\nName a Python that has NumPy with --python PATH or CLAIMGATE_PYTHON.",
                    failure.what()));
    }
}

}  // namespace

Worker::Worker(const WorkerOptions& options)
    : options_(options), process_(start_worker(options, memory_.name())) {
    // Loading a large runtime can take longer than a limit meant for one case.
    const std::chrono::duration<double> time_to_load = is_python_plugin(options.open.plugin_file) ? 60s : 10s;
    Exchange opened = exchange(protocol::frame(options.open), 1, std::max(options.timeout, time_to_load));
    OpenAnswer answer{opened.ending, opened.cause};
    if (opened.ending == Status::Ok) {
        protocol::decode(opened.messages.front(), answer);
    }
    if (answer.status != Status::Ok) {
        std::string reason = answer.reason.empty() ? std::string(statuses[answer.status]) : answer.reason;
        if (const std::string_view printed = trim(opened.outputs.front()); !printed.empty()) {
            reason += sformat("\n{}", printed);
        }
        throw PluginNotLoaded(options.open.plugin_file, answer.status, reason);
    }
    plugin_ = std::move(answer.plugin);
    apply_setup(options.setup, plugin_);
}

Worker::~Worker() {
    process_.input().close();
    if (!os::interrupted()) {
        process_.wait_for(2s);
    }
}

std::vector<Answer> Worker::ask(std::span<const Request> batch) {
    Exchange result = exchange(protocol::frame(batch), batch.size(), options_.timeout);
    // If the worker dies after its last answer, that last request is blamed.
    if (result.ending != Status::Ok && result.messages.size() == batch.size()) {
        result.messages.pop_back();
    }
    std::vector<Answer> answers;
    answers.reserve(result.messages.size() + 1);
    for (std::size_t i = 0; i < result.messages.size() + (result.ending != Status::Ok ? 1 : 0); ++i) {
        answers.push_back(i < result.messages.size() ? read_answer(result.messages[i], batch[i])
                                                     : Answer{result.ending, result.cause});
        answers.back().output = std::move(result.outputs[i]);
        remember(batch[i].case_key);
        if (answers.back().has_fault()) {
            break;
        }
    }
    return answers;
}

Answer Worker::read_answer(std::string_view message, const Request& request) const {
    Answer answer;
    try {
        protocol::decode(message, answer);
    } catch (const Error& error) {
        return {Status::Crashed, error.cause()};
    }
    if (request.kind == Request::Kind::Query && answer.status == Status::Ok) {
        for (std::uint32_t engine = 0; engine < plugin_.engines.size(); ++engine) {
            if (answer.verdicts.size() != plugin_.engines.size() ||
                std::ranges::count(answer.verdicts, engine, &Verdict::engine) != 1) {
                return {Status::Crashed, "the worker's verdicts do not fit its engines"};
            }
        }
    }
    return answer;
}

Worker::Exchange Worker::exchange(std::string_view frame, std::size_t requests,
                                  std::chrono::duration<double> timeout) {
    Exchange result{.outputs = std::vector<std::string>(requests)};
    printing_for_ = 0;
    mailbox_.clear();
    // If this fails, the wait finds out why.
    process_.input().write(frame, std::chrono::duration_cast<os::Milliseconds>(timeout));
    wait_for_answers(result, timeout);
    drain_output(result);
    pass_on_output(unfinished_line_.size());
    try {
        result.messages = mailbox_.messages();
        if (result.messages.size() > requests || (result.messages.empty() && result.ending == Status::Ok)) {
            throw Error("the worker's count of answers is wrong");
        }
    } catch (const Error& error) {
        result = {{}, std::move(result.outputs), Status::Crashed, error.cause()};
    }
    return result;
}

void Worker::wait_for_answers(Exchange& exchange, std::chrono::duration<double> timeout) {
    std::size_t answered = 0;
    for (auto in_hand_since = Clock::now(); !os::interrupted();) {
        // Watching a quiet engine's output would wake us for every end-of-output mark.
        const os::Stream unwatched;
        os::wait_for_any({&process_.output(), is_talkative_ ? &process_.errors() : &unwatched}, 20ms);
        is_talkative_ = drain_output(exchange) || is_talkative_;

        // The worker writes one byte when a batch's answers are in the mailbox.
        std::array<char, 1> done{};
        const auto received = process_.output().read_available(done);
        if (received > 0) {
            return;
        }
        // The stream closes a moment before the exit status can be had.
        if (process_.wait_for(received ? 0ms : 1000ms) || !received) {
            exchange.ending = Status::Crashed;
            exchange.cause = "the worker " + process_.kill().describe();
            return;
        }
        if (const std::size_t now_answered = mailbox_.count(); now_answered > answered) {
            answered = now_answered;
            in_hand_since = Clock::now();
        } else if (Clock::now() - in_hand_since > timeout) {
            process_.kill();
            exchange.ending = Status::TimedOut;
            exchange.cause = sformat("no answer within {:g} s (--timeout)", timeout.count());
            return;
        }
    }
    throw Interrupted();
}

// Says whether the engine printed anything. Bounded, so that a flood cannot put off the time-out.
bool Worker::drain_output(Exchange& exchange) {
    constexpr std::size_t longest_held_line = 1 << 16;
    bool printed = false;
    std::array<char, 16384> buffer;
    for (int round = 0; round < 64; ++round) {
        const std::size_t count = process_.errors().read_available(buffer).value_or(0);
        for (std::string_view rest(buffer.data(), count); !rest.empty();) {
            const std::string_view text = rest.substr(0, rest.find(protocol::end_of_output));
            if (!text.empty()) {
                printed = true;
                append_keeping_the_end(exchange.outputs[std::min(printing_for_, exchange.outputs.size() - 1)],
                                       text);
                unfinished_line_ += text;
                const bool is_endless = unfinished_line_.size() > longest_held_line;
                pass_on_output(is_endless ? unfinished_line_.size() : unfinished_line_.rfind('\n') + 1);
            }
            printing_for_ += text.size() < rest.size() ? 1 : 0;
            rest.remove_prefix(std::min(text.size() + 1, rest.size()));
        }
        if (count < buffer.size()) {
            break;
        }
    }
    return printed;
}

void Worker::pass_on_output(std::size_t size) {
    if (options_.on_output && size > 0) {
        options_.on_output(std::string_view(unfinished_line_).substr(0, size));
    }
    unfinished_line_.erase(0, size);
}

void Worker::remember(std::string_view case_key) {
    if (cases_seen_ == 0 || recent_cases_[(cases_seen_ - 1) % recent_cases_.size()] != case_key) {
        recent_cases_[cases_seen_++ % recent_cases_.size()] = case_key;
    }
}

std::vector<std::string> Worker::cases_other_than(std::string_view case_key) const {
    std::vector<std::string> others;
    for (std::size_t i = cases_seen_ - std::min(cases_seen_, recent_cases_.size()); i < cases_seen_; ++i) {
        const std::string& key = recent_cases_[i % recent_cases_.size()];
        if (key != case_key && std::ranges::find(others, key) == others.end()) {
            others.push_back(key);
        }
    }
    return others;
}

}  // namespace claimgate
