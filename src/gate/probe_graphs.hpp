#pragma once

#include "catalog/case.hpp"

namespace claimgate {

// A graph with which to try a plugin's manners.
class Probe {
public:
    enum class Kind { Ordinary, Enormous, Misshapen, UnknownOp };

    Probe(Kind probe_kind, const std::string& name, const std::string& graph_json);

    Kind kind;
    json::Document document;
    Case subject;
};

std::vector<Probe> probe_graphs();

}  // namespace claimgate
