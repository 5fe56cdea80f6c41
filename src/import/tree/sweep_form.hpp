#pragma once

#include <string>

#include "base/json.hpp"

namespace claimgate::importing {

// A graph taken apart into its topology and the rest. Both are JSON text.
struct SweepForm {
    std::string graph_template;
    std::string values;  // A case's `values`, which expand the template to the graph again.
};

SweepForm sweep_form(const json::Value& graph, std::string_view graph_name);

// Equal for two templates that differ only in names and in the order of keys.
std::string topology_of(const json::Value& graph_template);

// JSON for people: what fits on a line stays on one. Lines after the first start with `margin`.
std::string laid_out(const json::Value& value, const std::string& margin = {});

}  // namespace claimgate::importing
