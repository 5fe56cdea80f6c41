#include "report/runbook.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace claimgate {
namespace embedded {
extern const std::string_view runbook;
}

std::string_view runbook_section(Outcome outcome) {
    // A checkout on Windows may have given the file either line end.
    for (const std::string_view line_end : {"\n", "\r\n"}) {
        const std::size_t start = embedded::runbook.find(sformat("\n### {}{}", info(outcome).id, line_end));
        if (start != std::string_view::npos) {
            return trim(embedded::runbook.substr(start, embedded::runbook.find("\n##", start + 1) - start));
        }
    }
    throw Error(sformat("the runbook has no section on {}", info(outcome).id));
}

}  // namespace claimgate
