#include "lint/bundle_check.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "catalog/buffer_keys.hpp"
#include "catalog/sweep.hpp"
#include "claims/sidecar.hpp"
#include "graph/validate.hpp"
#include "lint/fills.hpp"
#include "lint/golden.hpp"
#include "lint/hipdnn_graph.hpp"
#include "lint/hipdnn_metadata.hpp"
#include "tensor/fills.hpp"

namespace claimgate::lint {
namespace {

using json::Value;

Place place_of(const OpenBundle& open, const CaseEntry& entry) {
    return (entry.source != nullptr ? *entry.source : open.graph_source()).place();
}

Rule rule_for(Sidecar::Fault fault) {
    constexpr std::array by_fault{Rule::SidecarSyntax, Rule::SidecarVersion, Rule::SidecarSchema,
                                  Rule::AmbiguousClaim};
    return by_fault[static_cast<std::size_t>(fault)];
}

// Where the text first leaves its canonical form. Git may turn line ends on checkout, so they do not count.
std::optional<Place> first_departure(const fs::path& file, std::string_view canonical) {
    std::string text = read_file(file);
    std::erase(text, '\r');
    if (text == canonical) {
        return std::nullopt;
    }
    const std::string_view same(text.begin(), std::ranges::mismatch(text, canonical).in1);
    return Place{file.string(), static_cast<int>(std::ranges::count(same, '\n')) + 1,
                 static_cast<int>(same.size() - (same.rfind('\n') + 1)) + 1};
}

class Checker {
public:
    Checker(const Bundle& bundle, bool for_hipdnn)
        : bundle_(bundle),
          for_hipdnn_(for_hipdnn),
          sidecar_(bundle.sidecar_file(), [this](Sidecar::Fault fault, const Error& error) {
              report(rule_for(fault), error.place(), error.cause());
          }) {}

    BundleFindings run() && {
        if (sidecar_.exists() && found_.problems.empty()) {
            if (const auto place = first_departure(sidecar_.file(), sidecar_.canonical_text())) {
                report(Rule::NonCanonicalSidecar, *place,
                       "the sidecar is not in canonical form; --fix rewrites it");
            }
        }
        if (open()) {
            found_.cases = open_->entries().size();
            check_claimed_cases_exist();
            std::ranges::move(TestNames().add(*open_), std::back_inserter(found_.problems));
            for (const CaseEntry& entry : open_->entries()) {
                check_case(entry);
            }
        }
        for (const auto& [what, repeats] : repeats_) {
            if (repeats.count > 0) {
                found_.problems[repeats.problem].message +=
                    sformat(" (and {})", counted(repeats.count, "more case"));
            }
        }
        return std::move(found_);
    }

private:
    void report(Rule rule, Place place, std::string message) {
        found_.problems.push_back({rule, std::move(place), std::move(message)});
    }

    // A fault of the template is met by every case at one place, and a warning is worth one line a bundle.
    void report_once(Rule rule, const Place& place, const std::string& cause, const CaseEntry& entry) {
        Problem problem{rule, place, entry.id.empty() ? cause : sformat("case {}: {}", entry.id, cause)};
        const auto [known, is_new] = repeats_.try_emplace(
            problem.is_error() ? place.describe() + cause : cause, Repeats{found_.problems.size(), &entry});
        if (is_new) {
            found_.problems.push_back(std::move(problem));
        } else if (std::exchange(known->second.latest, &entry) != &entry) {
            ++known->second.count;
        }
    }

    template <class Step>
    bool attempt(Rule rule, const CaseEntry& entry, Step step) {
        try {
            step();
            return true;
        } catch (const Error& error) {
            report_once(rule, error.place().file.empty() ? place_of(*open_, entry) : error.place(),
                        error.cause(), entry);
            return false;
        }
    }

    bool open() {
        if (sidecar_.exists() && !fs::exists(bundle_.graph_file()) &&
            !(bundle_.is_sweep() && fs::exists(bundle_.sweep_file()))) {
            report(Rule::OrphanedSidecar, {sidecar_.file().string()},
                   sformat("there is no {} beside this sidecar", bundle_.graph_file().filename().string()));
            return false;
        }
        try {
            if (open_.emplace(bundle_).is_stray()) {
                report(Rule::StrayFile, {bundle_.graph_file().string()},
                       "this is not a graph, and is passed over");
            }
            return true;
        } catch (const Error& error) {
            report(Rule::BadCase, error.place(), error.cause());
            return false;
        }
    }

