#include "cli/harvest_inputs.hpp"

#include <algorithm>

#include "evidence/inspection.hpp"

namespace claimgate::cli {
namespace {

bool is_named_as_evidence(const fs::path& path) {
    return path.filename().string().starts_with(evidence::archive_prefix);
}

bool is_evidence_observation(std::string_view line) {
    static const std::string mark = sformat(R"("run_id":"{}")", evidence::observation_run_id);
    return line.find(mark) != std::string_view::npos;
}

bool is_plain_member(const std::string& archive, bool is_nested, const fs::path& member) {
    const bool is_evidence = is_named_as_evidence(member.parent_path());
    if (is_evidence && is_nested) {
        throw Error({archive}, "this is a tester's evidence; unpack it from here, and give it by name");
    }
    return !is_evidence;
}

// Hands over the observations of each backend that passed, and none unless the archive is intact.
void read_evidence(const fs::path& file, const LineHandler& on_line, std::vector<std::string>& remarks) {
    const evidence::Inspection inspection = evidence::inspect_file(file);
    if (!inspection.collection) {
        throw Error({file.string()}, "the evidence is refused:\n" + join(inspection.faults, "\n"));
    }
    const auto remark = [&](std::string_view text) {
        remarks.push_back(sformat("{}: {}", file.string(), text));
    };
    const std::vector<evidence::Row>& rows = inspection.collection->rows;
    for (const evidence::Row& row : rows) {
        if (row.judgement.verdict != evidence::Verdict::Pass) {
            remark(sformat("nothing is taken from {}, whose verdict is {}", row.backend,
                           evidence::verdicts[row.judgement.verdict]));
        } else if (row.tree) {
            remark(sformat("{} passed, and ran {}", row.backend, row.tree->describe()));
            split_lines(one_block(row.tree->observations), on_line);
        }
    }
    if (std::ranges::none_of(rows, [](const evidence::Row& row) { return row.tree.has_value(); })) {
        remark("no tree was run; that takes an engine and --tree");
    }
}

std::vector<fs::path> files_below(const fs::path& folder) {
    std::vector<fs::path> files;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
        // The collector leaves a readable copy beside each archive.
        if (entry.is_regular_file() && !is_named_as_evidence(entry.path().parent_path())) {
            files.push_back(entry.path());
        }
    }
    std::ranges::sort(files);
    return files;
}

}  // namespace

void read_harvest_input(const fs::path& input, const LogHandler& handler, std::vector<std::string>& remarks) {
    if (std::error_code ignored; input != "-" && !fs::exists(input, ignored)) {
        throw Error({input.string()}, "no such file or folder");
    }
    std::uint64_t unchecked = 0;
    const auto on_plain_line = [&](std::string_view line) {
        if (is_evidence_observation(line)) {
            ++unchecked;
        } else {
            handler.on_line(line);
        }
    };
    for (const fs::path& file :
         input != "-" && fs::is_directory(input) ? files_below(input) : std::vector{input}) {
        if (read_lines(file, {on_plain_line, handler.on_end}, is_plain_member)) {
            continue;
        }
        if (file == "-") {
            throw Error({"standard input"}, "this is a tester's evidence; give it by name");
        }
        read_evidence(file, handler.on_line, remarks);
    }
    if (unchecked > 0 || (fs::is_directory(input) && is_named_as_evidence((input / "").parent_path()))) {
        remarks.push_back(input.string() +
                          ": unpacked evidence cannot be checked, so it is left out; give the archive");
    }
}

}  // namespace claimgate::cli
