#pragma once

#include "catalog/case.hpp"
#include "graph/batches.hpp"
#include "numerics/compare.hpp"
#include "numerics/inputs.hpp"

namespace claimgate {

// A mismatch, with all that it takes to study it and to repeat it away from its tree.
struct KeptFailure {
    const Case& subject;
    const std::string& engine;
    const std::string& reason;
    const TensorViews& tensors;  // As the engine left them.
    std::function<void(const numerics::TileReader&)> expect;
    const numerics::Tolerances& tolerances;
    bool expects_golden_data;

    // Writes a bundle in a folder of its own under `parent`, and gives that folder.
    fs::path save(const fs::path& parent) const;
};

}  // namespace claimgate
