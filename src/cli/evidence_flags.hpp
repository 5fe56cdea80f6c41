#pragma once

#include "cli/flags.hpp"
#include "evidence/subject.hpp"

namespace claimgate::cli {

// What `evidence probe`, `validate` and `bundle` share.
class EvidenceFlags {
public:
    void declare_backends(Flags& flags);
    void declare(Flags& flags);

    // Throws an Error if a flag belongs to the other subject.
    evidence::Options get() const;

    // The arguments of a `bundle` with these flags, from the program on.
    std::vector<std::string> bundle_command(const std::vector<std::string>& backends) const;

private:
    // They have no time-out unless the flag gives one.
    evidence::Options options_{.fleet = FleetOptions{.timeout_seconds = 0}};
};

}  // namespace claimgate::cli