    void check_claimed_cases_exist() {
        std::set<std::string_view> gone;
        for (const auto& [engine, cases] : sidecar_.claims().by_engine()) {
            for (const auto& [id, footprint] : cases) {
                if (open_->find(id) == nullptr && gone.insert(id).second) {
                    report(Rule::OrphanedClaim, sidecar_.place_of(id),
                           sformat("{} has no case \"{}\"", sweep_file_name, id));
                }
            }
        }
    }

    // The steps of OpenBundle::load, taken apart so that a fault in the metadata hides none in the graph.
    void check_case(const CaseEntry& entry) {
        if (entry.fault) {
            report(Rule::BadCase, entry.fault->place(), entry.fault->cause());
            return;
        }
        json::Arena arena;
        Metadata metadata;
        const bool has_metadata =
            attempt(Rule::BadCase, entry, [&] { metadata = check_metadata(entry, arena); });
        attempt(Rule::BadCase, entry, [&] {
            Value source = open_->graph_source();
            if (entry.source != nullptr) {
                used_.clear();
                source = expand_case(source, *entry.source, arena, &used_);
                check_values_are_used(entry);
            }
            check_graph_size(source, entry.source != nullptr ? *entry.source : source);
            Graph graph = parse_graph(source);
            const GoldenFiles golden(bundle_, entry.source);
            if (for_hipdnn_) {
                check_for_hipdnn(entry, source, graph, has_metadata ? &metadata : nullptr, golden);
            }
            if (metadata.expected_rejection) {
                return golden.require_none(graph);
            }
            validate(graph);
            apply_buffer_keys(metadata, graph);
            check_ops(entry, graph, source);
            if (has_metadata && metadata.level() == Level::Full) {
                std::ranges::move(check_golden_files(graph, golden), std::back_inserter(found_.problems));
                if (const auto why = why_no_oracle(graph, golden, metadata)) {
                    report_once(Rule::NoOracle, place_of(*open_, entry), "the level is full, but " + *why,
                                entry);
                }
            }
            check_fills(entry, graph, metadata, has_metadata && metadata.level() >= Level::Executable);
        });
    }

    void check_for_hipdnn(const CaseEntry& entry, const Value& source, const Graph& graph,
                          const Metadata* metadata, const GoldenFiles& golden) {
        for (const Error& fault : faults_for_hipdnn(source, graph)) {
            report_once(Rule::HipdnnGraph, fault.place(), fault.cause(), entry);
        }
        for (const Error& extension : extensions_in(source, graph)) {
            report_once(Rule::Extension, extension.place(), extension.cause(), entry);
        }
        if (metadata == nullptr) {
            return;
        }
        const bool has_golden_data = golden.state(graph) != GoldenFiles::State::None;
        for (const Problem& problem :
             check_metadata_for_hipdnn(entry.metadata, *metadata, place_of(*open_, entry), has_golden_data)) {
            report_once(problem.rule, problem.place, problem.message, entry);
        }
    }

    // Only a case that is run has its inputs made, so only there is a fault an error.
    void check_fills(const CaseEntry& entry, const Graph& graph, const Metadata& metadata, bool are_used) {
        const Value* inputs = metadata.inputs;
        if (inputs != nullptr && inputs->is_object()) {
            for (const Error& warning : unknown_fill_keys(*inputs)) {
                report_once(Rule::UnknownKey, warning.place(), warning.cause(), entry);
            }
            for (const Error& warning : fills_of_no_input(*inputs, graph)) {
                report_once(Rule::UnusedFill, warning.place(), warning.cause(), entry);
            }
        }
        if (are_used) {
            attempt(Rule::BadCase, entry, [&] { check_inputs_can_be_made(graph, metadata); });
        }
    }

