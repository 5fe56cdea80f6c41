#pragma once

#include "evidence/collection.hpp"
#include "report/console.hpp"

// A collection, for people. Any of its text may be a stranger's.
namespace claimgate::evidence {

std::string markdown_report(const Collection& collection);
std::string markdown_inventory(SubjectKind subject);

// The machine, and what the subject has on it.
void print_probe(const Console& out, const Collection& collection);
void print_row(const Console& out, const Row& row);
// What the rows add up to, and what a pass is worth.
void print_conclusion(const Console& out, const Collection& collection);
// Prints them at the very end, where a tester looks.
void print_troubles_in_tree(const Console& out, const Collection& collection);

}  // namespace claimgate::evidence
