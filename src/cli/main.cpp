#include "base/temporary.hpp"
#include "checks/caller.hpp"
#include "cli/command.hpp"
#include "host/worker_main.hpp"
#include "os/memory.hpp"
#include "os/startup.hpp"
#include "os/system.hpp"
#include "report/console.hpp"

namespace claimgate::cli {
namespace {

int fail(std::string_view message, int exit_code) {
    std::fflush(stdout);
    const Console errors(stderr);
    errors.safe_lines(message, errors.styled(Style::Red, "error: "), "  ");
    return exit_code;
}

int guarded_main(std::vector<std::string> arguments) {
    try {
        if (arguments.size() == 3 && arguments[1] == worker_flag) {
            worker_main(arguments[2]);
            return exit_passed;
        }
        os::before_forced_exit(TemporaryPath::remove_all_for_good);
        if (arguments.size() == 2 && arguments[1] == checks::caller_flag) {
            checks::judge_for_caller();
            return exit_passed;
        }
        const int exit_code = dispatch(std::move(arguments));
        const bool output_is_whole = std::fflush(stdout) == 0 && std::ferror(stdout) == 0;
        if (os::interrupted()) {
            return fail("interrupted, though the work was done", exit_failed);
        }
        return output_is_whole ? exit_code : fail("cannot write to standard output", exit_unusable);
    } catch (const Interrupted& interrupted) {
        return fail(interrupted.what(), exit_failed);
    } catch (const std::bad_alloc&) {
        return fail("out of memory", exit_unusable);
    } catch (const std::exception& failure) {
        return os::interrupted() ? fail(Interrupted().what(), exit_failed)
                                 : fail(failure.what(), exit_unusable);
    }
}

}  // namespace
}  // namespace claimgate::cli

int main(int argc, char** argv) {
    claimgate::os::prepare_process();
    claimgate::os::keep_freed_memory();
    return claimgate::cli::guarded_main({argv, argv + argc});
}
