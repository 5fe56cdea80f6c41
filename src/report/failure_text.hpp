#pragma once

#include <functional>
#include <string>
#include <vector>

#include "results/guards.hpp"
#include "results/record.hpp"

namespace claimgate {

struct Detail {
    std::string_view label;
    std::string text;  // May have several lines, and anything in them.
};

// How a failure is worded, on a terminal and in JUnit alike.
struct FailureText {
    fs::path tree;
    // A command of claimgate's, such as "run", on just this record's case.
    std::function<std::string(std::string_view command, const Record&)> command_for;

    std::shared_ptr<const Models> models = std::make_shared<Models>();

    // The last one is the runbook's anchor.
    std::vector<Detail> details(const Record& record) const;
    static std::vector<Detail> details(const GuardFailure& failure);
};

}  // namespace claimgate
