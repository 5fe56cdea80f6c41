#pragma once

#include "programs/value.hpp"

// Errors are carried through a program by sampling them. docs/programs.md gives the method.
namespace claimgate::programs {

// How many standard deviations of the noisy runs an element may be from the exact one.
inline constexpr double allowed_deviations = 10;

// Moves each element of each noisy run by up to its error. Equal numbers are usually rounded alike, so that
// their errors do not cancel.
void add_noise(Value& value, const Buffer<double>& errors, std::uint64_t seed,
               bool moves_equals_alike = true);

// Moves all elements of a noisy run the same way, by the part of their errors that is not their own rounding.
// A later sum does not average that out.
void add_bias(Value& value, const Buffer<double>& errors);

// What storing each element in the data's own type may lose, or else in that type.
Buffer<double> errors_of_storing(const Data& data, std::optional<DataType> type = {});

// The standard deviation of each element over the noisy runs. It is infinite if some run is not finite.
Buffer<double> deviations_of(const Value& value);

}  // namespace claimgate::programs
