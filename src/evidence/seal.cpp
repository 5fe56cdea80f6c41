#include "evidence/seal.hpp"

#include "base/hash.hpp"
#include "evidence/describe.hpp"
#include "evidence/diagnostics.hpp"

namespace claimgate::evidence {
namespace {

std::string name_for(const Collection& collection) {
    std::string name = sformat("{}{}-{}-{}-", archive_prefix, subject_kinds[collection.origin.subject],
                               collection.origin.platform, lowercase(collection.machine.host.machine));
    std::erase_if(name, [](char c) { return !is_plain_character(c); });
    std::string time = collection.origin.created_at;
    std::erase_if(time, [](char c) { return c == '-' || c == ':' || c == '.'; });
    return name + time;
}

}  // namespace

Digests digests_of(const Members& members) {
    Digests digests;
    for (const auto& [name, content] : members) {
        digests[name] = {sha256(content), content.size()};
    }
    return digests;
}

std::string checksums_text(const Digests& digests) {
    std::string text;
    for (const auto& [name, digest] : digests) {
        if (name != checksums_name && name != manifest_name) {
            text += sformat("{}  {}\n", digest.sha256, name);
        }
    }
    return text;
}

std::string manifest_text(const Collection& collection, const Digests& digests) {
    const Origin& origin = collection.origin;
    json::Writer out(json::Layout::Indented);
    out.begin_object().field("schema", evidence_schema).field("tool", "claimgate");
    out.field("tool_version", origin.tool_version).field("subject", subject_kinds[origin.subject]);
    out.field("created_at", origin.created_at).field("platform", origin.platform);
    out.field("collector_checkout_revision", origin.checkout_revision)
        .key("validation_verdicts")
        .begin_object();
    for (const Row& row : collection.rows) {
        out.field(row.stem, verdicts[row.judgement.verdict]);
    }
    out.end_object().key("files").begin_object();
    for (const auto& [name, digest] : digests) {
        if (name != manifest_name) {
            out.key(name)
                .begin_object()
                .field("sha256", digest.sha256)
                .field("size_bytes", digest.size)
                .end_object();
        }
    }
    return out.end_object().end_object().line();
}

Archive seal(const Collection& collection) {
    Members members;
    members.emplace(report_name, markdown_report(collection));
    members.emplace(diagnostics_name, diagnostics_text(collection));
    if (collection.pinned) {
        members.emplace(pinned_name, *collection.pinned);
    }
    for (const Row& row : collection.rows) {
        const RowFiles files(row.stem);
        members[files.log] = row.log;
        if (row.output) {
            members[files.output] = *row.output;
        }
        if (row.tree) {
            members[files.observations] = row.tree->observations;
            members[files.failures] = row.tree->failures;
        }
    }
    Digests digests = digests_of(members);
    const std::string& checksums = members.emplace(checksums_name, checksums_text(digests)).first->second;
    digests.emplace(checksums_name, Digest{sha256(checksums), checksums.size()});
    members.emplace(manifest_name, manifest_text(collection, digests));
    return {name_for(collection), std::move(members)};
}

Written write_archive(const Archive& archive, Format format, const fs::path& out_folder) {
    const fs::path folder = out_folder / archive.folder;
    for (const auto& [name, content] : archive.members) {
        FileWriter file(folder / name);
        file.write(content);
        file.flush();
    }
    const fs::path file = out_folder / sformat("{}.{}", archive.folder, formats[format]);
    const std::string bytes = pack(archive, format);
    replace_file(file, bytes);
    return {file, sha256(bytes), folder};
}

}  // namespace claimgate::evidence
