#include <algorithm>
#include <numeric>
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

// Of the cases of one model, on one column.
struct ModelCell {
    std::array<std::uint64_t, levels.words.size()> by_level{};
    std::uint64_t failing = 0;

    std::string text(std::uint64_t cases) const {
        constexpr std::array depths{"only accepted", "only built", "only run", "verified"};
        std::vector<std::string> parts;
        for (std::size_t level = by_level.size(); level-- > 0;) {
            if (by_level.at(level) > 0) {
                parts.push_back(sformat("{} {}", with_commas(by_level.at(level)), depths.at(level)));
            }
        }
        if (failing > 0) {
            parts.push_back(sformat("**{}**", counted(failing, "known failure")));
        }
        if (const std::uint64_t rest = cases - std::accumulate(by_level.begin(), by_level.end(), failing);
            rest > 0) {
            parts.push_back(parts.empty() ? "no claim" : sformat("{} with no claim", with_commas(rest)));
        }
        return join(parts, ", ");
    }
};

std::vector<std::string> model_row(const Matrix& matrix, const std::string& name, const ModelIndex& index) {
    std::vector<ModelCell> counts(matrix.columns.size());
    for (const auto& [key, row] : matrix.rows) {
        for (const Part& part : row.parts) {
            for (const Entry& entry : part.cases) {
                if (!index.cases.contains(part.key_of(entry))) {
                    continue;
                }
                for (const std::uint32_t column : matrix.footprints[entry.footprint]) {
                    const Level most = matrix.is_described(column) ? Level::Buildable : Level::Full;
                    ++counts[column].by_level.at(static_cast<std::size_t>(std::min(entry.level, most)));
                }
                for (const std::uint32_t column : matrix.footprints[entry.failing]) {
                    ++counts[column].failing;
                }
            }
        }
    }
    std::vector<std::string> cells{markdown::text(name), with_commas(index.cases.size())};
    for (const ModelCell& cell : counts) {
        cells.push_back(cell.text(index.cases.size()));
    }
    return cells;
}

void write_models(std::string& out, const Matrix& matrix) {
    std::vector<std::string> titles{"Model", "Cases"};
    for (const auto& [engine, target] : matrix.columns) {
        titles.push_back(markdown::text(sformat("{} on {}", engine, target.describe())));
    }
    out += "\n## By model\n\n" + markdown::header(titles);
    for (const auto& [name, index] : matrix.models) {
        out += markdown::row(model_row(matrix, name, index));
    }
    out += "\n## By operation\n";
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
    if (!matrix.described_archs.empty()) {
        out += sformat(
            "\nClaims for {} are enforced on a description of the device, and so only as far as "
            "`buildable`.\n",
            markdown::text(join(matrix.described_archs, ", ")));
    }
    if (!matrix.left_out.empty()) {
        std::vector<std::string> keys;
        std::ranges::transform(matrix.left_out, std::back_inserter(keys), markdown::code);
        out += sformat("\n**Left out, since they do not load:** {}\n", join(keys, ", "));
    }
    if (!matrix.models.empty()) {
        write_models(out, matrix);
    }
    write_table(out, matrix);
    write_cases(out, matrix);
    return out;
}

}  // namespace claimgate::matrix
