#pragma once

#include "evidence/rules.hpp"
#include "evidence/subject.hpp"

namespace claimgate::evidence {

// The engines that plugins offer, on graphs built into the executable. The CPU row is our reference.
std::unique_ptr<Subject> make_engines_subject(const Options& options);

const Rules& engines_rules();

}  // namespace claimgate::evidence
