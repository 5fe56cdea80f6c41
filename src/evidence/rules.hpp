#pragma once

#include <span>

#include "base/json.hpp"
#include "evidence/row.hpp"

namespace claimgate::evidence {

// A tool that a tester may hear of. The collector lists it, and never runs one of a later phase.
struct Tool {
    std::string_view phase;
    std::string_view command;
    std::string_view purpose;
};

// What is true of a subject on every machine, the receiver's included.
struct Rules {
    // Throws an Error if an output cannot pass, whatever it is compared with.
    void (*check)(const json::Value& output);
    // `cpu` is the CPU row's output, and null for that row itself. An Error is a failure.
    Judgement (*compare)(const json::Value& output, const json::Value& pinned, const json::Value* cpu);

    // The keys and words of an output that the two above read.
    std::vector<std::string_view> vocabulary;
    std::string_view pass_proves;
    std::string_view pass_does_not_prove;
    std::vector<Tool> tools;
};

const Rules& rules_of(SubjectKind subject);

// Sets each row's judgement from its status and output alone, so the tester and the receiver get the same.
// The first row is the CPU's.
void judge(std::span<Row> rows, SubjectKind subject, const std::optional<std::string>& pinned);

}  // namespace claimgate::evidence
