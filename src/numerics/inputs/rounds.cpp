#include "numerics/inputs/rounds.hpp"

#include <algorithm>
#include <map>

#include "graph/native.hpp"
#include "numerics/reference/bounded.hpp"
#include "numerics/reference/stream.hpp"
#include "tensor/random.hpp"

namespace claimgate::numerics {
namespace {

bool has_infinity(DataType type) {
    return is_floating(type) && !format_of(type).saturates;
}

// An input, and how much larger than it the operand in question comes out.
struct Source {
    const Tensor* input;
    double gain;
};

class Planner {
public:
    Planner(const Graph& graph, const std::set<Uid>& fixed, const EngineArithmetic& engine)
        : graph_(graph), fixed_(fixed) {
        for (const Node& node : graph.nodes) {
            stresses_.push_back(stress_of(graph, node, engine));
            for (const Uid uid : node.writes) {
                writer_of_[uid] = stresses_.size() - 1;
            }
        }
    }

    // Each node's first round, then each one's second, and so on.
    std::vector<Round> rounds_of_ops() const {
        std::vector<Round> rounds;
        for (std::size_t rank = 0, left = 1; left > 0; ++rank) {
            left = 0;
            for (const Stress& stress : stresses_) {
                if (rank < stress.rounds.size()) {
                    ++left;
                    if (std::optional<Round> round = on_inputs(stress.rounds[rank])) {
                        rounds.push_back(std::move(*round));
                    }
                }
            }
        }
        return rounds;
    }

    // No op's own rounds reach past the range of its results.
    void add_saturating(std::vector<Round>& rounds) const {
        // A problem of oneDNN's own means what oneDNN does, which is to overflow.
        if (graph_.native && graph_.native->onednn) {
            return;
        }
        for (const Tensor* output : graph_.outputs()) {
            const double size = 2 * format_of(output->type).largest;
            if (is_floating(output->type) && must_saturate(output->type)) {
                if (auto round = on_inputs({Pass::FullRange,
                                            "results past the range of their type",
                                            {{output->uid, uniform(-size, size)}}})) {
                    rounds.push_back(std::move(*round));
                }
            }
        }
    }

    std::vector<const Tensor*> data_inputs(bool (*is_wanted)(DataType)) const {
        std::vector<const Tensor*> inputs;
        for (const Stress& stress : stresses_) {
            for (const Uid uid : stress.operands) {
                const Tensor& tensor = graph_.tensor(uid);
                if (can_be_drawn(tensor) && is_wanted(tensor.type) &&
                    std::ranges::count(inputs, &tensor) == 0) {
                    inputs.push_back(&tensor);
                }
            }
        }
        return inputs;
    }

private:
    // Where elements share their storage, the order of writing them would matter.
    bool can_be_drawn(const Tensor& tensor) const {
        return !writer_of_.contains(tensor.uid) && !tensor.baked && !tensor.overlaps_itself() &&
               !tensor.view && tensor.pinned_values.empty() && !fixed_.contains(tensor.uid);
    }

    std::optional<Source> source_of(Uid uid) const {
        double gain = 1;
        while (writer_of_.contains(uid)) {
            const Stress& writer = stresses_[writer_of_.at(uid)];
            if (writer.pass_through_inputs.empty()) {
                return std::nullopt;
            }
            // An addend as large as the result, such as a residual, carries any pattern whole.
            const auto whole = std::ranges::find_if(writer.pass_through_inputs, [&](Uid carrier) {
                return can_be_drawn(graph_.tensor(carrier)) &&
                       graph_.tensor(carrier).dims == graph_.tensor(uid).dims;
            });
            gain *= writer.gain;
            uid = whole != writer.pass_through_inputs.end() ? *whole : writer.pass_through_inputs.front();
        }
        const Tensor& input = graph_.tensor(uid);
        return can_be_drawn(input) && is_floating(input.type) ? std::optional(Source{&input, gain})
                                                              : std::nullopt;
    }

