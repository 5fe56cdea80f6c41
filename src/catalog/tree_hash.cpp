#include "catalog/tree_hash.hpp"

#include "base/hash.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"

namespace claimgate {
namespace {

// Indentation is most of a sweep's bytes, and no JSON string spans lines, so lines are trimmed.
std::string content_of(const fs::path& file) {
    std::string kept;
    try {
        const std::string text = read_text(file);
        for (const std::string_view line : split(text, '\n')) {
            kept += trim(line);
        }
    } catch (const Error&) {
        kept = "unreadable";
    }
    return kept + '\n';
}

}  // namespace

std::string tree_hash(const Discovery& tree) {
    const std::vector<Bundle>& bundles = tree.bundles;
    std::vector<std::string> digests(bundles.size());
    parallel_for(std::ssize(bundles), [&](std::int64_t index) {
        const Bundle& bundle = bundles[index];
        digests[index] = sha256(bundle.key + '\n' + content_of(bundle.graph_file()) +
                                content_of(bundle.is_sweep() ? bundle.sweep_file() : bundle.metadata_file()) +
                                content_of(bundle.sidecar_file()));
    });
    for (const fs::path& file : config_files_in(tree.tree / config_folder_name)) {
        digests.push_back(sha256(file.filename().string() + '\n' + content_of(file)));
    }
    for (const auto& [name, index] : *tree.models) {
        digests.push_back(sha256(name + '\n' + index.text()));
    }
    return sha256(join(digests, ""));
}

}  // namespace claimgate
