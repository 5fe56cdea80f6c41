#include "config/entry_reader.hpp"

#include "config/toml_table.hpp"

namespace claimgate {
namespace {

std::vector<Platform> read_platforms(const TomlTable& table) {
    std::vector<Platform> listed;
    for (const std::string& word : table.words("platforms")) {
        const auto platform = platforms.find(word);
        if (!platform) {
            table.fail_at("platforms", platforms.unknown(word));
        }
        listed.push_back(*platform);
    }
    return listed;
}

std::vector<Outcome> read_outcomes(const TomlTable& table) {
    std::vector<std::string_view> possible;
    for (const OutcomeInfo& known : all_outcomes()) {
        if (is_fault_of_engine(known.outcome)) {
            possible.push_back(known.id);
        }
    }
    std::vector<Outcome> listed;
    for (const std::string& word : table.words("outcomes")) {
        const auto outcome = find_outcome(word);
        if (!outcome || !is_fault_of_engine(*outcome)) {
            table.fail_at("outcomes", unknown_word("failure of an engine", word, possible));
        }
        listed.push_back(*outcome);
    }
    return listed;
}

Passes read_passes(const TomlTable& table) {
    Passes passes;
    for (const std::string& word : table.patterns("passes")) {
        const auto pass = pass_names.find(word);
        if (!pass) {
            table.fail_at("passes", pass_names.unknown(word));
        }
        passes.insert(*pass);
    }
    return passes;
}

Allowances read_allowances(const TomlTable& table) {
    Allowances allowances;
    for (const std::string& word : table.words("allow")) {
        const auto allowance = allowance_names.find(word);
        if (!allowance) {
            table.fail_at("allow", sformat("unknown allowance \"{}\"; the known ones are {}", word,
                                           join(allowance_names.words, ", ")));
        }
        allowances.insert(*allowance);
    }
    if (allowances.empty()) {
        table.fail_at("allow", "allow must name at least one of " + join(allowance_names.words, ", "));
    }
    return allowances;
}

// People write a date with quotes as often as without.
std::chrono::year_month_day read_until(const TomlTable& table) {
    std::optional<toml::date> date = table["until"].value<toml::date>();
    try {
        if (table["until"].is_string()) {
            date = toml::parse("until = " + table.text("until"))["until"].value<toml::date>();
        }
    } catch (const toml::parse_error&) {
        date.reset();
    }
    if (!date) {
        table.fail_at("until", "until must be a date, such as 2027-01-31");
    }
    return std::chrono::year(date->year) / date->month / date->day;
}

Validator read_validator(const TomlTable& table) {
    const auto kind = validator_kinds.find(table.text("validator"));
    if (!kind) {
        table.fail_at("validator", validator_kinds.unknown(table.text("validator")));
    }
    const bool is_rms = *kind == Validator::Kind::Rms;
    const auto tolerance = [&](std::string_view key) {
        if (is_rms && table.has(key)) {
            table.fail_at(key, sformat("the rms validator has no {}, only an rms_threshold", key));
        }
        return table.has(key) ? std::optional(table.amount(key)) : std::nullopt;
    };
    return {*kind, is_rms ? table.amount("rms_threshold") : 0, tolerance("atol"), tolerance("rtol")};
}

ConfigEntry read_entry(ConfigEntry::Kind kind, const toml::node& node, std::vector<Error>& warnings) {
    const TomlTable table(node);
    ConfigEntry entry{.kind = kind, .place = place_of(node.source())};
    const auto read_scope = [&] {
        entry.reason = table.text("reason");
        entry.archs = table.words("archs");
        entry.platforms = read_platforms(table);
    };
    switch (kind) {
    case ConfigEntry::Kind::Skip:
        table.check_keys({"filters", "archs", "platforms", "reason"}, {}, warnings);
        read_scope();
        break;
    case ConfigEntry::Kind::ExpectedFailure:
        table.check_keys(
            {}, {"filters", "reason", "outcomes", "passes", "archs", "platforms", "versions", "until"},
            warnings);
        read_scope();
        entry.outcomes = read_outcomes(table);
        entry.passes = table.has("passes") ? read_passes(table) : Passes();
        entry.versions = table.words("versions");
        entry.until = table.has("until") ? std::optional(read_until(table)) : std::nullopt;
        break;
    case ConfigEntry::Kind::Tolerance:
        table.check_keys({"filters", "atol", "rtol"}, {"reason"}, warnings);
        entry.tolerance = {table.amount("atol"), table.amount("rtol")};
        break;
    case ConfigEntry::Kind::Validator:
        table.check_keys({"filters", "tensors", "validator", "rms_threshold"}, {"reason", "atol", "rtol"},
                         warnings);
        entry.tensors = table.patterns("tensors");
        entry.validator = read_validator(table);
        break;
    case ConfigEntry::Kind::ExactPassSkip:
        table.check_keys({"filters", "reason"}, {}, warnings);
        entry.reason = table.text("reason");
        entry.passes = {Pass::Exact};
        break;
    case ConfigEntry::Kind::PassSkip:
        table.check_keys({}, {"filters", "passes", "reason", "archs", "platforms", "versions"}, warnings);
        read_scope();
        entry.versions = table.words("versions");
        entry.passes = read_passes(table);
        if (entry.passes.contains(Pass::Ordinary)) {
            table.fail_at("passes", "the ordinary pass cannot be skipped; see test_skips");
        }
        break;
    case ConfigEntry::Kind::Arithmetic:
        // A slip in any of the optional keys would allow more than was meant.
        table.check_keys({"allow", "reason", "filters", "archs", "platforms", "versions"}, {}, warnings);
        read_scope();
        entry.versions = table.words("versions");
        entry.allowances = read_allowances(table);
        break;
    }
    const bool is_for_all = kind == ConfigEntry::Kind::Arithmetic && !table.has("filters");
    entry.filters = is_for_all ? ConfigEntry::Words{"*"} : table.patterns("filters");
    return entry;
}

}  // namespace

std::vector<ConfigEntry> read_entries(const fs::path& file, const FileSource& files,
                                      std::vector<Error>& warnings) {
    const toml::table document = parse_toml(file, files);
    const TomlTable root(document);
    // Upstream's own bounds for convolutions take coefficients from the last three. Ours are derived.
    root.check_keys({"meta", "test_skips", "tolerance_overrides", "validator_overrides", "exact_pass_skips"},
                    {"expected_failures", "pass_skips", "arithmetic", "conv_fwd_tolerance",
                     "conv_dgrad_tolerance", "conv_wrw_tolerance"},
                    warnings);
    if (!root.has("meta")) {
        throw Error({file.string()}, "the file must start with `[meta]` and `version = 1`");
    }
    const TomlTable meta(root["meta"]);
    meta.check_keys({"version"}, {}, warnings);
    if (meta["version"].value<std::int64_t>() != 1) {
        meta.fail_at("version", "this version is not known; 1 is");
    }
    std::vector<ConfigEntry> entries;
    for (const std::string_view name : entry_kinds.words) {
        for (const toml::node& node : root.array(name)) {
            entries.push_back(read_entry(*entry_kinds.find(name), node, warnings));
        }
    }
    return entries;
}

}  // namespace claimgate
