#include "numerics/compare/comparer.hpp"

#include <algorithm>
#include <mutex>

#include "numerics/compare/mismatch_pattern.hpp"
#include "numerics/reference/ops/traits.hpp"
#include "tensor/layout.hpp"
#include "tensor/number_format.hpp"
#include "tensor/stored.hpp"
#include "tensor/vectorized.hpp"

namespace claimgate::numerics {
namespace {

// What was found in some of an output's elements.
struct Findings {
    struct Element {
        double excess = -1;       // The error in units of what is allowed.
        std::int64_t offset = 0;  // In the tile's array, and then in the tensor's row-major order.
        double expected = 0;
        double actual = 0;
        double allowed = 0;
    };
    Element worst;
    std::int64_t compared = 0;
    std::int64_t wrong = 0;
    std::int64_t not_finite = 0;
    std::int64_t unwritten = 0;
    std::int64_t unjudged = 0;
    MismatchPattern::Fit fit;  // Of the runs that have a wrong element.
    bool rejects_zeros = false;
    bool expects_zeros = true;
    // For the RMS rule.
    double squared_error = 0;
    double squared_expected = 0;
    double largest_expected = 0;
    double largest_actual = 0;

    // The lower offset wins a tie, so that the report does not depend on the order of threads.
    void consider(const Element& element) {
        const bool wins_tie = element.excess == worst.excess && element.offset < worst.offset;
        if (element.excess > worst.excess || wins_tie) {
            worst = element;
        }
    }

    void add(const Findings& other) {
        consider(other.worst);
        compared += other.compared;
        wrong += other.wrong;
        not_finite += other.not_finite;
        unwritten += other.unwritten;
        unjudged += other.unjudged;
        rejects_zeros = rejects_zeros || other.rejects_zeros;
        expects_zeros = expects_zeros && other.expects_zeros;
        squared_error += other.squared_error;
        squared_expected += other.squared_expected;
        largest_expected = std::max(largest_expected, other.largest_expected);
        largest_actual = std::max(largest_actual, other.largest_actual);
    }
};

bool are_within_finite_bounds(std::span<const double> expected, const double* actual, const double* allowed) {
    return vectorized([=] {
        std::size_t count = 0;
        for (std::size_t i = 0; i < expected.size(); ++i) {
            count += both(std::abs(actual[i] - expected[i]) <= allowed[i], allowed[i] < infinity) ? 1 : 0;
        }
        return count == expected.size();
    });
}

std::optional<Tolerance> tolerance_for(const Tensor& output, const Tolerances& tolerances) {
    const auto given = tolerances.find(output.uid);
    return given != tolerances.end() && is_floating(output.type) ? std::optional(given->second)
                                                                 : std::nullopt;
}

// Its bound is absolute, and reaches below zero. But a probability there makes a NaN of its logarithm.
bool is_sigmoid(const Graph& graph, const Tensor& output) {
    return std::ranges::any_of(graph.nodes, [&](const Node& node) {
        const auto* pointwise = std::get_if<op::Pointwise>(&node.op);
        return pointwise != nullptr && pointwise->mode == PointwiseMode::SigmoidFwd &&
               pointwise->out == output.uid;
    });
}

}  // namespace

class Comparer::Output {
public:
    // Without a tolerance, the expected array's own errors apply.
    Output(const Tensor& output, std::span<const std::byte> bytes, std::optional<Tolerance> tolerance,
           Marker marker, bool is_never_negative)
        : tensor(output),
          bytes_(bytes),
          tolerance_(tolerance),
          marker_(marker),
          is_never_negative_(is_never_negative) {
        require_size(tensor, bytes);
    }

    const Tensor& tensor;
    Findings found;

