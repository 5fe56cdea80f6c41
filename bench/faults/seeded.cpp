// Seeds known kernel bugs into plain-loop kernels, and counts how many the full rung catches, beside
// upstream's fixed table. Fails if a correct kernel is flagged, or if a target is missed.
//
//     fault_benchmark [MOST_TERMS [GLOB_OF_PROBLEMS]]

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <mutex>

#include "base/parallel.hpp"
#include "graph/batches.hpp"
#include "numerics/compare.hpp"
#include "numerics/inputs.hpp"
#include "plain/graphs.hpp"
#include "plain/kernels.hpp"
#include "plain/trials.hpp"
#include "tensor/layout.hpp"

namespace claimgate {
namespace {

using namespace numerics;
using plain::Fault;
using plain::Style;

struct Problem {
    std::string name;
    Graph graph;
    bool is_product = false;  // A convolution or a matmul.
};

void add_products(DataType type, std::int64_t terms, const auto& add) {
    using enum op::Convolution::Direction;
    const std::int64_t channels = divide_up(terms, 9);
    const plain::Sliding same{1, 1};
    const Graph forward = plain::convolution(type, Forward, {1, channels, 3, 4}, {3, channels, 3, 3}, same);
    add("convolution", forward);
    add("convolution, bias, relu",
        plain::followed_by(plain::followed_by(forward, PointwiseMode::Add), PointwiseMode::ReluFwd));
    add("convolution dgrad", plain::convolution(type, Data, {1, 3, 3, 4}, {channels, 3, 3, 3}, same));
    add("convolution wgrad", plain::convolution(type, Weights, {channels, 2, 3, 3}, {2, 2, 3, 3}, same));
    add("matmul", plain::matmul(type, {6, terms}, {terms, 5}));
}

void add_others(DataType type, std::int64_t terms, const auto& add) {
    using enum op::Reduction::Mode;
    using enum plain::Norm;
    for (const auto mode : {Add, Avg, Norm1, Norm2}) {
        add(sformat("reduction {}", op::Reduction::modes[mode]),
            plain::reduction(type, mode, {8, terms}, {8, 1}));
    }
    const std::int64_t side = std::llround(std::sqrt(terms));
    for (const auto mode : {op::Resample::Mode::MaxPool, op::Resample::Mode::AvgIncludePadding}) {
        add(op::Resample::modes[mode], plain::pooling(type, mode, {1, 2, side, side}, {side, side}, {1, 1}));
    }
    add("batchnorm inference", plain::normalization(type, BatchInference, false, 4, terms));
    for (const auto& [norm, name] : {std::pair(Batch, "batchnorm"), {Layer, "layernorm"}, {Rms, "RMSNorm"}}) {
        add(name, plain::normalization(type, norm, false, 4, terms));
        add(sformat("{} backward", name), plain::normalization(type, norm, true, 4, terms));
    }
    const std::int64_t depth = terms > 5000 ? 16 : 64;
    op::Sdpa causal{.right_bound = 0, .alignment = op::Sdpa::Alignment::BottomRight};
    add("attention", plain::attention(type, {1, 1, 4, depth}, {1, 1, terms, depth}, causal));
    causal.backward.emplace();
    add("attention backward", plain::attention(type, {1, 1, 4, depth}, {1, 1, terms, depth}, causal));
}

std::vector<Problem> problems(std::int64_t most_terms) {
    using enum PointwiseMode;
    std::vector<Problem> all;
    for (const DataType type : {DataType::Float, DataType::Half, DataType::BFloat16}) {
        for (const std::int64_t terms : {9, 64, 576, 4608, 25'000, 100'000}) {
            const auto adder = [&](bool is_product) {
                return [&, is_product](std::string_view name, const Graph& graph) {
                    all.push_back(
                        {sformat("{}, {}, {} terms", name, data_types[type], terms), graph, is_product});
                };
            };
            if (terms <= most_terms) {
                add_products(type, terms, adder(true));
                add_others(type, terms, adder(false));
            }
        }
        for (const auto mode :
             {Add, Mul, Div, Exp, Log, Rsqrt, ReluFwd, SigmoidFwd, TanhFwd, GeluFwd, SwishFwd, SigmoidBwd}) {
            all.push_back({sformat("{}, {}", pointwise_modes[mode], data_types[type]),
                           plain::pointwise(type, mode, {1000})});
        }
    }
    return all;
}

// What one style of kernel did on one problem.
struct Verdict {
    bool is_flagged = false;           // In any pass.
    bool is_flagged_upstream = false;  // By the fixed table, on the same ordinary inputs.
    std::vector<double> errors;        // The largest in each output, on those inputs.
    std::string bytes;                 // Of all outputs in the passes that ran.
};

class Judge {
public:
    explicit Judge(const Graph& graph) : graph_(graph), trials_(plain::trials_of(graph)) {
        for (const Tensor* output : graph.outputs()) {
            table_[output->uid] = upstream_tolerance(graph, *output);
        }
    }

