#pragma once

#include "import/log_record.hpp"

namespace claimgate::importing {

std::optional<LogRecord> find_miopen_record(std::string_view line);
std::vector<Candidate> miopen_graphs(std::string_view record);

}  // namespace claimgate::importing
