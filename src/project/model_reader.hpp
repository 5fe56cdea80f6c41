#pragma once

#include "config/manifest.hpp"
#include "import/import.hpp"

namespace claimgate::project {

// Reads each model, and traces each program. Throws an Error, at the manifest's line if that is at fault.
std::vector<importing::Input> read_all(const Manifest& manifest,
                                       const std::vector<const Manifest::Model*>& models,
                                       const std::optional<std::string>& python);

// Which of the tree's cases stands for which of the model's nodes.
ModelIndex index_of(const Manifest::Model& model, const importing::Findings& findings,
                    const importing::Imported& imported);

}  // namespace claimgate::project
