#pragma once

#include "base/files.hpp"
#include "import/findings.hpp"

// What python/tracing/claimgate_recorder.py saw a PyTorch program run.
namespace claimgate::importing {

// Reads the file that each process left in `folder`.
Findings read_torch_trace(const fs::path& folder);

// Counts one line's call, so many times. Throws an Error if it is malformed.
void add_torch_call(const json::Value& call, std::uint64_t count, Findings& findings);

}  // namespace claimgate::importing