    // Every input that must be small for this tensor to be.
    std::vector<Source> sources_of_small(Uid uid) const {
        std::map<Uid, double> gains{{uid, 1}};
        for (std::size_t i = stresses_.size(); i-- > 0;) {
            const Stress& writer = stresses_[i];
            const auto result = gains.find(graph_.nodes[i].writes.front());
            if (result != gains.end() && !writer.pass_through_inputs.empty()) {
                for (const Uid carrier :
                     std::span(writer.pass_through_inputs).first(writer.adds_those_inputs ? 2 : 1)) {
                    gains.emplace(carrier, result->second * writer.gain);
                }
            }
        }
        std::vector<Source> sources;
        for (const auto& [carrier, gain] : gains) {
            if (can_be_drawn(graph_.tensor(carrier)) && is_floating(graph_.tensor(carrier).type)) {
                sources.push_back({&graph_.tensor(carrier), gain});
            }
        }
        return sources;
    }

    // The tensor itself, or an addend with rows as long. Any other op would make a NaN of an infinity.
    std::vector<Source> sources_of_mask(Uid uid) const {
        std::vector<Uid> candidates{uid};
        const Node* writer = writer_of_.contains(uid) ? &graph_.nodes[writer_of_.at(uid)] : nullptr;
        const auto* add = writer != nullptr ? std::get_if<op::Pointwise>(&writer->op) : nullptr;
        if (add != nullptr && add->mode == PointwiseMode::Add) {
            candidates = {*add->in_1, add->in_0};
        }
        for (const Uid candidate : candidates) {
            const Tensor& input = graph_.tensor(candidate);
            if (can_be_drawn(input) && has_infinity(input.type) &&
                input.dims.back() == graph_.tensor(uid).dims.back()) {
                return {{&input, 1}};
            }
        }
        return {};
    }

    std::vector<Source> sources_for(Pass pass, Uid uid) const {
        if (pass == Pass::SmallValues || pass == Pass::Masked) {
            return pass == Pass::Masked ? sources_of_mask(uid) : sources_of_small(uid);
        }
        const std::optional<Source> source = source_of(uid);
        return source ? std::vector{*source} : std::vector<Source>();
    }

    std::optional<Round> on_inputs(const Round& wish) const {
        Round round{wish.pass, wish.what};
        for (const auto& [uid, draw] : wish.draws) {
            for (const Source& source : sources_for(wish.pass, uid)) {
                round.draws.emplace_back(
                    source.input->uid,
                    [draw, gain = source.gain](const ElementDraw& site) { return draw(site) / gain; });
            }
        }
        return round.draws.empty() ? std::nullopt : std::optional(std::move(round));
    }

