#include "verify/causes.hpp"

#include <algorithm>

#include "catalog/discovery.hpp"
#include "graph/batches.hpp"
#include "numerics/inputs.hpp"
#include "tensor/layout.hpp"

namespace claimgate {
namespace {

// Of a sample that has the worst element, so that a large case stays quick. Nothing if the reference refuses.
std::optional<numerics::Comparison> compare_again(const WrongRun& run, const Graph& graph,
                                                  const numerics::Settings& settings) {
    constexpr double work = 1 << 22;
    const numerics::Sampling sampling{.work = work, .suspects = {{run.mismatch.uid, run.mismatch.index}}};
    TensorViews tensors = run.tensors;
    for (auto& [uid, bytes] : tensors) {
        bytes = bytes.first(graph.tensor(uid).storage_bytes());
    }
    try {
        if (run.program != nullptr) {
            return run.program->compare_again(graph, tensors, settings.in(run.pass));
        }
        numerics::Comparer comparer(graph, tensors, {});
        const auto compare = [&](Uid uid, const Box& box, Array& expected) {
            numerics::exclude_overflowing_elements(graph.tensor(uid).type, run.pass, expected);
            comparer.add(uid, box, expected);
        };
        numerics::stream_reference(graph, tensors, settings.in(run.pass), compare,
                                   has_batches(graph) ? nullptr : &sampling);
        return comparer.finish(true);
    } catch (const Interrupted&) {
        throw;
    } catch (const Error&) {
        return std::nullopt;
    }
}

bool could_be_taken_for_packed(const Tensor& tensor) {
    const Dims packed = packed_strides(tensor.dims);
    bool differs = false;
    for (std::size_t axis = 0; axis < tensor.rank(); ++axis) {
        differs = differs || (tensor.dims[axis] > 1 && tensor.strides[axis] != packed[axis]);
    }
    return differs && !tensor.is_virtual && !tensor.batches &&
           tensor.storage_elements() >= tensor.element_count();
}

bool has_filter_with_taps(const Graph& graph) {
    return std::ranges::any_of(graph.nodes, [&](const Node& node) {
        const auto* conv = std::get_if<op::Convolution>(&node.op);
        return conv != nullptr && product(std::span(graph.tensor(conv->w).dims).subspan(2)) > 1;
    });
}

bool depends_on_sdpa_meaning(const Node& node) {
    const auto* sdpa = std::get_if<op::Sdpa>(&node.op);
    return sdpa != nullptr && ((!sdpa->scale && !sdpa->scale_value) || sdpa->band().left);
}

struct Suspect {
    Allowance allowance;
    std::string_view what;
    bool is_worth_trying;
};

void add_allowances(const WrongRun& run, std::vector<Cause>& causes) {
    using enum Allowance;
    const Graph& graph = run.subject.graph;
    const bool may_be_rounding = run.has_exact_pass || !run.mismatch.is_regular;
    // A few wrong elements may all be too small by chance.
    const bool looks_truncated = run.mismatch.is_toward_zero && is_narrower_than_float(run.mismatch.type) &&
                                 run.mismatch.count >= std::min<std::int64_t>(8, run.mismatch.total / 4);
    std::vector<Suspect> suspects{
        {TruncatingStores, "results that are truncated, not rounded", looks_truncated},
        {ApproximateFunctions, "an approximate function", true},
        {NarrowPartialSums,
         has_filter_with_taps(graph) ? "partial sums, or Winograd transforms, kept in 16 bits"
                                     : "partial sums kept in 16 bits",
         run.has_exact_pass || (run.program != nullptr && may_be_rounding)},
        {Winograd, "a Winograd or FFT convolution", has_filter_with_taps(graph) || run.program != nullptr},
        {Tf32, "tf32 operands", true},
        {Half, "operands narrowed to half", may_be_rounding},
        {BFloat16, "operands narrowed to bfloat16", may_be_rounding},
        {BFloat16Tensors, "float tensors that are kept in bfloat16", may_be_rounding}};
    std::erase_if(suspects, [&](const Suspect& suspect) {
        return !suspect.is_worth_trying || run.settings.engine.allows(suspect.allowance) ||
               numerics::allowances_that_touch(graph, {suspect.allowance}).empty();
    });
    const auto add = [&](std::string what, const Allowances& allowances) {
        Cause& cause = causes.emplace_back(Cause{std::move(what), run.settings, allowances});
        cause.settings.engine.allowances.insert(allowances.begin(), allowances.end());
    };
    for (const Suspect& suspect : suspects) {
        add(std::string(suspect.what), {suspect.allowance});
    }
    for (const Suspect& suspect : suspects) {
        if (suspect.allowance != Winograd && suspect.allowance != BFloat16Tensors &&
            std::ranges::count(suspects, Winograd, &Suspect::allowance) > 0) {
            add(sformat("a Winograd convolution with {}", suspect.what), {Winograd, suspect.allowance});
        }
    }
}

void add_narrow_sums(const WrongRun& run, std::vector<Cause>& causes) {
    if (run.settings.engine.allows(Allowance::Winograd)) {
        return;  // With both, the bound would pass nearly anything.
    }
    const bool has_overflowed = run.pass == Pass::LargeMean && std::isinf(run.mismatch.actual);
    for (const DataType type : {DataType::Half, DataType::BFloat16}) {
        if (run.has_exact_pass || (has_overflowed && type == DataType::Half)) {
            Cause& cause = causes.emplace_back(
                Cause{sformat("a sum kept in 16 bits ({})", data_types[type]), run.settings});
            cause.settings.engine.sums_kept_in = type;
            cause.advice = "No allowance covers that: keep it in the node's compute type.";
        }
    }
}

}  // namespace

std::string ignored_strides(const WrongRun& run) {
    std::vector<Uid> strided;
    std::vector<std::vector<Uid>> guesses;
    for (const Tensor& tensor : run.subject.graph.tensors) {
        if (could_be_taken_for_packed(tensor)) {
            strided.push_back(tensor.uid);
            guesses.push_back({tensor.uid});
        }
    }
    if (strided.size() > 1) {
        guesses.push_back(strided);
        std::erase_if(strided,
                      [&](Uid uid) { return run.subject.graph.is_output(run.subject.graph.tensor(uid)); });
        guesses.push_back(strided);
    }
    for (const std::vector<Uid>& guess : guesses) {
        Graph packed = run.subject.graph;
        std::vector<std::string> labels;
        for (const Uid uid : guess) {
            packed.tensor(uid).strides = packed_strides(packed.tensor(uid).dims);
            labels.push_back(packed.tensor(uid).label());
        }
        if (const auto again = compare_again(run, packed, run.settings);
            again && again->matches() && !again->is_weak()) {
            return sformat(
                "consistent with ignored strides: it would be right if {} were packed in row-major order",
                join(labels, " and "));
        }
    }
    return "";
}

std::vector<Cause> causes_that_fit(const WrongRun& run) {
    using enum numerics::SdpaMeaning;
    std::vector<Cause> causes;
    if (std::ranges::any_of(run.subject.graph.nodes, depends_on_sdpa_meaning)) {
        Cause& cause =
            causes.emplace_back(Cause{"the other meaning of attention's scale and left bound", run.settings});
        cause.settings.sdpa = run.settings.sdpa == Earlier ? Later : Earlier;
        cause.advice = sformat("If that is meant, run with --sdpa-meaning {}.",
                               numerics::sdpa_meanings[cause.settings.sdpa]);
    }
    add_allowances(run, causes);
    add_narrow_sums(run, causes);
    std::erase_if(causes, [&](const Cause& cause) {
        // A dropped term could pass for it.
        if (cause.settings.engine.sums_kept_in &&
            numerics::exact_rounds(run.subject.graph, cause.settings.engine) == numerics::most_exact_rounds) {
            return true;
        }
        const std::optional<numerics::Comparison> again =
            compare_again(run, run.subject.graph, cause.settings);
        return !again || !again->matches();
    });
    return causes;
}

std::string describe(const Cause& cause, const Case& subject, const std::string& engine,
                     const EngineConfig& config) {
    if (cause.to_allow.empty()) {
        return sformat("consistent with {}. {}", cause.what, cause.advice);
    }
    const std::string words = join(allowance_names.of_all(cause.to_allow), R"(", ")");
    if (kernel_of(subject.graph) != nullptr) {
        return sformat(R"(consistent with {}. If that is meant, give the check allow=["{}"])", cause.what,
                       words);
    }
    const bool is_new = config.file().empty();
    const std::string file = is_new ? sformat("a new file {}/{} in the tree", config_folder_name,
                                              EngineConfig::file_names_for(engine).front())
                                    : config.file().filename().string();
    return sformat(R"(consistent with {0}. If that is meant, put this in {1}:
{2}[[arithmetic]]
allow = ["{3}"]
reason = "{0}"
filters = ["{4}.*"])",
                   cause.what, file, is_new ? "[meta]\nversion = 1\n" : "", words,
                   subject.test_name.substr(0, subject.test_name.find('.')));
}

}  // namespace claimgate
