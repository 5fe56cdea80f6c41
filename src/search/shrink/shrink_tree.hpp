#pragma once

#include "catalog/discovery.hpp"
#include "search/shrink/shrinker.hpp"

namespace claimgate::search {

// The records of a run's failures, known bugs too. If it has none, those of its declines.
std::vector<Record> find_failures(const Discovery& tree, const Fleet& fleet, const GateOptions& options);

class CannotShrink : public Error {
public:
    using Error::Error;
};

// Throws CannotShrink with the reason.
Shrunk shrink_failure(const Record& failure, const Discovery& tree, const Fleet& fleet,
                      const GateOptions& options);

}  // namespace claimgate::search
