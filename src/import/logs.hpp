#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "import/findings.hpp"
#include "import/onednn/onednn.hpp"

namespace claimgate::importing {

// Reads oneDNN's verbose lines, benchdnn's problems, MIOpenDriver commands and cuDNN's graphs, and passes
// over all other output. A line of theirs that makes no sense is an Error with its number, unless
// `skip_malformed` is set or it is a last line that was cut short. Memory grows with the distinct problems,
// not with the log.
class LogReader {
public:
    // `file` is what errors call the log.
    LogReader(std::string file, bool skip_malformed, Findings& findings);

    void add_line(std::string_view line);
    void finish();

    // Whose lines it met, such as "a oneDNN verbose log".
    const std::set<std::string_view>& kinds() const { return kinds_; }

private:
    using Converter = std::vector<Candidate> (*)(std::string_view record);

    // Why a record was left out, or else its place among the expressed ops, and the work of one call.
    struct Verdict {
        std::string reason;
        std::size_t expressed = 0;
        double arithmetic = 0;
    };

    void read(std::string_view line, bool is_last);
    void count(std::string_view op, std::string_view record, Converter converter);
    void leave_out(std::string_view op, const std::string& reason);
    Verdict convert(std::string_view record, Converter converter);
    // Throws, unless such lines are skipped.
    std::string malformed(const Error& error) const;
    void remark(const std::string& text);

    std::string file_;
    bool skip_malformed_;
    std::optional<std::string> waiting_;  // Until it is known whether it is the last.
    int line_number_ = 0;                 // Of that one.
    int line_count_ = 0;
    std::uint64_t records_ = 0;
    std::map<std::string, Verdict, std::less<>> verdicts_;
    std::set<std::string_view> kinds_;
    Findings& findings_;
    BenchdnnReader benchdnn_;
};

}  // namespace claimgate::importing
