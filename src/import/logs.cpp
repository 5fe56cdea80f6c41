#include "import/logs.hpp"

#include <algorithm>
#include <ranges>

#include "base/checked.hpp"
#include "base/text.hpp"
#include "import/cudnn/cudnn.hpp"
#include "import/miopen/miopen.hpp"
#include "logs/lines.hpp"

namespace claimgate::importing {
namespace {

constexpr std::size_t longest_line = 1 << 16;
constexpr std::size_t longest_op = 40;

// Without colours, and with the no-break spaces of a web page as spaces.
std::string plain_text(std::string_view line) {
    std::string plain = without_colour(line);
    for (std::size_t space = 0; (space = plain.find("\xc2\xa0", space)) != std::string::npos;) {
        plain.replace(space, 2, 1, ' ');
    }
    return plain;
}

std::string_view without_trailing_variables(std::string_view line) {
    for (std::size_t last = 0;
         (last = line.find_last_of(" \t")) != std::string_view::npos &&
         (line.substr(last + 1).starts_with('$') || line.substr(last + 1).starts_with("\"$"));) {
        line = trim(line.substr(0, last));
    }
    return line;
}

}  // namespace

LogReader::LogReader(std::string file, bool skip_malformed, Findings& findings)
    : file_(std::move(file)),
      skip_malformed_(skip_malformed),
      findings_(findings),
      benchdnn_(file_, [this](std::string_view driver, const std::string& problem) {
          kinds_.insert("benchdnn problems");
          count(driver, problem, benchdnn_graphs);
      }) {}

void LogReader::add_line(std::string_view line) {
    ++line_count_;
    // A progress bar leaves carriage returns within a line.
    for (const std::string_view part : split(line, '\r')) {
        if (trim(part).empty()) {
            continue;
        }
        std::string text = plain_text(part);
        const bool may_grow = waiting_ && waiting_->size() <= longest_line;
        if (may_grow && trim(*waiting_).ends_with(" \\")) {
            waiting_->replace(waiting_->rfind('\\'), std::string::npos, text);
        } else if (may_grow && continues_onednn_record(*waiting_, text)) {
            *waiting_ += text;
        } else if (may_grow && continues_cudnn_record(*waiting_, text)) {
            *waiting_ += sformat(" {}", trim(text));
        } else {
            if (waiting_) {
                read(*waiting_, false);
            }
            waiting_ = std::move(text);
            line_number_ = line_count_;
        }
    }
}

void LogReader::finish() {
    if (waiting_) {
        read(*waiting_, true);
    }
}

void LogReader::read(std::string_view line, bool is_last) {
    const auto take = [&](const LogRecord& record, std::string_view kind, Converter converter) {
        kinds_.insert(kind);
        if (is_last && !record.is_surely_whole) {
            leave_out(record.op, "the log ends before its line does");
        } else {
            count(record.op, record.text, converter);
        }
    };
    const std::string_view command = without_trailing_variables(trim(line));
    const std::uint64_t before = records_;
    if (const std::optional<LogRecord> verbose = find_onednn_record(command)) {
        take(*verbose, "a oneDNN verbose log", onednn_graphs);
    } else if (const std::optional<LogRecord> driver = find_miopen_record(command)) {
        take(*driver, "MIOpenDriver commands", miopen_graphs);
    } else if (const std::optional<LogRecord> graph = find_cudnn_record(command)) {
        take(*graph, "cuDNN's graphs", cudnn_graphs);
    } else {
        try {
            benchdnn_.read(command);
            if (is_last) {
                benchdnn_.read("");
            }
        } catch (const Error& error) {
            if (error.place().line > 0) {
                throw;
            }
            leave_out("benchdnn", malformed(error));
        }
    }
    if (records_ > before && command != trim(line)) {
        remark("shell variables at the end of a command are taken as empty");
    }
}

void LogReader::count(std::string_view op, std::string_view record, Converter converter) {
    ++records_;
    auto verdict = verdicts_.find(record);
    if (verdict == verdicts_.end()) {
        verdict = verdicts_.emplace(record, convert(record, converter)).first;
    }
    if (const auto& [reason, expressed, arithmetic] = verdict->second; reason.empty()) {
        findings_.expressed[expressed].work += {1, arithmetic};
    } else {
        leave_out(op, reason);
    }
}

void LogReader::leave_out(std::string_view op, const std::string& reason) {
    ++findings_.left_out[{std::string(op.substr(0, longest_op)), reason}];
    findings_.ops_of_unknown_size += reason == only_moves_data ? 0 : 1;
}

LogReader::Verdict LogReader::convert(std::string_view record, Converter converter) {
    try {
        if (record.size() > longest_line) {
            throw Error(sformat("it is longer than {}", counted(longest_line, "byte")));
        }
        Verdict verdict{.expressed = findings_.expressed.size()};
        std::vector<Candidate> made = converter(record);
        for (Candidate& candidate : made) {
            candidate.origin = sformat("{}:{}", fs::path(file_).filename().string(), line_number_);
            verdict.arithmetic += candidate.arithmetic;
            remark(candidate.remark);
            findings_.candidates.push_back(std::move(candidate));
        }
        findings_.count({}, made.size());
        return verdict;
    } catch (const Inexpressible& reason) {
        return {reason.cause()};
    } catch (const Error& error) {
        return {malformed(error)};
    }
}

std::string LogReader::malformed(const Error& error) const {
    if (skip_malformed_) {
        return "its line is malformed";
    }
    throw Error(
        {file_, line_number_, 1},
        sformat("this line is malformed: {}; --skip-malformed passes over such lines", error.cause()));
}

void LogReader::remark(const std::string& text) {
    if (!text.empty() && std::ranges::count(findings_.remarks, text) == 0) {
        findings_.remarks.push_back(text);
    }
}

std::int64_t log_integer(std::string_view text) {
    constexpr std::int64_t largest = std::int64_t{1} << 40;
    const auto number = parse_integer(text);
    if (!number || *number > largest || *number < -largest) {
        throw Error(sformat("\"{}\" is not an integer of at most 2^40", text));
    }
    return *number;
}

double log_number(std::string_view text) {
    const auto number = parse_number(text);
    if (!number) {
        throw Error(sformat("\"{}\" is not a number", text));
    }
    return *number;
}

Dims log_dims(std::string_view text) {
    Dims dims;
    for (const std::string_view extent : split(text, 'x')) {
        if (dims.emplace_back(log_integer(extent)) < 0 || dims.size() > max_rank) {
            throw Error(sformat("\"{}\" is not a list of up to {} extents", text, max_rank));
        }
    }
    if (dims.empty()) {
        throw Error("a list of extents is empty");
    }
    return dims;
}

Dims strides_in_order(const Dims& dims, std::string_view axes, std::string_view order) {
    Dims strides(dims.size());
    std::int64_t step = 1;
    for (const char letter : std::views::reverse(order)) {
        const std::size_t axis = axes.find(letter);
        strides.at(axis) = step;
        step = checked_multiply(step, dims.at(axis));
    }
    return strides;
}

std::vector<std::string_view> words_of(std::string_view text) {
    std::vector<std::string_view> words;
    for (const std::string_view part : split(text, ' ')) {
        for (const std::string_view word : split(part, '\t')) {
            if (!word.empty()) {
                words.push_back(word);
            }
        }
    }
    return words;
}

double assumed_epsilon(CaseBuilder& builder) {
    builder.remark("assumed", "epsilon", "1e-5, since the log does not give it");
    return 1e-5;
}

}  // namespace claimgate::importing