    void add(const Box& box, const Array& expected) {
        const std::vector<StoredBox> parts = stored_parts(tensor, box);
        Findings findings{.compared = size_of(parts)};
        std::vector<MismatchPattern::Wrong> wrong;
        for_each_stored_run(parts, tensor.strides, box, expected.strides,
                            [&](const StridedRun& run) { examine(expected, run, findings, wrong); });
        const Dims row_major = packed_strides(tensor.dims);
        findings.worst.offset =
            offset_of(box.first, row_major) +
            offset_of(index_at(findings.worst.offset, box.dims, expected.strides), row_major);
        const std::lock_guard lock(mutex_);
        found.add(findings);
        if (!wrong.empty()) {
            (pattern_ ? *pattern_ : pattern_.emplace(tensor.dims)).add(box, expected, wrong, findings.fit);
        }
    }

    bool passes_zeros() const {
        return uses_rms() ? rms(found.squared_expected, found.largest_expected) <= tolerance_->rms_threshold
                          : !found.rejects_zeros;
    }

    std::optional<Mismatch> mismatch() const {
        Mismatch mismatch{.uid = tensor.uid,
                          .type = tensor.type,
                          .index = index_at(found.worst.offset, tensor.dims, packed_strides(tensor.dims)),
                          .expected = found.worst.expected,
                          .actual = found.worst.actual,
                          .allowed = found.worst.allowed,
                          .count = found.wrong,
                          .unwritten = found.unwritten,
                          .total = found.compared};
        if (found.wrong == 0) {
            const double error =
                rms(found.squared_error, std::max(found.largest_expected, found.largest_actual));
            if (!uses_rms() || error <= tolerance_->rms_threshold) {
                return std::nullopt;
            }
            mismatch.rms = error;
            mismatch.allowed = tolerance_->rms_threshold;
        }
        mismatch.tensor = tensor.label();
        if (pattern_) {
            describe_pattern(*pattern_, mismatch);
        }
        return mismatch;
    }

private:
    void describe_pattern(const MismatchPattern& pattern, Mismatch& mismatch) const {
        // What a sample passed over, or a batch lacks, would look right.
        const bool is_whole = found.compared == tensor.element_count();
        std::vector<std::string> facts{is_whole ? pattern.places() : "", found.unwritten == found.wrong
                                                                             ? "none was written"
                                                                             : pattern.values()};
        std::erase(facts, "");
        mismatch.pattern = join(facts, "; ");
        mismatch.is_regular = !pattern.values().empty() || found.unwritten > 0;
        mismatch.is_toward_zero = pattern.all_are_nearer_zero();
        mismatch.map = is_whole ? pattern.map() : "";
    }

    bool uses_rms() const { return tolerance_ && tolerance_->rule == Tolerance::Rule::Rms; }

    double rms(double squares, double largest) const {
        return std::sqrt(squares / static_cast<double>(found.compared)) /
               std::max(largest, std::numeric_limits<double>::min());
    }

    double fixed_allowance(double expected) const {
        if (!std::isfinite(expected)) {
            return 0;
        }
        return uses_rms() ? std::numeric_limits<double>::max()
                          : tolerance_->absolute + tolerance_->relative * std::abs(expected);
    }

    // For an element whose distance from the expected value is not simply within the allowance.
    bool is_excused(double expected, double actual, double own_error) const {
        if (std::isnan(expected) && own_error == infinity) {
            return true;
        }
        const bool is_the_same = actual == expected || (std::isnan(actual) && std::isnan(expected));
        if (tolerance_) {
            return is_the_same && tolerance_->rule == Tolerance::Rule::AllcloseMatchingInfinities;
        }
        // With no bound, a result may still overflow only where the true one comes near that.
        constexpr double well_within = 0.25;
        return is_the_same || (own_error == infinity && std::abs(expected) > well_within * format_.largest);
    }

    // Of those that a wrong kernel would very likely match too.
    std::int64_t count_saturated(std::span<const double> expected, const double* allowed) const {
        std::int64_t count = 0;
        for (std::size_t i = 0; format_.saturates && tensor.type != DataType::Boolean && i < expected.size();
             ++i) {
            const bool is_at_an_end =
                expected[i] == format_.largest || (expected[i] == format_.lowest && expected[i] < 0);
            count += is_at_an_end && allowed[i] != infinity ? 1 : 0;
        }
        return count;
    }

