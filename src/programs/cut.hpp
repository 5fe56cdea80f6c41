#pragma once

#include "programs/program.hpp"

namespace claimgate::programs {

// The first nodes of a program as a graph of their own, which gives inner values as its outputs. Its inputs
// have the uids of the program's.
struct Cut {
    Graph graph;
    std::string text;
    std::map<std::string, Uid> exposed;
};

// The program with a changed form, in which the inputs and outputs that are `fresh` get new tensors.
Cut with_form(const Graph& whole, onnx::Model form, const std::set<std::string>& fresh);

// Has the nodes before `end`. It exposes what the later ones read, and what each node before `open` computes.
// Nothing if that leaves no output. Program::expect() must have run.
std::optional<Cut> cut_of(const Graph& whole, const Program& program, std::size_t open, std::size_t end);

}  // namespace claimgate::programs
