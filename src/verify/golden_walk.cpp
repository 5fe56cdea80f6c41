#include "verify/golden_walk.hpp"

#include "catalog/discovery.hpp"

namespace claimgate {
namespace {

void walk_bundle(const OpenBundle& open, const Selection& selection, const GoldenVisitor& visitor,
                 const GoldenSink& sink) {
    for (const CaseEntry& entry : open.entries()) {
        if (!selection.includes(open.bundle(), entry.id)) {
            continue;
        }
        GoldenResult result;
        try {
            Case loaded = open.load(entry);
            result = loaded.metadata.expected_rejection
                         ? GoldenResult{.status = GoldenResult::Status::Skipped,
                                        .reason = "it is meant to be rejected"}
                         : visitor.on_case(open, loaded);
        } catch (const Error& error) {
            result = {.status = GoldenResult::Status::Failed, .reason = error.what()};
        }
        result.key = open.bundle().key_of(entry.id);
        sink(result);
    }
    if (visitor.after_bundle) {
        visitor.after_bundle(open);
    }
}

}  // namespace

void walk_cases(const fs::path& tree, const Selection& selection, const GoldenVisitor& visitor,
                const GoldenSink& sink) {
    for (const Bundle& bundle : discover(tree).bundles) {
        try {
            if (selection.may_include(bundle)) {
                walk_bundle(OpenBundle(bundle), selection, visitor, sink);
            }
        } catch (const Error& error) {
            sink({bundle.key, GoldenResult::Status::Failed, error.what()});
        }
    }
}

}  // namespace claimgate
