#include "os/process.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <thread>

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/posix/children.hpp"
#include "os/posix/descriptor.hpp"
#include "os/posix/pipes.hpp"

// macOS gives a plugin the environment only through a function.
#ifdef __APPLE__
#include <crt_externs.h>
#define environ (*_NSGetEnviron())
#endif

namespace claimgate::os {
namespace {

std::vector<std::string> environment_with(const std::map<std::string, std::string>& overrides) {
    std::vector<std::string> entries;
    for (char** entry = environ; *entry != nullptr; ++entry) {
        if (!overrides.contains(std::string(*entry, std::strcspn(*entry, "=")))) {
            entries.emplace_back(*entry);
        }
    }
    for (const auto& [name, value] : overrides) {
        entries.emplace_back(name).append("=").append(value);
    }
    return entries;
}

std::vector<char*> c_array(const std::vector<std::string>& strings) {
    std::vector<char*> pointers;
    pointers.reserve(strings.size() + 1);
    for (const std::string& text : strings) {
        pointers.push_back(const_cast<char*>(text.c_str()));
    }
    pointers.push_back(nullptr);
    return pointers;
}

Exit exit_from(const siginfo_t& info) {
    return info.si_code == CLD_EXITED ? Exit{.status = info.si_status} : Exit{.signal = info.si_status};
}

// While it lives, the signals that would end this process are only noted.
class HeldSignals {
public:
    HeldSignals() {
        latest = 0;
        struct sigaction action{};
        action.sa_flags = SA_SIGINFO;
        action.sa_sigaction = [](int number, siginfo_t* info, void*) {
            is_from_terminal = info->si_pid == 0 && number == SIGINT;
            latest = number;
        };
        for (auto& [number, old] : usual_) {
            ::sigaction(number, &action, &old);
        }
    }
    HeldSignals(const HeldSignals&) = delete;
    HeldSignals& operator=(const HeldSignals&) = delete;
    ~HeldSignals() {
        for (const auto& [number, old] : usual_) {
            ::sigaction(number, &old, nullptr);
        }
    }

    static inline std::atomic<int> latest;
    static inline std::atomic<bool> is_from_terminal;  // Then the whole foreground group got it too.

private:
    std::array<std::pair<int, struct sigaction>, 2> usual_{{{SIGINT, {}}, {SIGTERM, {}}}};
};

void signal_with_descendants(pid_t root, int number) {
    std::vector family{root};
    for (std::size_t i = 0; i < family.size(); ++i) {
        std::ranges::copy(children_of(family[i]), std::back_inserter(family));
    }
    for (const pid_t id : family) {
        ::kill(id, number);
    }
}

}  // namespace

std::string Exit::describe() const {
    if (signal == 0) {
        return "exited with status " + std::to_string(status);
    }
    return "was ended by signal " + std::to_string(signal) + " (" + ::strsignal(signal) + ")";
}

Process::Process(const Command& command) {
    const auto alone = hold_back_children();
    Ends input = make_sockets();
    Ends output = make_pipe();
    Ends errors = make_pipe();
    const std::vector<std::string> environment = environment_with(command.environment);

    posix_spawn_file_actions_t actions;
    ::posix_spawn_file_actions_init(&actions);
    ::posix_spawn_file_actions_adddup2(&actions, fd(input.read), STDIN_FILENO);
    ::posix_spawn_file_actions_adddup2(&actions, fd(output.write), STDOUT_FILENO);
    ::posix_spawn_file_actions_adddup2(&actions, fd(errors.write), STDERR_FILENO);
    posix_spawnattr_t attributes;
    ::posix_spawnattr_init(&attributes);
    ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);

    pid_t id = 0;
    const int failure = ::posix_spawnp(&id, command.arguments.at(0).c_str(), &actions, &attributes,
                                       c_array(command.arguments).data(), c_array(environment).data());
    ::posix_spawnattr_destroy(&attributes);
    ::posix_spawn_file_actions_destroy(&actions);
    if (failure != 0) {
        throw_errno("cannot start " + command.arguments[0], failure);
    }
    id_ = id;
    input_ = Stream(std::move(input.write));
    output_ = Stream(std::move(output.read));
    errors_ = Stream(std::move(errors.read));
}

std::optional<Exit> Process::wait_for(Milliseconds limit) {
    const auto start = std::chrono::steady_clock::now();
    while (!reaped_) {
        // Left unreaped, the child keeps its id, so kill() cannot hit a stranger's group.
        siginfo_t info{};
        if (::waitid(P_PID, id_, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid != 0) {
            return exit_from(info);
        }
        if (std::chrono::duration_cast<Milliseconds>(std::chrono::steady_clock::now() - start) >= limit) {
            break;
        }
        std::this_thread::sleep_for(std::chrono::microseconds{500});
    }
    return reaped_;
}

void Process::terminate() const {
    if (!reaped_) {
        ::kill(-static_cast<pid_t>(id_), SIGTERM);
    }
}

Exit Process::kill() {
    if (!reaped_) {
        ::kill(-static_cast<pid_t>(id_), SIGKILL);
        siginfo_t info{};
        uninterrupted([&] { return ::waitid(P_PID, id_, &info, WEXITED); });
        reaped_ = exit_from(info);
    }
    return *reaped_;
}

Exit run_in_foreground(const Command& command) {
    using Clock = std::chrono::steady_clock;
    // A program may save a checkpoint when it is asked to end. A second signal does not wait for that.
    constexpr std::chrono::seconds time_to_end{10};
    const HeldSignals signals;
    pid_t id = 0;
    const std::vector<std::string> environment = environment_with(command.environment);
    if (const int failure = ::posix_spawnp(&id, command.arguments.at(0).c_str(), nullptr, nullptr,
                                           c_array(command.arguments).data(), c_array(environment).data())) {
        throw_errno("cannot start " + command.arguments[0], failure);
    }
    int asked_by = 0;
    for (auto deadline = Clock::time_point::max();; std::this_thread::sleep_for(Milliseconds{10})) {
        const int number = HeldSignals::latest.exchange(0);
        if (number != 0 && asked_by == 0) {
            asked_by = number;
            deadline = Clock::now() + time_to_end;
            if (!HeldSignals::is_from_terminal) {
                signal_with_descendants(id, number);
            }
        } else if (number != 0 || Clock::now() > deadline) {
            signal_with_descendants(id, SIGKILL);
        }
        if (siginfo_t info{}; ::waitid(P_PID, id, &info, WEXITED | WNOHANG) != 0 || info.si_pid != 0) {
            // A program that ends in good order on request has still been cut short.
            return asked_by != 0 ? Exit{.signal = asked_by} : exit_from(info);
        }
    }
}

}  // namespace claimgate::os
