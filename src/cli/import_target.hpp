#pragma once

#include "cli/flags.hpp"
#include "import/import.hpp"

namespace claimgate::cli {

// Where `import` and `trace` put what they found, and how they report it.
class ImportTarget {
public:
    void declare(Flags& flags);
    // Gives the exit code.
    int add(std::vector<importing::Input> inputs) const;

private:
    void take_name(const std::string& word);

    importing::Destination destination_;
    std::optional<std::string> name_;
};

}  // namespace claimgate::cli
