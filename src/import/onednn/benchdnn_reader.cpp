#include "import/onednn/benchdnn_reader.hpp"

#include <algorithm>
#include <regex>
#include <set>
#include <utility>

#include "import/onednn/onednn.hpp"
#include "logs/lines.hpp"

namespace claimgate::importing {
namespace {

using Names = std::set<std::string_view>;

bool is_driver(std::string_view name) {
    static const Names drivers{"binary",  "bnorm",   "brgemm",  "concat",    "conv",    "deconv",
                               "eltwise", "gnorm",   "graph",   "ip",        "lnorm",   "lrn",
                               "matmul",  "pool",    "prelu",   "reduction", "reorder", "resampling",
                               "rnn",     "shuffle", "softmax", "sum",       "zeropad"};
    return drivers.contains(name);
}

// These say how to run benchdnn, not what.
bool is_about_the_run(std::string_view option) {
    static const Names options{"allow-enum-tags-only",
                               "attr-deterministic",
                               "attr-scratchpad",
                               "canonical",
                               "check-alg",
                               "check-ref-impl",
                               "cold-cache",
                               "cpu-isa-hints",
                               "ctx-exe",
                               "ctx-init",
                               "engine",
                               "fast-ref",
                               "fast-ref-gpu",
                               "fix-times-per-prb",
                               "global-impl",
                               "global-skip-impl",
                               "impl",
                               "match",
                               "max-ms-per-prb",
                               "mem-check",
                               "mode",
                               "mode-modifier",
                               "perf-template",
                               "repeats-per-prb",
                               "skip-impl",
                               "summary",
                               "verbose"};
    return options.contains(option);
}

// Other programs have options too, but not these.
bool is_only_benchdnns(std::string_view option) {
    static const Names options{"bia-dt", "bia_dt", "bia_mask", "ddt",
                               "dt",     "dtag",   "reset",    "runtime_dims_masks",
                               "sdt",    "stag",   "wtag"};
    return options.contains(option) || option.starts_with("attr-") || is_driver(option);
}

std::string_view option_in(std::string_view word) {
    const bool is_option = word.starts_with("--") && word.size() > 2 && word[2] != '-';
    return is_option ? word.substr(2, word.find('=') - 2) : "";
}

// Later releases have drivers that we do not know.
bool names_a_driver(std::string_view word) {
    const std::string_view option = option_in(word);
    return is_driver(option) || (!option.empty() && word.size() == option.size() + 2 && option != "batch" &&
                                 !is_only_benchdnns(option) && !is_about_the_run(option));
}

// A descriptor, less its name.
std::string sizes_in(std::string_view word) {
    std::string sizes = lowercase(word.substr(0, word.find('n')));
    sizes.erase(sizes.find_last_not_of('_') + 1);
    return sizes;
}

// "2x3:3x4" or "l1t2sic4".
bool may_be_descriptor(std::string_view word) {
    static const std::regex form(R"(\d+([x:]\d+)*|([a-z]{1,3}\d[\d.]*(e-\d+)?_*){2,})");
    constexpr std::size_t longest = 200;
    const std::string sizes = sizes_in(word);
    return sizes.size() <= longest && std::regex_match(sizes, form);
}

// Nothing if it takes an option to tell.
std::string_view driver_of(std::string_view word) {
    const std::string sizes = sizes_in(word);
    const auto has = [&](std::string_view text) { return sizes.find(text) != std::string::npos; };
    if (has("x") && has(":") && may_be_descriptor(word)) {
        return "matmul";
    }
    if (has("ic") && has("oc") && may_be_descriptor(word)) {
        return has("k") ? "conv" : "ip";
    }
    return "";
}

bool is_surely_benchdnns(std::string_view word) {
    return is_only_benchdnns(option_in(word)) || !driver_of(word).empty();
}

// With no comment and no quotes, and with a list in one word even if a space follows its commas.
std::vector<std::string> batch_words(std::string_view line) {
    const auto is_quote = [](char letter) { return letter == '"' || letter == '\''; };
    const std::vector<std::string_view> all = words_of(line);
    std::vector<std::string> words;
    for (auto next = all.begin(); next != all.end() && !next->starts_with('#'); ++next) {
        std::string word(*next);
        if (std::erase_if(word, is_quote) % 2 == 1 && word.find('n') != std::string::npos &&
            may_be_descriptor(word)) {
            // Its name has spaces.
            const auto last = std::find_if(next + 1, all.end(),
                                           [&](std::string_view later) { return is_quote(later.back()); });
            next = last != all.end() ? last : next;
        }
        const bool follows_comma =
            !words.empty() && words.back().ends_with(',') && words.back().starts_with("--");
        if (follows_comma && !word.starts_with("--") && (parse_number(word) || !may_be_descriptor(word))) {
            words.back() += word;
        } else if (!word.empty()) {
            words.push_back(std::move(word));
        }
    }
    return words;
}

bool starts_a_command(std::string_view word) {
    return word.ends_with("benchdnn") || word.ends_with("benchdnn.exe") || word == "__REPRO:";
}

bool is_the_shells(std::string_view word) {
    return word.find_first_of("|<>&;") == 0 || word.starts_with("2>");
}

}  // namespace

BenchdnnReader::BenchdnnReader(const fs::path& file, Handler handler)
    : folder_(file.parent_path()), handler_(std::move(handler)) {
    if (const std::string name = folder_.filename().string(); is_driver(name)) {
        driver_ = name;
    }
}

BenchdnnReader::Words BenchdnnReader::words_of_whole_line(std::string_view line) {
    constexpr std::size_t longest = 1 << 20;
    line = trim(line);
    if (line.starts_with('#')) {
        return {};
    }
    unfinished_ += line;
    if (line.ends_with('\\') && line.find('#') == std::string_view::npos && unfinished_.size() < longest) {
        unfinished_.pop_back();
        return {};
    }
    return batch_words(std::exchange(unfinished_, ""));
}

bool BenchdnnReader::is_batch_line(const Words& words) const {
    // A log has other lines that are only numbers.
    const bool takes_any = kind_ == Kind::Log ? is_driver(driver_) && !follows_command_
                                              : kind_ == Kind::Batch || !driver_.empty();
    const bool is_sure = std::ranges::any_of(words, is_surely_benchdnns);
    const auto fits = [&](std::string_view word) {
        return !option_in(word).empty() || !driver_of(word).empty() || (takes_any && may_be_descriptor(word));
    };
    return std::ranges::all_of(words, fits) || (fits(words.front()) && is_sure);
}

void BenchdnnReader::read(std::string_view line) {
    Words words = words_of_whole_line(line);
    if (words.empty()) {
        return;
    }
    const auto program = std::ranges::find_if(words, starts_a_command);
    const auto shows_a_problem = [](std::string_view word) {
        return is_surely_benchdnns(word) || (may_be_descriptor(word) && !parse_number(word));
    };
    if (std::any_of(program, words.end(), shows_a_problem) && (program + 1)->starts_with('-')) {
        words.erase(words.begin(), program + 1);
        words.erase(std::ranges::find_if(words, is_the_shells), words.end());
        kind_ = Kind::Log;
        options_.clear();
        follows_command_ = true;
        read_words(words, folder_);
    } else if (is_batch_line(words)) {
        if (std::ranges::any_of(words, is_surely_benchdnns)) {
            kind_ = kind_ == Kind::Unknown ? Kind::Batch : kind_;
            follows_command_ = false;
        }
        read_words(words, folder_);
    } else if (kind_ == Kind::Batch) {
        handler_("benchdnn", "line unread");
    } else {
        kind_ = Kind::Log;
    }
}

void BenchdnnReader::read_words(const Words& words, const fs::path& folder) {
    for (const std::string_view word : words) {
        const std::string_view option = option_in(word);
        const std::string value(word.substr(std::min(option.size() + 3, word.size())));
        if (option == "reset") {
            options_.clear();
        } else if (option == "batch") {
            read_batch(folder / value);
        } else if (names_a_driver(word)) {
            driver_ = option;
        } else if (!word.starts_with('-')) {
            expand(word);
        } else if (!option.empty() && !is_about_the_run(option)) {
            options_[std::string(option)] = value;
        }
    }
}

void BenchdnnReader::read_batch(const fs::path& file) {
    constexpr int deepest = 8;
    if (std::error_code ignored; !fs::is_regular_file(file, ignored)) {
        // A number is some other program's batch size.
        if (!parse_integer(file.filename().string())) {
            handler_("batch", sformat("batch {}", file.filename().string()));
        }
        return;
    }
    if (++open_batches_ > deepest) {
        open_batches_ = 0;
        throw Error(sformat("batch files name each other more than {} deep, at {}", deepest, file.string()));
    }
    const auto read_line = [&](std::string_view line) {
        read_words(words_of_whole_line(line), file.parent_path());
    };
    read_lines(file, {read_line});
    read_line("");
    --open_batches_;
}

void BenchdnnReader::expand(std::string_view descriptor) const {
    constexpr std::size_t most_combinations = 4096;
    const std::string_view driver = driver_.empty() ? driver_of(descriptor) : driver_;
    if (driver.empty()) {
        throw Error(sformat("no option such as --conv names the driver of \"{}\"", descriptor));
    }
    std::vector<std::string> problems{sformat("{} {}", driver, sizes_in(descriptor))};
    for (const auto& [option, values] : options_) {
        std::vector<std::string> longer;
        for (const std::string_view value :
             values.empty() ? std::vector<std::string_view>(1) : split(values, ',')) {
            for (const std::string& problem : problems) {
                longer.push_back(value.empty() ? problem : sformat("{} {}={}", problem, option, value));
            }
            if (longer.size() > most_combinations) {
                throw Error(
                    sformat("its options have more than {} combinations", with_commas(most_combinations)));
            }
        }
        problems = std::move(longer);
    }
    for (const std::string& problem : problems) {
        handler_(driver, problem);
    }
}

}  // namespace claimgate::importing
