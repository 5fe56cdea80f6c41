#pragma once

#include "gate/options.hpp"
#include "host/fleet.hpp"
#include "search/specimen.hpp"

namespace claimgate::search {

// Takes specimens up the ladder on one engine of a fleet.
struct Trials {
    const Fleet& fleet;
    GateOptions options;
    std::size_t engine;
    Deadline deadline = Deadline::max();

    bool is_out_of_time() const { return Deadline::clock::now() > deadline; }
    // Nothing if it is not valid, or there is no time left.
    std::optional<Record> run(const Specimen& specimen) const;
};

// Whether the engine is to blame for a case without claims, or would be if it were claimed.
bool would_fail(const Record& record);
bool fails_alike(const Record& original, const Record& other);
// Whether it got past the rung at which the other failed.
bool gets_past(const Record& record, const Record& failure);

// Removes the numbers from a kernel's name or a reason, since those change with the sizes.
std::string without_numbers(std::string_view text);

}  // namespace claimgate::search