    void examine(const Array& array, const StridedRun& run, Findings& findings,
                 std::vector<MismatchPattern::Wrong>& wrong) const {
        const auto stored = [&](std::int64_t i) { return &bytes_[run.at(1, i) * element_size(tensor.type)]; };
        std::array<double, StridedRun::max_length> actual;
        std::array<double, StridedRun::max_length> fixed;
        decode(tensor.type, stored(0), run.step[1], std::span(actual).first(run.length));
        const std::span expected(&array.values[run.first[0]], run.length);
        const double* allowed = tolerance_ ? fixed.data() : &array.errors[run.first[0]];
        if (tolerance_) {
            std::ranges::transform(expected, fixed.begin(),
                                   [&](double value) { return fixed_allowance(value); });
        }
        for (std::int64_t i = 0; i < run.length && !findings.rejects_zeros; ++i) {
            findings.rejects_zeros = allowed[i] < infinity && !(std::abs(expected[i]) <= allowed[i]);
            findings.expects_zeros = findings.expects_zeros && expected[i] == 0 && allowed[i] < infinity;
        }
        if (is_never_negative_ && !tolerance_) {
            allow_nothing_below_zero(expected, actual.data(), allowed, fixed.data());
            allowed = fixed.data();
        }
        findings.unjudged += count_saturated(expected, allowed);
        if (uses_rms()) {
            add_squares(expected, actual.data(), run.first[0], findings);
        }
        if (are_within_finite_bounds(expected, actual.data(), allowed)) [[likely]] {
            return;
        }
        for (std::int64_t i = 0; i < run.length; ++i) {
            findings.unjudged += allowed[i] == infinity ? 1 : 0;
            findings.fit.add(expected[i], actual[i]);
            findings.not_finite += std::isfinite(actual[i]) ? 0 : 1;
            const double error = std::abs(actual[i] - expected[i]);
            if (error <= allowed[i] && error < infinity) {
                continue;
            }
            // In a type with no spare NaN, the marker is also a number that a kernel may rightly write.
            const bool excused = is_excused(expected[i], actual[i], array.error(run.first[0] + i));
            // Among batches, an element of which nothing is known may be padding.
            const bool may_stay = excused && (format_.saturates || tensor.batches);
            const bool unwritten = !may_stay && holds_marker(tensor.type, marker_, stored(i));
            if (unwritten || !excused) {
                ++findings.wrong;
                wrong.push_back({run.first[0] + i, actual[i], allowed[i]});
                findings.unwritten += static_cast<int>(unwritten);
                findings.consider({error < infinity ? error / allowed[i] : infinity, run.first[0] + i,
                                   expected[i], actual[i], allowed[i]});
            }
        }
    }

    static void allow_nothing_below_zero(std::span<const double> expected, const double* actual,
                                         const double* allowed, double* narrowed) {
        for (std::size_t i = 0; i < expected.size(); ++i) {
            narrowed[i] =
                actual[i] < 0 && allowed[i] < infinity ? std::min(allowed[i], expected[i]) : allowed[i];
        }
    }

    static void add_squares(std::span<const double> expected, const double* actual, std::int64_t first,
                            Findings& findings) {
        for (std::int64_t i = 0; i < std::ssize(expected); ++i) {
            const double error = std::abs(actual[i] - expected[i]);
            if (std::isfinite(error)) {
                findings.squared_error += error * error;
                findings.squared_expected += expected[i] * expected[i];
                findings.largest_expected = std::max(findings.largest_expected, std::abs(expected[i]));
                findings.largest_actual = std::max(findings.largest_actual, std::abs(actual[i]));
                findings.consider({error, first + i, expected[i], actual[i], 0});
            }
        }
    }

