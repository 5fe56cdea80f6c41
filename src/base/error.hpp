#pragma once

#include <stdexcept>
#include <string>

#include "base/format.hpp"

namespace claimgate {

// Where something is in a file. Lines and columns count from 1; 0 means the whole file.
struct Place {
    std::string file;
    int line = 0;
    int column = 0;

    // "file:line:column", or as much of it as is known.
    std::string describe() const;
};

// A failure that the user can act on. what() is the place, then the cause.
class Error : public std::runtime_error {
public:
    explicit Error(const std::string& cause) : Error(Place{}, cause) {}
    Error(Place place, const std::string& cause);

    const Place& place() const { return place_; }
    const std::string& cause() const { return cause_; }

private:
    Place place_;
    std::string cause_;
};

// Ends the current work after Ctrl-C.
class Interrupted : public Error {
public:
    // `consequence` says what became of the work.
    explicit Interrupted(const std::string& consequence = "no claims were written")
        : Error("interrupted; " + consequence) {}
};

}  // namespace claimgate
