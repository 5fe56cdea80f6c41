#pragma once

#include <chrono>

#include "report/console.hpp"

namespace claimgate {

// How far long work has come, and the time left: a bar on a terminal, and otherwise a line now and then.
class Progress {
public:
    explicit Progress(std::FILE* stream, bool may_draw_bar = true);
    Progress(const Progress&) = delete;
    Progress& operator=(const Progress&) = delete;
    ~Progress() { hide(); }

    void show(double share_done, std::string_view state);
    // Before anything else is printed.
    void hide();

private:
    using Clock = std::chrono::steady_clock;

    Console console_;
    bool has_bar_;
    bool bar_is_shown_ = false;
    Clock::time_point start_ = Clock::now();
    Clock::time_point last_shown_ = start_;
};

}  // namespace claimgate
