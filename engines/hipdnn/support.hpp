#pragma once

#include "hipdnn/backend.hpp"

namespace claimgate::hipdnn {

// One verdict for each engine, in hipDNN's order of preference.
std::vector<sdk::Verdict> ask_engines(const Backend& backend, std::span<const ListedEngine> engines,
                                      std::string_view graph_json);

// The finalized descriptor of one engine on one graph. Throws a decline if the engine gives one.
Descriptor pin_engine(const Backend& backend, const Descriptor& graph, std::int64_t id);

}  // namespace claimgate::hipdnn
