#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "import/case_builder.hpp"

// What read_log() needs of each producer's format.
namespace claimgate::importing {

// The part of a line that describes one problem. A producer's find_ gives nothing for a line that has none.
// Its _graphs throws Inexpressible, or another Error for a record that is malformed.
struct LogRecord {
    std::string_view op;
    std::string_view text;         // With no times in it, so that a repeated problem is the same text.
    bool is_surely_whole = false;  // Whether what follows it shows that the line was not cut short.
};

// These throw an Error. No integer of a log is beyond 2^40 in magnitude, so sums of a few are safe.
std::int64_t log_integer(std::string_view text);
double log_number(std::string_view text);
// "2x3x4".
Dims log_dims(std::string_view text);

// Strides with no gaps. `axes` has a letter for each of the dims, and `order` has them outermost first.
Dims strides_in_order(const Dims& dims, std::string_view axes, std::string_view order);

std::vector<std::string_view> words_of(std::string_view text);

// Neither producer logs a normalisation's epsilon. Gives the usual one, and has the case say so.
double assumed_epsilon(CaseBuilder& builder);

}  // namespace claimgate::importing
