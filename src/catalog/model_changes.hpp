#pragma once

#include "catalog/models.hpp"

namespace claimgate {

// What a reviewer wants to know, in a few lines for each model that differs. One such line is "llm: MatMul
// 4096x11008 became 4096x14336, in 32 nodes".
std::vector<std::string> describe_changes(const Models& before, const Models& now);

}  // namespace claimgate
