#include "evidence/inspection.hpp"

#include "evidence/diagnostics.hpp"
#include "evidence/rules.hpp"
#include "evidence/seal.hpp"

namespace claimgate::evidence {
namespace {

class Inspector {
public:
    Inspector(Members members, std::vector<std::string>& faults)
        : members_(std::move(members)), digests_(digests_of(members_)), faults_(faults) {}

    // Each step trusts what those before it have checked.
    std::optional<Collection> run() {
        check_against_manifest();
        if (!faults_.empty()) {
            return std::nullopt;
        }
        if (take(checksums_name) != checksums_text(digests_)) {
            fault("altered", checksums_name, "it does not list the other members' hashes");
        }
        Collection collection = read_diagnostics(parse(diagnostics_name).root());
        if (take(manifest_name) != manifest_text(collection, digests_)) {
            fault("altered", manifest_name, "it does not agree with the other members");
        }
        take_payloads(collection);
        if (faults_.empty()) {
            judge_again(collection);
        }
        return faults_.empty() ? std::optional(std::move(collection)) : std::nullopt;
    }

private:
    void fault(std::string_view kind, std::string_view member, std::string_view detail = {}) {
        faults_.push_back(sformat("{}: {}{}{}", kind, member, detail.empty() ? "" : ": ", detail));
    }

    const std::string& content_of(std::string_view name) const {
        const auto found = members_.find(name);
        if (found == members_.end()) {
            throw Error(sformat("missing: {}", name));
        }
        return found->second;
    }

    json::Document parse(std::string_view name) const { return {content_of(name), std::string(name)}; }

    // A member can be taken once.
    std::string take(std::string_view name) {
        content_of(name);
        return std::move(members_.extract(members_.find(name)).mapped());
    }

    void check_against_manifest() {
        const json::Document manifest = parse(manifest_name);
        if (const json::Value& schema = manifest.root()["schema"]; schema.string() != evidence_schema) {
            schema.fail(sformat("this claimgate reads {}, not {}", evidence_schema, schema.string()));
        }
        const json::Value& files = manifest.root()["files"];
        if (files.members().size() > max_members) {
            files.fail(sformat("it lists more than {}", counted(max_members, "member")));
        }
        for (const auto& [name, listed] : files.members()) {
            if (const auto found = digests_.find(name); found == digests_.end()) {
                fault("missing", name);
            } else if (listed["sha256"].string() != found->second.sha256) {
                fault("altered", name, "its hash is not the one in the manifest");
            }
        }
        for (const auto& [name, digest] : digests_) {
            if (name != manifest_name && files.find(name) == nullptr) {
                fault("extra", name);
            }
        }
    }

    void take_payloads(Collection& collection) {
        take(report_name);
        take(diagnostics_name);
        if (collection.pinned) {
            collection.pinned = take(pinned_name);
        }
        for (Row& row : collection.rows) {
            const RowFiles files(row.stem);
            row.log = take(files.log);
            if (row.output) {
                row.output = take(files.output);
            }
            if (row.tree) {
                row.tree->observations = take(files.observations);
                row.tree->failures = take(files.failures);
                check_observations(row, files.observations);
            }
        }
        for (const auto& [name, content] : members_) {
            fault("extra", name, "no row accounts for it");
        }
    }

    // A backend that passed must not carry the observations of one that did not.
    void check_observations(const Row& row, const std::string& member) {
        std::size_t number = 0;
        for (std::string_view rest = row.tree->observations; !rest.empty();) {
            const std::string_view line = rest.substr(0, rest.find('\n'));
            rest.remove_prefix(std::min(line.size() + 1, rest.size()));
            ++number;
            try {
                if (line.size() > max_member_size ||
                    json::Document(std::string(line), member).root()["engine"].string() != row.backend) {
                    throw Error("it is no observation of " + row.backend);
                }
            } catch (const Error& error) {
                fault("altered", member, sformat("line {}: {}", number, error.cause()));
                return;
            }
        }
    }

    void judge_again(Collection& collection) {
        std::vector<Verdict> recorded;
        recorded.reserve(collection.rows.size());
        for (const Row& row : collection.rows) {
            recorded.push_back(row.judgement.verdict);
        }
        judge(collection.rows, collection.origin.subject, collection.pinned);
        for (std::size_t i = 0; i < recorded.size(); ++i) {
            if (const Row& row = collection.rows[i]; row.judgement.verdict != recorded[i]) {
                fault("wrong verdict", row.backend,
                      sformat("recorded as {}, but what is stored gives {} ({})", verdicts[recorded[i]],
                              verdicts[row.judgement.verdict], row.judgement.note));
            }
        }
    }

    Members members_;
    const Digests digests_;
    std::vector<std::string>& faults_;
};

}  // namespace

Inspection inspect(std::string_view bytes) {
    Inspection result;
    try {
        Archive archive = unpack(bytes);
        result.members = archive.members.size();
        result.collection = Inspector(std::move(archive.members), result.faults).run();
    } catch (const Error& error) {
        result.faults.emplace_back(error.what());
    }
    return result;
}

Inspection inspect_file(const fs::path& file) {
    if (std::error_code failure; fs::file_size(file, failure) > max_total_size && !failure) {
        return {{"the archive is larger than its limit of " + byte_size(max_total_size)}};
    }
    return inspect(read_file(file));
}

}  // namespace claimgate::evidence