    Metadata check_metadata(const CaseEntry& entry, json::Arena& arena) {
        const bool bears_claims =
            bundle_.is_sweep() ? sidecar_.claims().mentions(entry.id) : sidecar_.exists();
        const Value* level = entry.metadata != nullptr ? entry.metadata->find("enforcement_level") : nullptr;
        if (level == nullptr && bears_claims) {
            report_once(Rule::MissingEnforcementLevel,
                        entry.metadata != nullptr ? entry.metadata->place() : place_of(*open_, entry),
                        "a claimed case must state its enforcement_level; --fix adds it", entry);
        }
        Metadata metadata;
        if (level == nullptr || attempt(Rule::InvalidEnforcementLevel, entry, [&] { level->word(levels); })) {
            metadata = parse_metadata(entry.metadata);
        } else {
            std::vector<json::Member> rest;
            std::ranges::copy_if(entry.metadata->members(), std::back_inserter(rest),
                                 [&](const json::Member& member) { return &member.value != level; });
            const Value without_level = arena.object(rest, *entry.metadata);
            metadata = parse_metadata(&without_level);
            metadata.declared_level =
                Level::Applicability;  // Nothing is assumed of a level that is not known.
        }
        if (metadata.expected_rejection && sidecar_.claims().mentions(entry.id)) {
            report_once(Rule::ClaimedRejection, sidecar_.place_of(entry.id),
                        "a case with expected_rejection cannot be claimed", entry);
        }
        return metadata;
    }

    void check_ops(const CaseEntry& entry, const Graph& graph, const Value& source) {
        for (std::size_t index = 0; index < graph.nodes.size() && !graph.is_only_native(); ++index) {
            if (const Node& node = graph.nodes[index]; std::holds_alternative<op::Opaque>(node.op)) {
                report_once(Rule::UnknownOp, source["nodes"].items()[index]["type"].place(),
                            sformat("the op {} is not known{}, so its shapes are not checked", node.op_name(),
                                    node.suggestion()),
                            entry);
            }
        }
    }

    void check_values_are_used(const CaseEntry& entry) {
        if (const Value* values = entry.source->given("values"); values != nullptr && values->is_object()) {
            check_members_are_used(entry, *values, values->find("tensors"), false);
        }
    }

    // NOLINTNEXTLINE(misc-no-recursion): JSON's depth is bounded.
    void check_members_are_used(const CaseEntry& entry, const Value& object, const Value* tensors,
                                bool is_tensor) {
        for (const json::Member& member : object.members()) {
            if (std::ranges::find(used_, &member.value) != used_.end() ||
                (is_tensor && member.key == "uid")) {
                continue;
            }
            if (&member.value == tensors) {
                for (const Value& tensor : tensors->items()) {
                    check_members_are_used(entry, tensor, nullptr, true);
                }
            } else if (member.value.is_object()) {
                check_members_are_used(entry, member.value, nullptr, false);
            } else {
                report_once(Rule::UnusedValue, member.place(),
                            sformat("the template does not use the value \"{}\"", member.key), entry);
            }
        }
    }

    struct Repeats {
        std::size_t problem;
        const CaseEntry* latest;
        std::uint64_t count = 0;
    };

    const Bundle& bundle_;
    bool for_hipdnn_;
    BundleFindings found_;
    Sidecar sidecar_;
    std::optional<OpenBundle> open_;
    std::map<std::string, Repeats> repeats_;
    std::vector<const Value*> used_;
};

}  // namespace

BundleFindings check_bundle(const Bundle& bundle, bool for_hipdnn) {
    return Checker(bundle, for_hipdnn).run();
}

std::vector<Problem> TestNames::add(const OpenBundle& open) {
    std::vector<Problem> problems;
    for (const CaseEntry& entry : open.entries()) {
        const std::string key = open.bundle().key_of(entry.id);
        if (const auto [first, is_new] = key_by_name_.try_emplace(open.bundle().test_name_of(entry.id), key);
            !is_new) {
            problems.push_back(
                {Rule::TestNameCollision, place_of(open, entry),
                 sformat("{} and {} both have the test name {}", first->second, key, first->first)});
        }
    }
    return problems;
}

}  // namespace claimgate::lint
