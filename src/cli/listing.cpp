#include "cli/listing.hpp"

#include "base/in_order.hpp"
#include "catalog/case.hpp"
#include "catalog/discovery.hpp"
#include "cli/command.hpp"
#include "os/system.hpp"
#include "report/console.hpp"

namespace claimgate::cli {
namespace {

struct Listing {
    std::vector<std::string> lines;
    std::vector<std::string> errors;
};

std::string describe(const Case& loaded) {
    std::vector<std::string> ops;
    ops.reserve(loaded.graph.nodes.size());
    for (const Node& node : loaded.graph.nodes) {
        ops.push_back(node.op_name());
    }
    return sformat("{}\t{}", levels[loaded.metadata.level()], printable(join(ops, "+")));
}

void list_entries(const OpenBundle& open, const Selection& selection, ListStyle style, Listing& listing) {
    const Bundle& bundle = open.bundle();
    for (const CaseEntry& entry : open.entries()) {
        const std::string key = bundle.key_of(entry.id);
        const std::string test_name = bundle.test_name_of(entry.id);
        if (!selection.includes(bundle, entry.id) || !selection.shard.holds(key)) {
            continue;
        }
        if (style == ListStyle::GoogleTest) {
            if (listing.lines.empty()) {
                listing.lines.push_back(bundle.suite + '.');
            }
            listing.lines.push_back("  " + test_name.substr(bundle.suite.size() + 1));
            continue;
        }
        std::string what = "invalid\t-";
        try {
            what = describe(open.load(entry));
        } catch (const Error& error) {
            listing.errors.emplace_back(error.what());
        }
        listing.lines.push_back(sformat("{}\t{}\t{}", printable(key), what, test_name));
    }
}

Listing list_bundle(const Bundle& bundle, const Selection& selection, ListStyle style) {
    Listing listing;
    try {
        if (selection.may_include(bundle)) {
            list_entries(OpenBundle(bundle), selection, style, listing);
        }
    } catch (const Error& error) {
        listing.errors.emplace_back(error.what());
    }
    return listing;
}

}  // namespace

int list_cases(const fs::path& tree, const Selection& selection, ListStyle style) {
    const Discovery found = discover(tree);
    selection.check_model(*found.models);
    const Console out(stdout);
    const Console errors(stderr);
    bool all_loaded = true;
    const auto print = [&](const Listing& listing) {
        for (const std::string& line : listing.lines) {
            out.line(line);
        }
        for (const std::string& error : listing.errors) {
            errors.safe_lines(error, "error: ", "  ");
            all_loaded = false;
        }
    };
    run_in_order(found.bundles.size(), os::usable_cores(), [&](std::size_t index) {
        return std::vector<Task>{[&, index]() -> Delivery {
            return [&, listing = list_bundle(found.bundles[index], selection, style)] { print(listing); };
        }};
    });
    return all_loaded ? exit_passed : exit_failed;
}

}  // namespace claimgate::cli
