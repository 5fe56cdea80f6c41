#pragma once

#include "catalog/case.hpp"
#include "config/engine_config.hpp"
#include "diff/base.hpp"

// What might let a case pass, or be skipped, that did not before. Each is described in a phrase. A change is
// left out only if it is known to be harmless.
namespace claimgate {

std::vector<std::string> relaxations_in_metadata(const Case& was, const Case& is);
// Takes a case that is executed both before and now.
std::vector<std::string> relaxations_in_golden_data(const Base& base, const Case& was, const Case& is);
// Takes a case that is `full` both before and now.
std::vector<std::string> relaxations_in_config(const EngineConfig& before, const Case& was,
                                               const EngineConfig& now, const Case& is);

}  // namespace claimgate
