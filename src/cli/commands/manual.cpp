#include "base/version.hpp"
#include "cli/command.hpp"
#include "cli/usage.hpp"
#include "report/console.hpp"

namespace claimgate::cli {
namespace {

std::string roff(std::string_view text) {
    return "\\&" + join(split(join(split(text, '\\'), "\\e"), '-'), "\\-");
}

void print_item(const Console& out, const FlagUsage& flag) {
    const std::string names = flag.names.empty() ? "" : sformat("\\fB{}\\fR ", roff(join(flag.names, ", ")));
    const std::string variable = flag.variable.empty() ? "" : sformat(" (or {})", flag.variable);
    out.line(sformat(".TP\n{}\\fI{}\\fR\n{}", names, roff(flag.value_name), roff(flag.help + variable)));
}

class Manual : public Command {
public:
    void declare(Flags& /*flags*/) override {}

    int run() override {
        const Console out(stdout);
        out.line(sformat(R"(.TH CLAIMGATE 1 "" "claimgate {}"
.SH NAME
claimgate \- gate a build on the graphs that DNN engines support
.SH SYNOPSIS
\fBclaimgate\fR \fICOMMAND\fR [\fIARGUMENT\fR]...
.SH DESCRIPTION
{}
A tree is a folder of graphs, with claims beside them.
The command \fBrun\fR may be left out when the first argument is a flag.
.SH COMMANDS)",
                         version(), tagline));
        for (const CommandUsage& command : command_usages()) {
            out.line(sformat(".SS {}\n{}.", roff(command.name), roff(command.summary)));
            for (const auto* items : {&command.arguments, &command.flags}) {
                for (const FlagUsage& item : *items) {
                    print_item(out, item);
                }
            }
        }
        out.line(R"(.SH EXIT STATUS
.TP
0
Passed.
.TP
1
A check or a run guard failed.
.TP
2
Wrong usage, or an input that the command cannot start without is unusable.
.TP
100
Only from \fBevidence\fR: a backend is unavailable.
.SH SEE ALSO
The guides in share/doc/claimgate under the installation's prefix.)");
        return exit_passed;
    }
};

const Registration manual_command({"manual", "Print the man page", make<Manual>});

}  // namespace
}  // namespace claimgate::cli
