#include "verify/oracle.hpp"

#include <algorithm>

#include "numerics/inputs.hpp"
#include "programs/redrawn_inputs.hpp"
#include "programs/user_files.hpp"
#include "results/notes.hpp"
#include "tensor/layout.hpp"
#include "verify/case_data.hpp"
#include "verify/gpu_reference.hpp"

namespace claimgate {
namespace {

// Runs a step that may find the case unusable.
template <class Step>
auto blaming(Outcome outcome, Step step) {
    try {
        return step();
    } catch (const Interrupted&) {
        throw;
    } catch (const Unverifiable&) {
        throw;
    } catch (const importing::PackageIsMissing& advice) {
        throw Unverifiable(Outcome::NoOracle, advice.what());
    } catch (const Error& error) {
        throw Unverifiable(outcome, error.what());
    }
}

double sum_over_outputs(const Graph& graph, std::int64_t (Tensor::*measure)() const) {
    double sum = 0;
    for (const Tensor* output : graph.outputs()) {
        sum += static_cast<double>((output->*measure)());
    }
    return sum;
}

// Of a value and an error for each element.
double bytes_of_an_answer(const Graph& graph) {
    return 2 * sizeof(double) * sum_over_outputs(graph, &Tensor::element_count);
}

// A program holds a few values at once, each in all its runs. They are taken to be like its largest edge.
double bytes_of_live_values(const Graph& graph) {
    constexpr double bytes_for_an_element = 200;
    std::int64_t largest = 0;
    for (const auto* tensors : {&graph.native->torch->graph.inputs, &graph.native->torch->graph.outputs}) {
        for (const onnx::Tensor& tensor : *tensors) {
            largest = std::max(largest, product(*tensor.dims));
        }
    }
    return bytes_for_an_element * static_cast<double>(largest);
}

void require_user_files(const Case& subject) {
    for (const fs::path& file : programs::user_files_of(subject)) {
        if (!programs::is_program(subject.graph) || !subject.graph.native->onnx) {
            throw Unverifiable(Outcome::BadCase,
                               "only a whole model can have a weights_file or an inputs_file");
        }
        if (!fs::exists(file) || hash_in_lfs_pointer(file)) {
            throw Unverifiable(Outcome::BadGoldenData,
                               sformat("{} is missing, or is a Git LFS pointer; fetch it, or import the "
                                       "model with --seeded-weights",
                                       file.string()));
        }
    }
}

constexpr double room_for_answers = 48 << 20;

}  // namespace

Oracle::Oracle(Case& subject, std::string_view graph_text, const VerificationOptions& options, bool compares)
    : case_(subject),
      graph_text_(graph_text),
      options_(options),
      compares_(compares),
      settings_{options.sdpa} {
    using enum GoldenFiles::State;
    const GoldenFiles::State golden = choose();
    reads_files_ = golden == Complete || golden == InputsOnly;
    fault_of_inputs_ = reads_files_ ? Outcome::BadGoldenData : Outcome::BadCase;
    blaming(fault_of_inputs_, [&] { lay_out_batches(subject, reads_files_); });
    const Graph& graph = case_.graph;
    list_input_sets();
    const double answer = bytes_of_an_answer(graph);
    sets_to_keep_ = samples() || !compares_
                        ? 0
                        : std::min(sets_.size(), static_cast<std::size_t>(room_for_answers / answer));

    const double bytes = bytes_to_check(graph) + static_cast<double>(sets_to_keep_) * answer +
                         (uses_golden_outputs_ ? sum_over_outputs(graph, &Tensor::storage_bytes) : 0) +
                         (uses_gpu_ ? gpu_reference_bytes(graph) : 0) +
                         (judges_a_kernel() ? bytes_of_live_values(graph) : 0);
    if (const auto advice = why_too_large(bytes)) {
        throw Unverifiable(Outcome::TooLarge, *advice);
    }
    reservation_.emplace(static_cast<std::uint64_t>(bytes));
    if (uses_golden_outputs_) {
        golden_outputs_ =
            blaming(fault_of_inputs_, [&] { return case_.golden.read(case_.graph, graph.outputs()); });
    }

    if (golden == NotPulled) {
        notes.emplace_back(notes::reference_stood_in.phrase);
    }
    if (!compares_) {
        return;
    }
    if (options_.mode == VerificationMode::Golden) {
        note_passes_lost(notes::golden_mode);
    } else if (!why_no_reference() && !fills_of(case_).empty()) {
        note_passes_lost(notes::fixed_inputs);
    }
    if (!reads_files_ && case_.metadata.inputs != nullptr && !case_.metadata.inputs->members().empty()) {
        liberties.emplace_back(notes::own_inputs.phrase);
    }
    if (judges_a_kernel()) {
        note_what_a_kernel_keeps();
    }
    if (case_.metadata.live_rows != nullptr) {
        liberties.emplace_back(notes::live_rows.phrase);
    }
    if (uses_golden_outputs_ && why_no_cpu_reference(case_)) {
        liberties.emplace_back(notes::golden_alone.phrase);
    }
}

void Oracle::note_what_a_kernel_keeps() {
    // One with no label is a part of the reference, and no argument.
    const auto is_kept = [](const onnx::Tensor& constant) {
        return !constant.label.empty() && is_floating(onnx::data_type_of(constant.type));
    };
    if (std::ranges::any_of(case_.graph.native->torch->graph.constants, is_kept)) {
        liberties.emplace_back(notes::kept_values.phrase);
    }
    std::ranges::copy(kernel_of(case_.graph)->remarks, std::back_inserter(liberties));
}

GoldenFiles::State Oracle::choose() {
    using enum GoldenFiles::State;
    const VerificationMode mode = options_.mode;
    const bool wants_golden = mode == VerificationMode::Auto || mode == VerificationMode::Golden;
    const GoldenFiles::State golden =
        wants_golden || kernel_of(case_.graph) != nullptr ? case_.golden.state(case_.graph) : None;
    if (golden == Partial) {
        throw Unverifiable(Outcome::BadGoldenData, case_.golden.missing_files(case_.graph).front().string() +
                                                       " is missing, but other files of the case are there");
    }
    // Only stored inputs are sure to be valid for work that we do not understand.
    if (!compares_ && golden == NotPulled && case_.graph.is_only_native()) {
        throw Unverifiable(Outcome::GoldenNotPulled, "run `dvc pull` to fetch its inputs");
    }
    require_user_files(case_);
    uses_golden_outputs_ = compares_ && golden == Complete;
    if (uses_golden_outputs_ || !compares_) {
        return golden;
    }
    if (has_program_reference(case_) && golden != NotPulled &&
        (mode == VerificationMode::Auto || mode == VerificationMode::Cpu)) {
        program_.emplace(case_, options_.python);
        return golden;
    }
    std::optional<std::string> obstacle = why_no_reference();
    try {
        // The GPU's reference holds whole arrays, and takes no sample.
        const bool needs_tiles = case_.metadata.sample || why_too_large(bytes_to_check(case_.graph) +
                                                                        gpu_reference_bytes(case_.graph));
        const bool suits_gpu = !needs_tiles && numerics::multiply_adds(case_.graph) > 0;
        if (mode == VerificationMode::Gpu || (mode == VerificationMode::Auto && (obstacle || suits_gpu))) {
            const std::optional<std::string> on_gpu = why_no_gpu_reference(case_, options_);
            uses_gpu_ = !on_gpu;
            obstacle = uses_gpu_ || mode == VerificationMode::Gpu ? on_gpu : obstacle;
        }
    } catch (const GpuReferenceFailed& failure) {
        fall_back_on_cpu(failure);
    }
    if (obstacle && golden == NotPulled) {
        throw Unverifiable(Outcome::GoldenNotPulled, "run `dvc pull` to fetch it; " + *obstacle);
    }
    if (obstacle) {
        throw Unverifiable(mode == VerificationMode::Golden ? Outcome::NoGoldenData : Outcome::NoOracle,
                           *obstacle);
    }
    return golden;
}

std::optional<std::string> Oracle::why_no_reference() const {
    if (options_.mode == VerificationMode::Golden) {
        return "--verification-mode golden uses no reference";
    }
    return uses_gpu_ ? std::nullopt : why_no_cpu_reference(case_);
}

void Oracle::fall_back_on_cpu(const Error& failure) {
    if (options_.mode == VerificationMode::Gpu || why_no_cpu_reference(case_)) {
        throw Unverifiable(Outcome::ReferenceFailed, failure.what());
    }
    uses_gpu_ = false;
    notes.emplace_back(notes::cpu_stood_in.phrase);
}

void Oracle::judge_by(const numerics::Settings& settings) {
    if (settings != settings_) {
        settings_ = settings;
        kept_.clear();
        if (program_) {
            program_->forget();
        }
        list_input_sets();
    }
}

void Oracle::draw_ordinary_inputs(const Fills& fills, const TensorSpans& buffers) const {
    if (reads_files_) {
        return case_.golden.read(case_.graph, buffers);
    }
    std::set<Uid> real;
    if (!programs::user_files_of(case_).empty()) {
        const auto read = [&](importing::PythonHelper& python) {
            return programs::read_user_files(case_, python, buffers);
        };
        real = program_ ? read(program_->program.python()) : read(*programs::borrow_python(options_.python));
    }
    draw_into(buffers, [&](const TensorSpans& own) {
        numerics::draw_inputs(graph_to_draw_for(), case_.metadata.seed, fills, settings_, own, real);
    });
}

void Oracle::draw_into(const TensorSpans& buffers,
                       const std::function<void(const TensorSpans&)>& draw) const {
    narrowed_ ? narrowed_->draw_into(buffers, draw) : draw(buffers);
}

void Oracle::list_input_sets() {
    narrowed_ = numerics::NarrowedGraph::of(case_.graph, settings_.engine);
    const Fills fills = blaming(Outcome::BadCase, [&] { return fills_of(case_); });
    // An engine is never run on values that an op refuses, since it might rightly crash.
    const auto check = [this](const TensorSpans& buffers) {
        if (!case_.metadata.no_cpu_reference) {
            numerics::check_domains(case_.graph, views_of(buffers), settings_);
        }
    };
    const auto draw_ordinary = [=, this](const TensorSpans& buffers) {
        blaming(fault_of_inputs_, [&] {
            draw_ordinary_inputs(fills, buffers);
            check(buffers);
        });
    };
    sets_ = {{Pass::Ordinary, "", draw_ordinary}};
    if (judges_a_kernel()) {
        for (numerics::InputSet& set :
             programs::redrawn_inputs(case_.graph, case_.metadata.seed, settings_.engine)) {
            set.draw = [=, redraw = std::move(set.draw)](const TensorSpans& buffers) {
                draw_ordinary(buffers);
                redraw(buffers);
            };
            sets_.push_back(std::move(set));
        }
    }
    if (!compares_ || why_no_reference()) {
        return;
    }
    const auto stored_indices =
        reads_files_ ? numerics::index_inputs(case_.graph) : std::map<Uid, std::int64_t>();
    for (numerics::InputSet& set :
         numerics::input_sets(graph_to_draw_for(), case_.metadata.seed, fills, settings_)) {
        set.draw = [=, this, draw = std::move(set.draw)](const TensorSpans& buffers) {
            draw_into(buffers, draw);
            for (const auto& [uid, extent] : stored_indices) {
                case_.golden.read(case_.graph, TensorSpans{{uid, buffers.at(uid)}});
            }
            check(buffers);
        };
        sets_.push_back(std::move(set));
    }
}

// Those that were asked for and are not listed, though the graph by itself has them.
void Oracle::note_passes_lost(std::string_view cause) {
    Passes lost;
    for (const numerics::InputSet& set :
         numerics::input_sets(case_.graph, case_.metadata.seed, {}, settings_)) {
        const bool is_wanted = options_.passes.contains(set.pass) || case_.metadata.passes.contains(set.pass);
        if (is_wanted && std::ranges::count(sets_, set.pass, &numerics::InputSet::pass) == 0 &&
            lost.insert(set.pass).second) {
            liberties.push_back(notes::without(set.pass, cause));
        }
    }
}

void Oracle::compute(const Question& question, const numerics::TileSink& sink) {
    const Pass pass = sets_[question.input_set].pass;
    numerics::Settings settings = settings_.in(pass);
    settings.repeats = &sets_[question.input_set].repeats;
    const auto take = [&](Uid uid, const Box& box, Array& array) {
        numerics::exclude_overflowing_elements(case_.graph.tensor(uid).type, pass, array);
        sink(uid, box, array);
    };
    if (uses_gpu_ && !narrowed_) {
        try {
            for (auto& [uid, array] :
                 compute_gpu_reference(case_, graph_text_, question.inputs, settings, options_)) {
                take(uid, Box::whole(array.dims), array);
            }
            return;
        } catch (const GpuReferenceFailed& failure) {
            fall_back_on_cpu(failure);
        }
    }
    numerics::stream_reference(case_.graph, question.inputs, settings, take, question.sampling);
}

void Oracle::compute_or_recall(const Question& question, const numerics::TileReader& sink) {
    if (const auto kept = kept_.find(question.input_set); kept != kept_.end()) {
        for_each_task(std::ssize(kept->second), [&](std::int64_t number) {
            const Tile& tile = kept->second[number];
            sink(tile.uid, tile.box, tile.array);
        });
        return;
    }
    const bool keeps = question.will_recur && kept_.size() < sets_to_keep_;
    std::vector<Tile> tiles;
    std::mutex mutex;
    compute(question, [&](Uid uid, const Box& box, Array& array) {
        sink(uid, box, array);
        if (keeps) {
            const std::lock_guard lock(mutex);
            tiles.push_back({uid, box, std::move(array)});
        }
    });
    if (keeps) {
        kept_[question.input_set] = std::move(tiles);
    }
}

void Oracle::expect_golden(const Question& question, const numerics::TileReader& sink) {
    const Graph& graph = case_.graph;
    const TensorViews stored = views_of(golden_outputs_);
    const auto give = [&](Uid uid, const Box& box, const Array* reference) {
        sink(uid, box, numerics::expect_golden(graph, graph.tensor(uid), stored.at(uid), box, reference));
    };
    if (why_no_cpu_reference(case_)) {
        for (const Tensor* output : graph.outputs()) {
            const auto tiles = Grid::fitting(output->dims, output->strides, numerics::elements_per_tile);
            for_each_task(tiles.size(),
                          [&](std::int64_t number) { give(output->uid, tiles[number], nullptr); });
        }
        return;
    }
    // Golden data needs the reference too, for its bounds.
    numerics::GoldenComparer comparer(graph, stored, question.tolerances);
    compute_or_recall(question, [&](Uid uid, const Box& box, const Array& reference) {
        comparer.add(uid, box, reference);
        give(uid, box, &reference);
    });
    if (const numerics::Comparison comparison = comparer.finish(question.sampling != nullptr);
        !comparison.matches()) {
        throw Unverifiable(Outcome::BadGoldenData,
                           "the reference contradicts the golden outputs, here as \"actual\":\n" +
                               describe(comparison.mismatches));
    }
}

bool Oracle::is_outside_domain(std::size_t input_set, const TensorViews& inputs) {
    if (!judges_a_kernel() || input_set == 0) {
        return false;
    }
    try {
        expect({input_set, inputs, {}}, [](Uid, const Box&, const Array&) {});
    } catch (const Unverifiable&) {
        return true;  // It did not refuse the examples, so these values are the cause.
    }
    return program_->is_outside_domain();
}

bool Oracle::is_wrong_itself(const TensorViews& inputs, const std::vector<numerics::Mismatch>& mismatches) {
    try {
        return judges_a_kernel() && blaming(Outcome::ReferenceFailed,
                                            [&] { return program_->is_wrong_itself(inputs, mismatches); });
    } catch (const Unverifiable&) {
        return false;  // A CPU lacks some of its ops for these types.
    }
}

void Oracle::expect(const Question& question, const numerics::TileReader& sink) {
    if (program_) {
        blaming(Outcome::ReferenceFailed, [&] {
            program_->take_inputs(question.input_set, question.inputs,
                                  settings_.in(sets_[question.input_set].pass));
        });
        return program_->expect(sink);
    }
    blaming(fault_of_inputs_, [&] {
        const bool is_stored = uses_golden_outputs_ && question.input_set == 0;
        is_stored ? expect_golden(question, sink) : compute_or_recall(question, sink);
    });
}

std::string_view Oracle::name() const {
    if (uses_golden_outputs_) {
        return "golden";
    }
    return uses_gpu_ ? "gpu" : "cpu";
}

}  // namespace claimgate
