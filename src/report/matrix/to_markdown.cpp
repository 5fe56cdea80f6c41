#include <algorithm>
#include <set>

#include "base/hash.hpp"
#include "report/markdown.hpp"
#include "report/matrix/matrix.hpp"

namespace claimgate::matrix {
namespace {

constexpr std::string_view introduction = R"(# Support matrix

Made by `claimgate matrix` from the committed sidecars. Do not edit it.

A cell names the targets (arch/platform) on which the engine is claimed for the row's cases, with a count where
only some of them are. "no claim" means that nothing is promised, not that the engine would decline.
)";

// It depends on this row alone, so that a new row changes no other line.
std::string anchor_of(const RowKey& key) {
    return sformat(
        "row-{:012x}",
        fnv1a(sformat("{}\n{}\n{}\n{}", key.operation, key.layout, key.data_type, key.scenario)) >> 16);
}

struct Counts {
    std::uint64_t cases = 0;
    std::set<Level> levels;
    std::vector<std::uint64_t> by_column;
    std::vector<std::uint64_t> failing_by_column;
    std::map<std::size_t, Allowances> allowed_by_column;

    Counts(const Matrix& matrix, const Row& row)
        : by_column(matrix.columns.size()), failing_by_column(matrix.columns.size()) {
        for (const Part& part : row.parts) {
            for (const Entry& entry : part.cases) {
                ++cases;
                levels.insert(entry.level);
                for (const std::uint32_t column : matrix.footprints[entry.footprint]) {
                    ++by_column[column];
                }
                for (const std::uint32_t column : matrix.footprints[entry.failing]) {
                    ++failing_by_column[column];
                }
                add_allowances(matrix, entry);
            }
        }
    }

    void add_allowances(const Matrix& matrix, const Entry& entry) {
        for (const auto& [allowance, footprint] : entry.allowed) {
            for (const std::uint32_t column : matrix.footprints[footprint]) {
                allowed_by_column[column].insert(allowance);
            }
        }
    }
};

std::string engine_cell(const Matrix& matrix, std::string_view engine, const Counts& counts) {
    std::vector<std::string> targets;
    for (std::size_t column = 0; column < matrix.columns.size(); ++column) {
        const std::uint64_t holding = counts.by_column[column];
        const std::uint64_t failing = counts.failing_by_column[column];
        if (holding + failing == 0 || matrix.columns[column].first != engine) {
            continue;
        }
        targets.push_back(markdown::text(matrix.columns[column].second.describe()));
        if (holding < counts.cases) {
            targets.back() +=
                sformat(" ({} of {}{})", with_commas(holding), with_commas(counts.cases),
                        failing > 0 ? sformat(", **{}**", counted(failing, "known failure")) : "");
        }
        if (const auto allowed = counts.allowed_by_column.find(column);
            allowed != counts.allowed_by_column.end()) {
            targets.back() += sformat(" *allowing {}*", join(allowance_names.of_all(allowed->second), ", "));
        }
    }
    return targets.empty() ? "no claim" : join(targets, "<br>");
}

void write_table(std::string& out, const Matrix& matrix) {
    std::set<std::string_view> engines;
    for (const auto& [engine, target] : matrix.columns) {
        engines.insert(engine);
    }
    std::vector<std::string> cells{"Operation", "Layout", "Data type", "Scenario", "Level", "Cases"};
    std::ranges::transform(engines, std::back_inserter(cells), markdown::text);
    if (engines.empty()) {
        cells.emplace_back("Any engine");
        engines.insert("");
    }
    out += '\n' + markdown::header(cells);
    for (const auto& [key, row] : matrix.rows) {
        const Counts counts(matrix, row);
        std::vector<std::string_view> names;
        std::ranges::transform(counts.levels, std::back_inserter(names),
                               [](Level level) { return levels[level]; });
        cells = {markdown::text(key.operation),
                 key.layout,
                 key.data_type,
                 markdown::text(key.scenario),
                 join(names, ", "),
                 sformat("[{}](#{})", with_commas(counts.cases), anchor_of(key))};
        for (const std::string_view engine : engines) {
            cells.push_back(engine_cell(matrix, engine, counts));
        }
        out += markdown::row(cells);
    }
}

void write_cases(std::string& out, const Matrix& matrix) {
    out += "\n## The cases of each row\n\n";
    for (const auto& [key, row] : matrix.rows) {
        out += sformat("- <a id=\"{}\"></a>{}, {}, {}, {}\n", anchor_of(key), markdown::text(key.operation),
                       key.layout, key.data_type, markdown::text(key.scenario));
        for (const Part& part : row.parts) {
            out += "  - " + markdown::code(part.bundle);
            std::string_view lead = ": ";
            for (const Entry& entry : part.cases) {
                if (!entry.id.empty()) {
                    out.append(std::exchange(lead, ", ")).append(markdown::code(entry.id));
                }
                out += matrix.footprints[entry.failing].empty() ? "" : " (**known failure**)";
            }
            out += '\n';
        }
    }
}

}  // namespace

std::string to_markdown(const Matrix& matrix) {
    std::string out(introduction);
    if (!matrix.left_out.empty()) {
        std::vector<std::string> keys;
        std::ranges::transform(matrix.left_out, std::back_inserter(keys), markdown::code);
        out += sformat("\n**Left out, since they do not load:** {}\n", join(keys, ", "));
    }
    write_table(out, matrix);
    write_cases(out, matrix);
    return out;
}

}  // namespace claimgate::matrix
