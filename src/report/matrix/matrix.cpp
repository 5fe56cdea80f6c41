#include "report/matrix/matrix.hpp"

#include <algorithm>

#include "base/in_order.hpp"
#include "catalog/case.hpp"
#include "catalog/discovery.hpp"
#include "claims/sidecar.hpp"
#include "config/config_files.hpp"
#include "graph/common_names.hpp"
#include "numerics/reference.hpp"
#include "os/system.hpp"
#include "report/matrix/graph_summary.hpp"

namespace claimgate::matrix {
namespace {

// Gives each distinct value a number, in the order of first sight.
template <class T>
class Numbering {
public:
    std::uint32_t number_of(const T& value) {
        return numbers_.try_emplace(value, static_cast<std::uint32_t>(numbers_.size())).first->second;
    }

    const std::map<T, std::uint32_t>& in_order() const { return numbers_; }

    std::vector<T> by_number() const {
        std::vector<T> values(numbers_.size());
        for (const auto& [value, number] : numbers_) {
            values[number] = value;
        }
        return values;
    }

private:
    std::map<T, std::uint32_t> numbers_;
};

void renumber(Footprint& footprint, const std::vector<std::uint32_t>& new_numbers) {
    for (std::uint32_t& column : footprint) {
        column = new_numbers[column];
    }
    std::ranges::sort(footprint);
}

// The matrix of one bundle, whose columns are not yet in order.
class BundleReader {
public:
    BundleReader(const Bundle& bundle, const ConfigFiles& configs, Format format)
        : bundle_(bundle), configs_(configs), format_(format) {}

    Matrix read() && {
        try {
            const OpenBundle open(bundle_);
            read_claims(open, Sidecar(bundle_.sidecar_file()));
            for (const CaseEntry& entry : open.entries()) {
                add_case(open, entry);
            }
        } catch (const Error& error) {
            leave_out("", error);
        }
        matrix_.columns = columns_.by_number();
        matrix_.footprints = footprints_.by_number();
        return std::move(matrix_);
    }

private:
    void leave_out(std::string_view id, const Error& error) {
        matrix_.left_out.push_back(bundle_.key_of(id));
        matrix_.errors.emplace_back(error.what());
    }

    void read_claims(const OpenBundle& open, const Sidecar& sidecar) {
        claimed_.resize(open.entries().size());
        for (const auto& [engine, cases] : sidecar.claims().by_engine()) {
            std::map<Target, std::uint32_t> known;
            for (const auto& [id, targets] : cases) {
                const CaseEntry* entry = open.find(id);
                if (entry == nullptr) {
                    leave_out(id, Error(sidecar.place_of(id),
                                        sformat("{} has no case \"{}\"", sweep_file_name, id)));
                    continue;
                }
                const auto known_bugs = configs_.of(engine).matching(ConfigEntry::Kind::ExpectedFailure,
                                                                     bundle_.test_name_of(id));
                const auto allowing =
                    configs_.of(engine).matching(ConfigEntry::Kind::Arithmetic, bundle_.test_name_of(id));
                CaseClaims& claims = claimed_[entry - open.entries().data()];
                for (const Target& target : targets) {
                    const bool fails = std::ranges::any_of(
                        known_bugs, [&](const ConfigEntry* bug) { return bug->may_apply_on(target); });
                    const auto [column, is_new] = known.try_emplace(target);
                    column->second = is_new ? columns_.number_of({engine, target}) : column->second;
                    (fails ? claims.failing : claims.holding).push_back(column->second);
                    claims.allow(allowing, target, column->second);
                }
            }
        }
    }

