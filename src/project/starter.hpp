#pragma once

#include "config/sizes.hpp"
#include "import/onnx/onnx.hpp"
#include "results/plugin_info.hpp"

// The first manifest and workflow of a project.
namespace claimgate::project {

struct StarterModel {
    std::string name;
    fs::path path;  // From the project's folder. A Python file is a program.
    std::vector<importing::Symbol> symbols;
};

struct Starter {
    std::string manifest;
    std::vector<std::string> guessed;  // Such as "llm: batch = 1, seq = 128".
    std::vector<std::string> needed;   // Such as "unet: height, of the input sample".
};

// A runtime that was not found has no version.
struct Runtime {
    std::string plugin;
    std::string package;
    std::string version;
};

// Sizes that are not `given` are guessed from their names, where those are the usual ones.
Starter starter_for(const std::vector<StarterModel>& models, const Sizes& given,
                    const std::vector<Runtime>& runtimes);

// For GitHub Actions. `folder` leads from the top of the checkout to the project.
std::string workflow_for(const fs::path& folder, const std::vector<Runtime>& runtimes);

}  // namespace claimgate::project
