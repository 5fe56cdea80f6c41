#pragma once

#include "catalog/case.hpp"
#include "config/engine_config.hpp"
#include "graph/batches.hpp"
#include "numerics/compare.hpp"
#include "numerics/inputs.hpp"
#include "verify/options.hpp"

// What a case says about its numbers, in the terms of numerics/.
namespace claimgate {

Fills fills_of(const Case& subject);
// Draws the inputs from the metadata's seed and fills.
TensorData seeded_inputs(const Case& subject, const numerics::Settings& settings);

// Settles the size and layout of its ragged tensors, by the offsets and lengths that it will run on.
void lay_out_batches(Case& subject, bool has_stored_inputs);

std::optional<std::string> why_no_cpu_reference(const Case& subject);

// Whether ProgramOracle stands in for that reference.
bool has_program_reference(const Case& subject);

// For each output that has one: from the configuration, else the metadata, else the table if it is asked for.
numerics::Tolerances fixed_tolerances(const Case& subject, const EngineConfig& config,
                                      ToleranceSource source);

// The memory for the graph's tensors, and for the reference on this machine's cores.
double bytes_to_check(const Graph& graph);
// Advice, if so many bytes are more than a MemoryReservation can have.
std::optional<std::string> why_too_large(double bytes);

// A line or two for each mismatch, and a map of the first.
std::string describe(const std::vector<numerics::Mismatch>& mismatches);
// Says why a comparison is weak.
std::string describe_weakness(const numerics::Comparison& comparison);

}  // namespace claimgate