    void add_case(const OpenBundle& open, const CaseEntry& entry) {
        try {
            const Case loaded = open.load(entry);
            const CaseClaims& claimed = claimed_[&entry - open.entries().data()];
            if (loaded.metadata.expected_rejection && !(claimed.holding.empty() && claimed.failing.empty())) {
                throw Error({bundle_.sidecar_file().string()},
                            loaded.key + " expects rejection, and cannot be claimed");
            }
            if (loaded.metadata.expected_rejection) {
                return;
            }
            const Graph& graph = loaded.graph;
            Row& row = matrix_.rows[{common_name(graph), layout_of(graph), data_type_of(graph),
                                     bundle_.path.substr(bundle_.path.rfind('/') + 1)}];
            if (row.parts.empty()) {
                row = {family_of(graph), {{bundle_.key}}};
            }
            row.parts.front().cases.push_back({entry.id, format_ == Format::Html ? shapes_of(graph) : "",
                                               footprints_.number_of(claimed.holding),
                                               footprints_.number_of(claimed.failing),
                                               loaded.metadata.level()});
            for (const auto& [allowance, columns] : claimed.allowed) {
                if (loaded.metadata.level() == Level::Full &&
                    !numerics::allowances_that_touch(graph, {allowance}).empty()) {
                    row.parts.front().cases.back().allowed[allowance] =
                        footprints_.number_of({columns.begin(), columns.end()});
                }
            }
        } catch (const Error& error) {
            leave_out(entry.id, error);
        }
    }

    struct CaseClaims {
        Footprint holding;
        Footprint failing;
        std::map<Allowance, std::set<std::uint32_t>> allowed;

        void allow(const std::vector<const ConfigEntry*>& entries, const Target& target,
                   std::uint32_t column) {
            for (const ConfigEntry* entry : entries) {
                for (const Allowance allowance :
                     entry->may_apply_on(target) ? entry->allowances : Allowances()) {
                    allowed[allowance].insert(column);
                }
            }
        }
    };

    const Bundle& bundle_;
    const ConfigFiles& configs_;
    Format format_;
    Matrix matrix_;
    Numbering<Column> columns_;
    Numbering<Footprint> footprints_;
    std::vector<CaseClaims> claimed_;  // For each entry.
};

class Merger {
public:
    void add(Matrix one) {
        std::vector<std::uint32_t> columns(one.columns.size());
        std::ranges::transform(one.columns, columns.begin(),
                               [&](const Column& column) { return columns_.number_of(column); });
        std::vector<std::uint32_t> footprints;
        for (Footprint& footprint : one.footprints) {
            renumber(footprint, columns);
            footprints.push_back(footprints_.number_of(footprint));
        }
        for (auto& [key, row] : one.rows) {
            for (Entry& entry : row.parts.front().cases) {
                entry.footprint = footprints[entry.footprint];
                entry.failing = footprints[entry.failing];
                for (auto& [allowance, footprint] : entry.allowed) {
                    footprint = footprints[footprint];
                }
            }
            Row& whole = matrix_.rows[key];
            whole.family = row.family;
            whole.parts.push_back(std::move(row.parts.front()));
        }
        std::ranges::move(one.left_out, std::back_inserter(matrix_.left_out));
        std::ranges::move(one.errors, std::back_inserter(matrix_.errors));
    }

    Matrix finish() && {
        std::vector<std::uint32_t> ranks(columns_.in_order().size());
        for (const auto& [column, number] : columns_.in_order()) {
            ranks[number] = static_cast<std::uint32_t>(matrix_.columns.size());
            matrix_.columns.push_back(column);
        }
        matrix_.footprints = footprints_.by_number();
        for (Footprint& footprint : matrix_.footprints) {
            renumber(footprint, ranks);
        }
        return std::move(matrix_);
    }

private:
    Matrix matrix_;
    Numbering<Column> columns_;
    Numbering<Footprint> footprints_;
};

}  // namespace

Matrix read_matrix(const fs::path& tree, const std::optional<fs::path>& config, Format format) {
    const Discovery found = discover(tree);
    const std::vector<Bundle>& bundles = found.bundles;
    const ConfigFiles configs(config.value_or(tree / config_folder_name), disk());
    // Without it, a known failure would be shown as holding.
    if (!configs.faults.empty()) {
        throw Error(configs.faults.begin()->second);
    }
    Merger merger;
    run_in_order(bundles.size(), os::usable_cores(), [&](std::size_t index) {
        return std::vector<Task>{[&, index]() -> Delivery {
            return [&, one = BundleReader(bundles[index], configs, format).read()]() mutable {
                merger.add(std::move(one));
            };
        }};
    });
    Matrix matrix = std::move(merger).finish();
    matrix.models = *found.models;
    return matrix;
}

}  // namespace claimgate::matrix