    const NumberFormat& format_ = format_of(tensor.type);
    std::span<const std::byte> bytes_;
    std::optional<Tolerance> tolerance_;
    Marker marker_;
    bool is_never_negative_;
    std::optional<MismatchPattern> pattern_;
    std::mutex mutex_;
};

std::string Mismatch::describe() const {
    if (!has_values) {
        return sformat("{}: {} of {} never written; the first is at {}", tensor, with_commas(count),
                       counted(total, "element"), claimgate::describe(index));
    }
    const std::string worst =
        sformat("worst at {0}: expected {1:.{3}g}, actual {2:.{3}g}", claimgate::describe(index), expected,
                actual, is_wide_integer(type) ? 19 : 9);
    const std::string_view doubt = format_of(type).saturates ? ", or at the far end of the type" : "";
    if (rms) {
        return sformat("{}: relative RMS error {:.3g}, allowed {:.3g}; {}", tensor, *rms, allowed, worst);
    }
    return sformat("{}: {} of {} wrong{}; {}, allowed error {:.3g}", tensor, with_commas(count),
                   counted(total, "element"),
                   unwritten > 0 ? sformat(" ({} never written{})", with_commas(unwritten), doubt) : "",
                   worst, allowed);
}

Tolerance upstream_tolerance(const Graph& graph, const Tensor& output) {
    double largest = 0;
    for (const Node& node : graph.nodes) {
        largest = std::max(largest, traits_of(graph, node).upstream_tolerance.of(output.type));
    }
    return {Tolerance::Rule::AllcloseMatchingInfinities, largest, largest};
}

Comparer::Comparer(const Graph& graph, const TensorViews& outputs, const Tolerances& tolerances,
                   Marker marker) {
    for (const Tensor* output : graph.outputs()) {
        if (!outputs.contains(output->uid)) {
            throw Error(sformat("there is no result for {}", output->label()));
        }
        outputs_[output->uid] =
            std::make_unique<Output>(*output, outputs.at(output->uid), tolerance_for(*output, tolerances),
                                     marker, is_sigmoid(graph, *output));
    }
    if (outputs_.empty()) {
        throw Error("the graph has no output to compare");
    }
}

Comparer::~Comparer() = default;

void Comparer::add(Uid uid, const Box& box, const Array& expected) {
    outputs_.at(uid)->add(box, expected);
}

Comparison Comparer::finish(bool is_sample) const {
    Comparison comparison;
    std::vector<std::string> rightly_zero;
    for (const auto& [uid, output] : outputs_) {
        const Tensor& tensor = output->tensor;
        const Findings& found = output->found;
        if (is_sample ? found.compared == 0 : found.compared != tensor.live_element_count()) {
            throw Error(sformat("{} has {}, but {} were expected", tensor.label(),
                                counted(tensor.live_element_count(), "element"),
                                with_commas(found.compared)));
        }
        if (auto mismatch = output->mismatch()) {
            comparison.mismatches.push_back(std::move(*mismatch));
        }
        if (output->passes_zeros()) {
            (found.expects_zeros ? rightly_zero : comparison.weaknesses)
                .push_back("all zeros would pass for " + tensor.label());
        } else if (2 * found.unjudged >= found.compared) {
            comparison.weaknesses.push_back(sformat("{} of {} of {} could be anything, or are saturated",
                                                    with_commas(found.unjudged),
                                                    counted(found.compared, "element"), tensor.label()));
        }
        comparison.elements += tensor.live_element_count();
        comparison.compared += found.compared;
        comparison.unjudged += found.unjudged;
        comparison.not_finite += found.not_finite;
    }
    // An output that ought to be zero is no weakness, as long as another shows that the engine did work.
    if (rightly_zero.size() == outputs_.size()) {
        comparison.weaknesses = std::move(rightly_zero);
    }
    return comparison;
}

Comparison compare(const Graph& graph, const Arrays& expected, const TensorViews& outputs,
                   const Tolerances& tolerances, Marker marker) {
    Comparer comparer(graph, outputs, tolerances, marker);
    for (const auto& [uid, array] : expected) {
        comparer.add(uid, Box::whole(array.dims), array);
    }
    return comparer.finish();
}

}  // namespace claimgate::numerics
