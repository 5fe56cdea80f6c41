#include "diff/acceptance.hpp"

#include <set>

#include "base/hash.hpp"
#include "base/json_writer.hpp"
#include "report/observations.hpp"

namespace claimgate {
namespace {

fs::path records_folder(const fs::path& tree) {
    return tree / config_folder_name / "accepted";
}

std::set<std::string> record_files_in(const fs::path& tree, const FileSource& files) {
    std::set<std::string> names;
    if (files.kind_of(records_folder(tree)) == FileSource::Kind::Folder) {
        for (const auto& [name, kind] : files.list(records_folder(tree))) {
            if (name.ends_with(".json") && !name.starts_with('.')) {
                names.insert(name);
            }
        }
    }
    return names;
}

// The same however the file was saved, or renamed.
std::string content_of(const json::Document& record) {
    return json::Writer().value(record.root(), json::KeyOrder::Sorted).text();
}

std::set<std::string> records_of(const Base& base) {
    std::set<std::string> contents;
    for (const std::string& name : record_files_in(base.found().tree, base.files())) {
        try {
            contents.insert(
                content_of({base.files().text_of(records_folder(base.found().tree) / name), name}));
        } catch (const Error&) {
            continue;  // It accepted nothing then.
        }
    }
    return contents;
}

// A file that does not load cannot be accepted, only fixed.
bool can_be_accepted(const Change& change) {
    return weakens(change.kind) && change.kind != ChangeKind::Unreadable;
}

}  // namespace

void mark_accepted(ContractDiff& diff, const Base& base, const fs::path& tree) {
    const std::set<std::string> used_up = records_of(base);
    std::map<std::string, std::string, std::less<>> reason_by_change;
    for (const std::string& name : record_files_in(tree, disk())) {
        const json::Document record = json::Document::load((records_folder(tree) / name).string());
        const json::Value& root = record.root();
        if (used_up.contains(content_of(record))) {
            continue;
        }
        if (root["version"].integer() != 1) {
            root["version"].fail("this version is not known; 1 is");
        }
        if (trim(root["reason"].string()).empty()) {
            root["reason"].fail("the reason must not be empty");
        }
        for (const json::Value& change : root["changes"].items()) {
            reason_by_change.emplace(change.string(), root["reason"].string());
        }
    }
    std::set<std::string> reasons;
    for (Change& change : diff.changes) {
        const auto found =
            can_be_accepted(change) ? reason_by_change.find(change.describe()) : reason_by_change.end();
        change.is_accepted = found != reason_by_change.end();
        if (change.is_accepted) {
            reasons.insert(found->second);
        }
    }
    diff.reasons.assign(reasons.begin(), reasons.end());
}

std::optional<fs::path> accept(const ContractDiff& diff, const fs::path& tree, const std::string& reason) {
    std::vector<std::string> changes;
    for (const Change& change : diff.changes) {
        if (can_be_accepted(change) && !change.is_accepted) {
            changes.push_back(change.describe());
        }
    }
    if (changes.empty()) {
        return std::nullopt;
    }
    const std::string now = current_timestamp();
    json::Writer out(json::Layout::Indented);
    out.begin_object()
        .field("version", 1)
        .field("reason", reason)
        .field("written", now)
        .field("changes", changes);
    const std::string text = out.end_object().line();

    // A file for each, so that two pull requests never conflict.
    constexpr std::size_t hash_digits = 8;
    fs::path file = records_folder(tree) /
                    sformat("{}-{}.json", now.substr(0, now.find('T')), sha256(text).substr(0, hash_digits));
    create_folder(file.parent_path());
    replace_file(file, text);
    return file;
}

}  // namespace claimgate
