#include "results/merge_stream.hpp"

#include <algorithm>

#include "base/hash.hpp"
#include "base/parallel.hpp"
#include "catalog/case.hpp"
#include "catalog/discovery.hpp"

namespace claimgate {
namespace {

// As discovery orders bundles, and then as a bundle orders its cases.
auto place_in_tree(const Record& record) {
    const std::string_view key = record.key;
    const std::string_view bundle =
        key.substr(0, key.size() - (record.case_id.empty() ? 0 : record.case_id.size() + 1));
    const bool is_sweep = record.sidecar == sweep_sidecar_name || record.sidecar.ends_with("/support.json");
    return std::tuple(bundle, is_sweep, record.position, std::string_view(record.case_id));
}

std::vector<std::string> selected_keys(const Bundle& bundle, const Selection& selection) {
    std::vector<std::string> keys;
    if (!selection.may_include(bundle) || (!bundle.is_sweep() && !selection.includes(bundle, ""))) {
        return keys;
    }
    try {
        const OpenBundle open(bundle);
        for (const CaseEntry& entry : open.entries()) {
            if (selection.includes(bundle, entry.id)) {
                keys.push_back(bundle.key_of(entry.id));
            }
        }
    } catch (const Error&) {
        keys.push_back(bundle.key);  // The run must have failed it as a whole.
    }
    return keys;
}

}  // namespace

MergeStream::MergeStream(std::span<ResultsReader> shards, std::vector<std::string>& problems)
    : problems_(problems) {
    for (ResultsReader& shard : shards) {
        advance(shard);
    }
}

bool MergeStream::comes_later(const Head& a, const Head& b) {
    return place_in_tree(a.record) > place_in_tree(b.record);
}

void MergeStream::advance(ResultsReader& shard) {
    const Shard& which = shard.run().selection.shard;
    try {
        std::optional<Record> record = shard.next();
        if (!record) {
            return;
        }
        if (!which.holds(record->key) ||
            (!record->engine.empty() && !shard.run().archs().contains(record->engine))) {
            throw Error({shard.file().string()}, sformat("a result for {} is from another run", record->key));
        }
        heap_.push_back({&shard, std::move(*record)});
        std::ranges::push_heap(heap_, comes_later);
    } catch (const Error& error) {
        problems_.push_back(sformat("shard {}: {}", which.describe(), error.what()));
    }
}

std::optional<Record> MergeStream::next() {
    if (heap_.empty()) {
        return std::nullopt;
    }
    std::ranges::pop_heap(heap_, comes_later);
    Head head = std::move(heap_.back());
    heap_.pop_back();
    advance(*head.shard);
    if (const std::uint64_t hash = fnv1a(head.record.key);
        key_hashes_.empty() || key_hashes_.back() != hash) {
        key_hashes_.push_back(hash);
    }
    return std::move(head.record);
}

std::optional<std::string> MergeStream::cases_without_result(const Discovery& tree,
                                                             const Selection& selection) {
    std::ranges::sort(key_hashes_);
    struct Lack {
        std::uint64_t count = 0;
        std::string first;
    };
    std::vector<Lack> lacks(tree.bundles.size());
    parallel_for(std::ssize(lacks), [&](std::int64_t index) {
        for (const std::string& key : selected_keys(tree.bundles[index], selection)) {
            if (!std::ranges::binary_search(key_hashes_, fnv1a(key)) && lacks[index].count++ == 0) {
                lacks[index].first = key;
            }
        }
    });
    Lack all;
    for (const Lack& lack : lacks) {
        all = {all.count + lack.count, all.count == 0 ? lack.first : all.first};
    }
    if (all.count == 0) {
        return std::nullopt;
    }
    return sformat("{} no result; the first is {}",
                   counted(all.count, "selected case has", "selected cases have"), all.first);
}

}  // namespace claimgate
