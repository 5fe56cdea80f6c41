#pragma once

#include <deque>

#include "claims/sidecar.hpp"
#include "gate/attempt.hpp"

namespace claimgate {

// Takes some cases, from a tree or from memory, through every engine. It goes a rung at a time, so that each
// rung is one pipelined batch for a worker.
class Ladder {
public:
    struct Subject {
        Case loaded;
        std::string graph_text;
        std::vector<Attempt> attempts;  // One for each of the fleet's engines.
        std::optional<std::size_t> top_ranked;
    };

    Ladder(const Fleet& fleet, const GateOptions& options)
        : fleet_(fleet), engines_(fleet.engines()), options_(options) {}

    // The subject lives as long as the ladder. `sidecar` is null if there is none that loads.
    Subject& add(Case loaded, const Sidecar* sidecar = nullptr);

    // The first rung, and then the rest. After both, every attempt has ended.
    void query();
    void climb();
    // Names the engines that climb, by their place in the fleet, whatever its mode.
    using Choice = std::function<bool(const Subject&, std::size_t engine)>;
    void climb(const Choice& is_chosen);

private:
    void query(Plugin& plugin, std::size_t first_engine);
    bool is_chosen_by_mode(const Subject& subject, std::size_t engine) const;
    void build(std::size_t engine, const Choice& is_chosen);
    void verify(Subject& subject) const;

    const Fleet& fleet_;
    const std::vector<Engine>& engines_;
    const GateOptions& options_;
    std::deque<Subject> subjects_;  // Attempts point at their case, which must not move.
};

}  // namespace claimgate
