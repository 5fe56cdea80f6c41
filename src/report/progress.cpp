#include "report/progress.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "os/system.hpp"

namespace claimgate {

Progress::Progress(std::FILE* stream, bool may_draw_bar)
    : console_(stream), has_bar_(may_draw_bar && console_.width() && !os::environment_variable("CI")) {}

void Progress::show(double share_done, std::string_view state) {
    using namespace std::chrono_literals;
    const auto now = Clock::now();
    if (now - last_shown_ < (has_bar_ ? 100ms : 10s)) {
        return;
    }
    last_shown_ = now;
    const double share = std::clamp(share_done, 0.0, 1.0);
    const double seconds = std::chrono::duration<double>(now - start_).count();
    std::string text = sformat("{:3.0f}%  {}, {:.0f} s", 100 * share, printable(state), seconds);
    // An earlier guess would be wild.
    if (share > 0.02 && seconds > 2) {
        const double left = seconds * (1 - share) / share;
        text += left < 100 ? sformat(", about {:.0f} s left", left)
                           : sformat(", about {:.0f} min left", left / 60);
    }
    if (has_bar_) {
        constexpr int cells = 20;
        console_.status(
            sformat("[{:{}}] {}", std::string(static_cast<std::size_t>(cells * share), '='), cells, text));
        bar_is_shown_ = true;
    } else {
        console_.line(text);
        console_.flush();
    }
}

void Progress::hide() {
    if (std::exchange(bar_is_shown_, false)) {
        console_.status("");
    }
}

}  // namespace claimgate
