#pragma once

#include "import/log_record.hpp"
#include "import/onednn/benchdnn_reader.hpp"

namespace claimgate::importing {

std::optional<LogRecord> find_onednn_record(std::string_view line);
std::vector<Candidate> onednn_graphs(std::string_view record);
// Whether `next` is the rest of a record that a terminal wrapped.
bool continues_onednn_record(std::string_view line, std::string_view next);
// Takes one problem from a BenchdnnReader.
std::vector<Candidate> benchdnn_graphs(std::string_view problem);

}  // namespace claimgate::importing
