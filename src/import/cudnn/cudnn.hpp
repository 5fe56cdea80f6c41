#pragma once

#include "import/log_record.hpp"

// The graphs that cuDNN's frontend logs under CUDNN_FRONTEND_LOG_INFO=1, or prints.
namespace claimgate::importing {

std::optional<LogRecord> find_cudnn_record(std::string_view line);
// Whether `next` goes on with a graph that is printed over several lines.
bool continues_cudnn_record(std::string_view so_far, std::string_view next);
std::vector<Candidate> cudnn_graphs(std::string_view record);

}  // namespace claimgate::importing
