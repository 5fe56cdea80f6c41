#pragma once

#include "catalog/case.hpp"
#include "graph/batches.hpp"
#include "numerics/compare.hpp"
#include "numerics/inputs.hpp"
#include "numerics/reference/narrowed_graph.hpp"
#include "results/outcome.hpp"
#include "verify/case_data.hpp"
#include "verify/memory_budget.hpp"
#include "verify/options.hpp"
#include "verify/program_oracle.hpp"

namespace claimgate {

// Why no engine can be verified on a case.
class Unverifiable : public Error {
public:
    Unverifiable(Outcome why, const std::string& reason) : Error(reason), outcome(why) {}
    Outcome outcome;
};

// Knows what one case must give, from its golden data or a reference. Everything throws Unverifiable.
class Oracle {
public:
    // Lays out the case's batches, and waits until there is memory for it. Unless it `compares`, it only has
    // inputs.
    Oracle(Case& subject, std::string_view graph_text, const VerificationOptions& options, bool compares);

    bool compares() const { return compares_; }

    // Bounds, and the inputs that suit them, depend on the engine. This comes before the next two.
    void judge_by(const numerics::Settings& settings);

    // The ordinary one, and then those of every other pass, which take a reference. Drawing any other than
    // the first throws a plain Error if an op refuses its values.
    const std::vector<numerics::InputSet>& input_sets() const { return sets_; }

    struct Question {
        std::size_t input_set;
        const TensorViews& inputs;
        const numerics::Tolerances& tolerances;  // By which the reference judges golden outputs.
        const numerics::Sampling* sampling = nullptr;
        bool will_recur = false;  // If so, the answer is kept while there is room.
    };
    // Gives `sink` the expected outputs a tile at a time, from any thread.
    void expect(const Question& question, const numerics::TileReader& sink);

    // A kernel may rightly do anything on inputs that its reference is not defined for. Its examples are
    // taken to be valid.
    bool is_outside_domain(std::size_t input_set, const TensorViews& inputs);
    // Whether its reference, run as it is written, is also wrong in those outputs of the latest question.
    bool is_wrong_itself(const TensorViews& inputs, const std::vector<numerics::Mismatch>& mismatches);

    // Null unless the case is a program, and is judged as one.
    ProgramOracle* program() { return program_ ? &*program_ : nullptr; }

    // Whether the case's metadata asks for a sample, and its reference can take one.
    bool samples() const {
        return case_.metadata.sample && !uses_gpu_ && !why_no_cpu_reference(case_) &&
               !has_batches(case_.graph);
    }
    // "golden", "gpu" or "cpu".
    std::string_view name() const;
    bool uses_golden_outputs() const { return uses_golden_outputs_; }

    // Phrases of results/notes.hpp.
    std::vector<std::string> notes;
    std::vector<std::string> liberties;

private:
    struct Tile {
        Uid uid;
        Box box;
        Array array;
    };

    GoldenFiles::State choose();
    std::optional<std::string> why_no_reference() const;
    void fall_back_on_cpu(const Error& failure);
    void draw_ordinary_inputs(const Fills& fills, const TensorSpans& buffers) const;
    const Graph& graph_to_draw_for() const { return narrowed_ ? narrowed_->graph : case_.graph; }
    void draw_into(const TensorSpans& buffers, const std::function<void(const TensorSpans&)>& draw) const;
    void list_input_sets();
    void note_what_a_kernel_keeps();
    bool judges_a_kernel() const { return program_ && kernel_of(case_.graph) != nullptr; }
    void note_passes_lost(std::string_view cause);
    void compute(const Question& question, const numerics::TileSink& sink);
    void compute_or_recall(const Question& question, const numerics::TileReader& sink);
    void expect_golden(const Question& question, const numerics::TileReader& sink);

    const Case& case_;
    std::string_view graph_text_;
    const VerificationOptions& options_;
    bool compares_;
    numerics::Settings settings_;
    std::optional<numerics::NarrowedGraph> narrowed_;
    bool reads_files_ = false;
    bool uses_golden_outputs_ = false;
    bool uses_gpu_ = false;
    std::optional<ProgramOracle> program_;
    std::optional<MemoryReservation> reservation_;
    Outcome fault_of_inputs_ = Outcome::BadCase;
    TensorData golden_outputs_;
    std::vector<numerics::InputSet> sets_;
    std::map<std::size_t, std::vector<Tile>> kept_;  // By input set.
    std::size_t sets_to_keep_ = 0;
};

}  // namespace claimgate