    Verdict operator()(const Style& style) const {
        Verdict trial;
        const TensorData outputs = run_pass(inputs_, expected_, style, trial);
        trial.is_flagged_upstream = !compare(graph_, expected_, views_of(outputs), table_).matches();
        for (const auto& [uid, bytes] : outputs) {
            const Array& expected = expected_.at(uid);
            const Array actual = rearranged(to_array(graph_.tensor(uid), bytes), expected.strides);
            double& largest = trial.errors.emplace_back();
            for (std::int64_t i = 0; i < actual.size(); ++i) {
                const double error = std::abs(actual.values[i] - expected.values[i]);
                largest = std::isnan(error) ? HUGE_VAL : std::max(largest, error);
            }
        }
        // Once a fault is caught, more passes could add nothing.
        for (std::size_t i = 1; i < trials_.size() && !trial.is_flagged; ++i) {
            run_pass(trials_[i].inputs, trials_[i].expected, style, trial);
        }
        return trial;
    }

private:
    TensorData run_pass(const TensorData& inputs, const Arrays& expected, const Style& style,
                        Verdict& trial) const {
        TensorData outputs = plain::run(graph_, inputs, style);
        const Comparison comparison = compare(graph_, expected, views_of(outputs));
        // A weak comparison gets no credit for a fault, and no excuse for a false alarm.
        trial.is_flagged |= !comparison.matches() && (!comparison.is_weak() || style.fault == Fault::None);
        for (const auto& [uid, bytes] : outputs) {
            trial.bytes.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
        }
        return outputs;
    }

    const Graph& graph_;
    std::vector<plain::Trial> trials_;
    const TensorData& inputs_ = trials_.front().inputs;
    const Arrays& expected_ = trials_.front().expected;
    Tolerances table_;
};

struct Count {
    int trials = 0;
    int ours = 0;
    int upstream = 0;

    void add(const Verdict& trial) {
        ++trials;
        ours += static_cast<int>(trial.is_flagged);
        upstream += static_cast<int>(trial.is_flagged_upstream);
    }

