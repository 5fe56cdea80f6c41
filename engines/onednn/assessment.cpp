#include "onednn/assessment.hpp"

#include <algorithm>

namespace claimgate::onednn {
namespace {

bool reorders(const Choices& choices) {
    return std::ranges::any_of(choices, &Choice::reorders);
}

// A reorder is plumbing: it is not held against an engine for being a plain loop.
const Choice* first_reference(const Choices& choices) {
    const auto found = std::ranges::find_if(
        choices, [](const Choice& choice) { return !choice.is_copy && choice.is_reference(); });
    return found != choices.end() ? &*found : nullptr;
}

std::string implementations(const Choices& choices) {
    std::string names;
    for (const Choice& choice : choices) {
        if (!choice.is_copy) {
            names.append(names.empty() ? "" : ", ").append(choice.implementation);
        }
    }
    return names;
}

}  // namespace

Assessment::Assessment(const Library& library, const Graph& graph, const sdk::LateScalars& known)
    : library_(library),
      program_(lower(graph, library.major_version(), known)),
      free_{choose_freely(library, program_)} {}

Assessment::Route& Assessment::route(Engine engine) {
    if (engine != Engine::ZeroCopy || !reorders(free_.choices)) {
        return free_;
    }
    if (!in_place_) {
        in_place_ = {choose_in_place(library_, program_, free_.choices)};
    }
    return *in_place_;
}

// Most graphs are declined by some engine, so that path throws nothing.
sdk::Verdict Assessment::verdict(Engine engine) {
    const auto number = static_cast<std::uint32_t>(engine);
    const auto declined = [&](std::string reason) {
        return sdk::Verdict{number, CLAIMGATE_DECLINED, std::move(reason)};
    };
    if (!program_.not_as_logged.empty() && engine != Engine::Any) {
        return declined("the logged problem cannot be replayed, since " + program_.not_as_logged);
    }
    if (const Choice* slow = first_reference(free_.choices); slow != nullptr && engine != Engine::Any) {
        return declined("oneDNN falls back to its reference implementation " + slow->implementation);
    }
    sdk::Verdict verdict = sdk::verdict_of(number, [&] { return implementations(route(engine).choices); });
    if (engine != Engine::ZeroCopy) {
        return verdict;
    }
    if (verdict.status != CLAIMGATE_OK) {
        verdict.reason.insert(0, "on the tensors' own strides, ");
    } else if (const Choice* slow = first_reference(route(engine).choices)) {
        return declined("on the tensors' own strides, oneDNN falls back to its reference implementation " +
                        slow->implementation);
    } else if (reorders(route(engine).choices)) {
        return declined(verdict.implementation + " needs a tensor copied into another layout or type");
    }
    return verdict;
}

std::shared_ptr<const Executable> Assessment::compile(Engine engine) {
    if (const sdk::Verdict answer = verdict(engine); answer.status != CLAIMGATE_OK) {
        throw sdk::Refusal(answer.status, answer.reason);
    }
    Route& taken = route(engine);
    if (!taken.executable) {
        taken.executable = std::make_shared<Executable>(library_, program_, taken.choices);
    }
    return taken.executable;
}

}  // namespace claimgate::onednn
