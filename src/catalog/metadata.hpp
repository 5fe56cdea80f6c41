#pragma once

#include <optional>
#include <string>

#include "base/json.hpp"
#include "catalog/level.hpp"
#include "tensor/pass.hpp"

namespace claimgate {

// An element may be off by absolute + relative * |expected|.
struct FixedTolerance {
    double absolute = 0;
    double relative = 0;

    bool operator==(const FixedTolerance&) const = default;
};

// What a case says about itself. Keys that mean nothing here are passed over.
struct Metadata {
    std::optional<Level> declared_level;
    bool expected_rejection = false;
    int format_version = 1;
    std::uint64_t seed = 42;
    const json::Value* inputs = nullptr;  // Fill recipes by uid, read when inputs are made.
    Passes passes;                        // To run besides those that the command line asks for.
    bool sample = false;                  // Whether only some tiles of the outputs are compared.
    std::optional<FixedTolerance> tolerance;
    bool no_cpu_reference = false;
    bool no_gpu_reference = false;
    std::int64_t minimum_vram_mb = 0;
    std::string gpu_architecture;
    // Read with the graph, by apply_buffer_keys().
    const json::Value* aliases = nullptr;
    const json::Value* start_offsets = nullptr;
    const json::Value* live_rows = nullptr;
    // Files of a whole model's user, relative to the tree: the model, and an .npz. Empty if they are drawn.
    std::string weights_file;
    std::string inputs_file;
    std::string imported_from;

    Level level() const { return declared_level.value_or(Level::Full); }
};

// Null stands for a case with no metadata. Throws an Error with its place.
Metadata parse_metadata(const json::Value* source);

}  // namespace claimgate