    std::string cells() const {
        return trials == 0 ? " | | " : sformat("{} | {} | {}", trials, ours, upstream);
    }
};

struct Scoreboard {
    // By fault: in products; and elsewhere, if the error is over four times that of any correct style.
    std::array<std::array<Count, 2>, plain::faults.words.size()> by_fault;
    std::array<Count, 2> all_faults;
    Count products_in_scope;  // Without sums in 16 bits, which are neither structural nor narrowed inputs.
    Count against_unsorted;   // As `elsewhere`, if no correct kernel ever sorted its terms.
    std::vector<std::string> notes;
};

bool stands_out(const Verdict& trial, const std::vector<double>& correct_errors) {
    return !std::ranges::equal(trial.errors, correct_errors,
                               [](double error, double correct) { return error <= 4 * correct; });
}

void score(const Problem& problem, Scoreboard& board, std::mutex& mutex) {
    const Judge judge(problem.graph);
    const std::size_t column = problem.is_product ? 0 : 1;
    std::vector<double> worst(problem.graph.outputs().size());
    std::vector<double> worst_unsorted = worst;
    for (const Style& style : plain::correct_styles()) {
        const Verdict trial = judge(style);
        std::ranges::transform(worst, trial.errors, worst.begin(), std::ranges::max);
        if (style.order != plain::Order::Ascending) {
            std::ranges::transform(worst_unsorted, trial.errors, worst_unsorted.begin(), std::ranges::max);
        }
        const std::lock_guard lock(mutex);
        board.by_fault[0][column].add(trial);
        if (trial.is_flagged) {
            board.notes.push_back("false alarm: " + problem.name);
        }
    }
    const std::string sound = judge({}).bytes;
    for (std::size_t fault = 1; fault < plain::faults.words.size(); ++fault) {
        const Verdict trial = judge({.fault = static_cast<Fault>(fault)});
        const std::lock_guard lock(mutex);
        if (!problem.is_product && stands_out(trial, worst_unsorted)) {
            board.against_unsorted.add(trial);
        }
        // A bug that changes no bit, as tf32 does to half, is no fault of this kernel.
        if (problem.is_product ? trial.bytes == sound : !stands_out(trial, worst)) {
            continue;
        }
        board.by_fault[fault][column].add(trial);
        board.all_faults[column].add(trial);
        if (problem.is_product && static_cast<Fault>(fault) < Fault::SumsInHalf) {
            board.products_in_scope.add(trial);
        }
        if (!trial.is_flagged) {
            board.notes.push_back(sformat("missed: {}: {}", problem.name, plain::faults.words[fault]));
        }
    }
}

void print(const std::string& line) {
    std::puts(line.c_str());
}

bool report(Scoreboard& board) {
    std::ranges::sort(board.notes);
    std::ranges::for_each(board.notes, print);
    print(
        "\n| Fault | Convolution, matmul: seeded | caught | by upstream's table | Other ops: seeded | caught "
        "| by upstream's table |\n"
        "|---|--:|--:|--:|--:|--:|--:|");
    const auto row = [](std::string_view name, const std::array<Count, 2>& counts) {
        print(sformat("| {} | {} | {} |", name, counts[0].cells(), counts[1].cells()));
    };
    for (std::size_t fault = 1; fault < board.by_fault.size(); ++fault) {
        row(plain::faults.words[fault], board.by_fault[fault]);
    }
    row("**all faults**", board.all_faults);
    row("correct kernels (false alarms)", board.by_fault[0]);
    const auto share = [](std::string_view name, const Count& count) {
        print(sformat("{}: {} of {} ({:.1f}%)", name, count.ours, count.trials,
                      100.0 * count.ours / count.trials));
    };
    share("\nConvolution and matmul, structural and narrowed-input faults", board.products_in_scope);
    share("Other ops", board.all_faults[1]);
    share("Other ops, if no correct kernel sorted its terms", board.against_unsorted);
    return board.by_fault[0][0].ours + board.by_fault[0][1].ours == 0 && board.products_in_scope.trials > 0 &&
           board.products_in_scope.ours == board.products_in_scope.trials &&
           100 * board.all_faults[1].ours >= 99 * board.all_faults[1].trials;
}

}  // namespace
}  // namespace claimgate

int main(int count, char** arguments) try {
    using namespace claimgate;
    const auto most_terms = count > 1 ? parse_integer(arguments[1]) : 100'000;
    if (!most_terms || count > 3) {
        throw Error("usage: fault_benchmark [MOST_TERMS [GLOB_OF_PROBLEMS]]");
    }
    std::vector<Problem> all = problems(*most_terms);
    std::erase_if(
        all, [&](const Problem& problem) { return count > 2 && !glob_matches(arguments[2], problem.name); });
    Scoreboard board;
    std::mutex mutex;
    parallel_for(std::ssize(all), [&](std::int64_t index) { score(all[index], board, mutex); });
    return report(board) ? 0 : 1;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
}