    const Graph& graph_;
    const std::set<Uid>& fixed_;
    std::vector<Stress> stresses_;
    std::map<Uid, std::size_t> writer_of_;
};

bool is_integer(DataType type) {
    return !is_floating(type) && type != DataType::Boolean;
}

// `draw_for` is given each input's place among them, and its range.
Round on_integers(std::string_view what, const std::vector<const Tensor*>& inputs,
                  const std::function<Draw(std::size_t, double, double)>& draw_for) {
    constexpr double largest_exact = 0x1p52;
    Round round{Pass::FullRange, what};
    for (std::size_t i = 0; i < inputs.size(); ++i) {
        const NumberFormat& format = format_of(inputs[i]->type);
        round.draws.emplace_back(inputs[i]->uid, draw_for(i, std::max(format.lowest, -largest_exact),
                                                          std::min(format.largest, largest_exact)));
    }
    return round;
}

void add_full_range(const std::vector<const Tensor*>& inputs, std::vector<Round>& rounds) {
    if (inputs.empty()) {
        return;
    }
    rounds.push_back(on_integers("integers from their whole range", inputs,
                                 [](std::size_t, double low, double high) { return uniform(low, high); }));
    rounds.push_back(on_integers(
        "runs of extreme integers", inputs, [](std::size_t input, double low, double high) -> Draw {
            constexpr std::int64_t run_length = 8;
            return [=](const ElementDraw& site) {
                return Random(input).below(2, site.index / run_length) == 0 ? low : high;
            };
        }));
    rounds.push_back(on_integers("the largest integers", inputs,
                                 [](std::size_t, double, double high) { return uniform(high - 1, high); }));
    rounds.push_back(on_integers("the lowest integers", inputs, [](std::size_t, double low, double high) {
        return low < 0 ? uniform(low, low) : uniform(high, high);
    }));
    // A kernel that compares or moves 64 bits as two halves may take the lower one for signed, or for all.
    if (std::ranges::count(inputs, DataType::Int64, &Tensor::type) > 0) {
        for (const double end : {0x1p32, -0x1p32, 0x1p33}) {
            rounds.push_back(
                on_integers("integers just past 32 bits", inputs, [=](std::size_t, double low, double high) {
                    return uniform(std::clamp(end - std::copysign(0x1p32, end), low, high),
                                   std::clamp(end, low, high));
                }));
        }
    }
    // Sums and products of wide integers overflow unless they are smaller. These are still past what float
    // holds.
    if (std::ranges::any_of(inputs, [](const Tensor* input) { return is_wide_integer(input->type); })) {
        for (const double power : {0.84, 0.66, 0.45}) {
            rounds.push_back(on_integers("large integers", inputs, [=](std::size_t, double low, double high) {
                return uniform(-std::pow(-low, power) / 4, std::pow(high, power));
            }));
        }
    }
}

// Of each pass. A large graph has room for every pattern in one round, and each round costs it more.
std::size_t most_rounds(const Graph& graph) {
    constexpr double work_for_a_pass = 4e6;
    constexpr double least = 2;
    constexpr double most = 64;
    double work = multiply_adds(graph) / multiply_adds_per_element;
    for (const Tensor& tensor : graph.tensors) {
        work += static_cast<double>(tensor.element_count());
    }
    return static_cast<std::size_t>(
        std::clamp(work_for_a_pass / work,
                   least * static_cast<double>(std::min<std::size_t>(graph.nodes.size(), 4)), most));
}

}  // namespace

void add_non_finite(const std::vector<const Tensor*>& inputs, std::vector<Round>& rounds) {
    constexpr std::array<std::pair<std::string_view, double>, 3> specials{
        {{"a few NaNs", unknown.value},
         {"a few infinities", infinity},
         {"a few negative infinities", -infinity}}};
    for (const auto& [what, special] : specials) {
        for (const Tensor* input : inputs) {
            // The last element is in the tail of a vector loop, and the other in its body.
            rounds.push_back(
                {Pass::NonFinite,
                 what,
                 {{input->uid, [special, count = input->element_count()](const ElementDraw& site) {
                       return site.index == count - 1 || site.index == count / 3 ? special
                                                                                 : site.between(0.25, 1);
                   }}}});
        }
    }
}

std::vector<Round> rounds_for(const Graph& graph, const std::set<Uid>& fixed,
                              const EngineArithmetic& engine) {
    const Planner planner(graph, fixed, engine);
    std::vector<Round> wanted = planner.rounds_of_ops();
    planner.add_saturating(wanted);
    add_full_range(planner.data_inputs(is_integer), wanted);
    add_non_finite(planner.data_inputs(has_infinity), wanted);

    std::map<Pass, std::vector<Round>> by_pass;
    const std::size_t most = most_rounds(graph);
    for (Round& round : wanted) {
        if (std::vector<Round>& its_own = by_pass[round.pass]; its_own.size() < most) {
            its_own.push_back(std::move(round));
        }
    }
    std::vector<Round> rounds;
    for (auto& [pass, its_own] : by_pass) {
        std::ranges::move(its_own, std::back_inserter(rounds));
    }
    return rounds;
}

}  // namespace claimgate::numerics
