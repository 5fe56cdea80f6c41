#pragma once

#include "base/json.hpp"
#include "results/guards.hpp"
#include "results/record.hpp"

namespace claimgate {

// Reads what ResultsFile wrote, a record at a time. It keeps no file open, so thousands can be read at
// once. Everything throws an Error with the file and line.
class ResultsReader {
public:
    static constexpr std::size_t max_line_size = 16 << 20;

    // Reads the header.
    explicit ResultsReader(fs::path file);

    const fs::path& file() const { return file_; }
    const RunInfo& run() const { return run_; }

    // Nothing at the end marker. A file without one, or with lines missing, is an Error.
    std::optional<Record> next();

    // What the file's last line says of the run.
    const Survey& survey() const { return survey_; }
    const std::vector<GuardFailure>& guards() const { return guards_; }

private:
    std::optional<std::string> next_line();
    std::optional<std::string> next_filled_line();
    template <class Use>
    auto parse_next_line(Use use);
    void read_end(const json::Value& end);

    fs::path file_;
    std::string buffer_;
    std::size_t buffer_used_ = 0;
    std::streamoff file_used_ = 0;
    int line_ = 0;

    RunInfo run_;
    Survey survey_;
    std::vector<GuardFailure> guards_;
    std::int64_t records_ = 0;
};

}  // namespace claimgate
