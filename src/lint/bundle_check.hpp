#pragma once

#include <vector>

#include "catalog/case.hpp"
#include "lint/rules.hpp"

namespace claimgate::lint {

struct BundleFindings {
    std::uint64_t cases = 0;
    std::vector<Problem> problems;  // One that many cases share is reported once.
};

// Every rule that needs no other bundle.
BundleFindings check_bundle(const Bundle& bundle, bool for_hipdnn);

// Finds cases with one test name, which no filter and no test report can tell apart.
class TestNames {
public:
    std::vector<Problem> add(const OpenBundle& open);

private:
    std::unordered_map<std::string, std::string> key_by_name_;
};

}  // namespace claimgate::lint
