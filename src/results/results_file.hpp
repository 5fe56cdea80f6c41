#pragma once

#include "results/sink.hpp"

namespace claimgate {

inline constexpr std::string_view results_schema = "claimgate_results/1";

// JSON Lines: a header, a line for each record, and an end marker without which the file is not whole.
class ResultsFile : public Sink {
public:
    ResultsFile(const fs::path& file, const RunInfo& run);

    void add(const Record& record) override { file_.write(result_line(record)); }
    void finish(const Summary& summary) override;

    // One line of a results file, with its line end.
    static std::string result_line(const Record& record);

private:
    FileWriter file_;
};

}  // namespace claimgate
