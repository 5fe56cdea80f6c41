#pragma once

#include "onednn/executable.hpp"

namespace claimgate::onednn {

// Each engine accepts a subset of what the one before it accepts.
enum class Engine : std::uint32_t { Any, Optimized, ZeroCopy };

inline constexpr auto engines =
    spell<Engine>("engine", "ONEDNN_ENGINE", "ONEDNN_OPTIMIZED", "ONEDNN_ZERO_COPY");

// What oneDNN makes of one graph. The engines share its descriptors and its compiled code, and nothing is
// asked of oneDNN before some engine needs the answer.
class Assessment {
public:
    // Throws the sdk::Refusal, if any, that holds for all engines.
    Assessment(const Library& library, const Graph& graph, const sdk::LateScalars& known = {});

    const Program& program() const { return program_; }
    sdk::Verdict verdict(Engine engine);
    // Throws the engine's verdict unless that is to accept.
    std::shared_ptr<const Executable> compile(Engine engine);

private:
    struct Route {
        Choices choices;
        std::shared_ptr<const Executable> executable;
    };
    Route& route(Engine engine);

    const Library& library_;
    Program program_;
    Route free_;
    std::optional<Route> in_place_;
};

}  // namespace claimgate::onednn
