#pragma once

#include "programs/program.hpp"
#include "search/specimen.hpp"

namespace claimgate::search {

// Makes programs of some of a program's nodes. What the others gave is drawn, to be like what they gave.
class Excerpts {
public:
    // Evaluates the case, on its user's files if it has any. `specimen` is that case's. Throws an Error.
    Excerpts(Specimen specimen, const Case& subject, const std::optional<std::string>& python);

    // The nodes that depend on the inputs, by their places. The others are kept wherever they are needed.
    const std::vector<std::size_t>& steps() const { return steps_; }
    // Keeps only those nodes. Gives nothing if they would leave no output.
    std::optional<Specimen> of(std::span<const std::size_t> kept) const;
    // The whole program, with weights and inputs that are drawn in place of the user's.
    const Specimen& whole() const { return whole_; }

private:
    Specimen whole_;
    std::vector<std::size_t> steps_;
    std::map<std::string, programs::Program::Known> values_;
    std::map<std::string, std::string> fills_;  // The JSON for each of those.
};

}  // namespace claimgate::search
