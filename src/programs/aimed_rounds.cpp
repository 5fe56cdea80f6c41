#include "programs/aimed_rounds.hpp"

#include <numeric>
#include <ranges>

#include "graph/native.hpp"
#include "import/torch/call.hpp"
#include "numerics/inputs.hpp"
#include "numerics/inputs/rounds.hpp"
#include "numerics/reference.hpp"
#include "tensor/layout.hpp"

namespace claimgate::programs {
namespace {

using importing::TorchCall;
using numerics::Round;
using numerics::uniform;

// An input from which a value comes.
struct Origin {
    Uid input;
    double gain = 1;        // The value is about so many times the input.
    bool is_moved = true;   // The value holds the input's own elements.
    bool is_addend = true;  // It holds those, or they are only added to something.
    // The dims and strides of each view on the way that puts the elements in another order.
    std::vector<std::pair<Dims, Dims>> reorderings;
};
using Origins = std::vector<Origin>;

// In row-major order, the place in the value of an element of the input.
std::int64_t place_in_value(const Origin& origin, std::int64_t place) {
    for (const auto& [dims, strides] : origin.reorderings) {
        std::int64_t reordered = 0;
        for (std::size_t axis = 0; axis < dims.size(); ++axis) {
            reordered = reordered * dims[axis] + (dims[axis] > 1 ? place / strides[axis] % dims[axis] : 0);
        }
        place = reordered;
    }
    return place;
}

Origins reordered(Origins origins, const Dims& dims, const Dims& strides) {
    for (Origin& origin : origins) {
        if (strides != packed_strides(dims) && std::ranges::count(strides, 0) == 0) {
            origin.reorderings.emplace_back(dims, strides);
        }
    }
    return origins;
}

// Few rounds fit into a large program, so those of the ops that break most often come first.
int urgency_of(const Node& node) {
    const auto* pointwise = std::get_if<op::Pointwise>(&node.op);
    if (pointwise != nullptr) {
        return pointwise->in_1 || pointwise->mode == PointwiseMode::Identity ? 0 : 2;
    }
    return std::holds_alternative<op::Matmul>(node.op) || std::holds_alternative<op::Convolution>(node.op)
               ? 1
               : 3;
}

class RoundPlanner {
public:
    RoundPlanner(const Graph& graph, const numerics::EngineArithmetic& engine)
        : graph_(graph), form_(graph.native->torch->graph), engine_(engine) {
        for (auto& [name, value] : values_) {
            value.strides = packed_strides(*value.dims);
            work_ += static_cast<double>(product(*value.dims));
        }
        for (const onnx::Tensor& input : form_.inputs) {
            if (input.uid) {
                inputs_.push_back(&graph.tensor(*input.uid));
                origins_[input.name] = {Origin{*input.uid}};
            }
        }
    }

    std::vector<Round> rounds() && {
        add_rounds_of_any_program();
        add_full_range();
        for (const onnx::Node& node : form_.nodes) {
            follow(TorchCall(node, values_));
        }
        std::erase_if(inputs_, [](const Tensor* input) { return format_of(input->type).saturates; });
        numerics::add_non_finite(inputs_, by_urgency_[0]);

        std::map<Pass, std::vector<Round>> by_pass;
        for (std::vector<Round>& rounds : std::views::reverse(by_urgency_)) {
            for (Round& round : rounds) {
                if (std::vector<Round>& its_own = by_pass[round.pass];
                    its_own.size() < most_rounds(round.pass)) {
                    its_own.push_back(std::move(round));
                }
            }
        }
        std::vector<Round> rounds;
        for (auto& [pass, its_own] : by_pass) {
            std::ranges::move(its_own, std::back_inserter(rounds));
        }
        return rounds;
    }

private:
    std::size_t most_rounds(Pass pass) const {
        // No round gets past the first layers of a network.
        if (constexpr std::size_t many_nodes = 100; form_.nodes.size() > many_nodes && work_ > 1e6) {
            return pass == Pass::LargeValues || pass == Pass::NonFinite ? 1 : 0;
        }
        constexpr double work_for_a_pass = 1e6;
        constexpr double large_work = 2e7;
        const double least = (pass == Pass::LargeValues ? 2 : 1) * (work_ < large_work ? 2 : 1);
        return static_cast<std::size_t>(std::clamp(work_for_a_pass / work_, least, 4 * least));
    }

    // A norm that is spelled in several ops asks for none of these by itself. They draw the first input, and
    // any like it, such as a residual.
    void add_rounds_of_any_program() {
        const auto add = [&](Pass pass, std::string_view what, double low, double high) {
            Round round{pass, what};
            for (const Tensor* input : inputs_) {
                if (input->dims == inputs_.front()->dims) {
                    round.draws.emplace_back(input->uid, uniform(low, high));
                }
            }
            by_urgency_[2].push_back(std::move(round));
        };
        if (!inputs_.empty()) {
            const double mean = element_size(inputs_.front()->type) < 4 ? 32 : 1024;
            add(Pass::SmallValues, "values near 0.001", -0x1p-9, 0x1p-9);
            add(Pass::LargeMean, "a mean far above the spread", mean - 1, mean + 1);
        }
    }

    // Quantised numbers are scaled to fill their type, which examples seldom do.
    void add_full_range() {
        Round round{Pass::FullRange, "8-bit floats from their whole range"};
        for (const Tensor* input : inputs_) {
            if (const NumberFormat& format = format_of(input->type); element_size(input->type) == 1) {
                round.draws.emplace_back(input->uid, uniform(format.lowest, format.largest));
            }
        }
        if (!round.draws.empty()) {
            by_urgency_[2].push_back(std::move(round));
        }
    }

    void aim(const Round& wish, const std::map<Uid, Origins>& operands, int urgency) {
        Round round{wish.pass, wish.what};
        std::vector<Uid> drawn;
        for (const auto& [operand, draw] : wish.draws) {
            for (const Origin& origin : operands.contains(operand) ? operands.at(operand) : Origins()) {
                // Any op but a sum would make a NaN of an infinity.
                if ((wish.pass == Pass::Masked && !origin.is_addend) ||
                    std::ranges::count(drawn, origin.input) > 0) {
                    continue;
                }
                drawn.push_back(origin.input);
                // Past this, it would matter in which order a kernel takes the program's products.
                const double largest =
                    std::min(numerics::beyond_half, format_of(graph_.tensor(origin.input).type).largest / 4);
                round.draws.emplace_back(
                    origin.input, [draw, origin, largest](const numerics::ElementDraw& site) {
                        const double value =
                            draw({place_in_value(origin, site.index), site.fraction}) / origin.gain;
                        const bool fits = std::isinf(value) || std::abs(value) <= largest;
                        return fits ? value : std::copysign(site.between(largest / 2, largest), value);
                    });
            }
        }
        // An op may have several rounds of one name, but the same op again adds nothing.
        if (!drawn.empty() && aimed_.try_emplace({wish.what, drawn}, ops_).first->second == ops_) {
            by_urgency_.at(urgency).push_back(std::move(round));
        }
    }

    void aim_integers(const Graph& graph, const std::map<Uid, Origins>& operands) {
        const auto is_moved = [](const Origins& origins) {
            return origins.size() == 1 && origins[0].is_moved;
        };
        if (numerics::multiply_adds(graph) == 0 || !numerics::has_exact_pass(graph) ||
            !std::ranges::all_of(std::views::values(operands), is_moved)) {
            return;
        }
        TensorData drawn = allocate(graph.inputs());
        numerics::draw_exact_inputs(graph, ops_, engine_, spans_of(drawn));
        Round round{Pass::Exact, "integer inputs"};
        for (const Uid uid : std::views::keys(operands)) {
            const Tensor& tensor = graph.tensor(uid);
            const auto array = std::make_shared<const Array>(
                to_array(tensor, drawn.at(uid), Box::whole(tensor.dims), packed_strides(tensor.dims)));
            round.draws.emplace_back(uid, [array](const numerics::ElementDraw& site) {
                return array->values[site.index % array->size()];
            });
        }
        aim(round, operands, 1);
    }

    static Origins carried(const numerics::Stress& stress, std::map<Uid, Origins>& tensors) {
        constexpr std::size_t most_origins = 4;
        Origins origins;
        for (const Uid carrier : stress.pass_through_inputs) {
            if (origins.empty() || stress.adds_those_inputs) {
                std::ranges::copy(tensors[carrier], std::back_inserter(origins));
            }
        }
        origins.resize(std::min(origins.size(), most_origins));
        for (Origin& origin : origins) {
            origin.gain *= stress.gain;
            origin.is_moved = false;
            origin.is_addend = origin.is_addend && stress.adds_those_inputs;
        }
        return origins;
    }

    void follow_own_ops(const importing::TorchLowering& lowering) {
        Graph graph = lowering.finish();
        work_ += numerics::multiply_adds(graph) / numerics::multiply_adds_per_element;
        std::map<Uid, Origins> tensors;
        for (const auto& [uid, name] : lowering.values) {
            if (!lowering.is_written(uid)) {
                tensors[uid] = reordered(origins_[name], graph.tensor(uid).dims, graph.tensor(uid).strides);
            }
        }
        aim_integers(graph, tensors);
        // An op asks less of an operand that is computed.
        for (const auto& [uid, origins] : tensors) {
            graph.tensor(uid).is_virtual = !std::ranges::all_of(origins, &Origin::is_moved);
        }
        for (const Node& node : graph.nodes) {
            const numerics::Stress stress = numerics::stress_of(graph, node, engine_);
            for (const Round& round : stress.rounds) {
                aim(round, tensors, urgency_of(node));
            }
            tensors[node.writes.front()] = carried(stress, tensors);
        }
        for (const auto& [uid, name] : lowering.values) {
            if (lowering.is_written(uid)) {
                origins_[name] = tensors[uid];
            }
        }
    }

    // Nothing is known of the op, so its result is taken to be of its first operand's size.
    void follow_any_op(const onnx::Node& node) {
        std::map<Uid, Origins> operand{{0, origins_[node.inputs.front()]}};
        aim({Pass::LargeValues, "values of up to 16", {{0, uniform(-16, 16)}}}, operand, 2);
        aim({Pass::LargeValues, "values in the hundreds", {{0, uniform(90, 800)}}}, operand, 2);
        aim({Pass::LargeValues, "values far below zero", {{0, uniform(-800, -90)}}}, operand, 2);
        origins_[node.outputs.front()] = carried({.pass_through_inputs = {0}}, operand);
    }

    void follow(const TorchCall& call) {
        const onnx::Node& node = call.node;
        ++ops_;
        if (node.inputs.empty() || node.outputs.empty()) {
            return;
        }
        if (only_moves(call) || call.name() == "_to_copy") {
            const std::optional<Dims> strides =
                strides_of_transpose(call, *values_.at(node.inputs.front()).dims);
            for (const std::string& result : node.outputs) {
                const Origins& origins = origins_[node.inputs.front()];
                origins_[result] = strides ? reordered(origins, *values_.at(result).dims, *strides) : origins;
            }
            return;
        }
        try {
            for (const importing::TorchLowering& lowering : lower(call)) {
                follow_own_ops(lowering);
            }
        } catch (const Error&) {
            follow_any_op(node);
        }
    }

    const Graph& graph_;
    const onnx::Graph& form_;
    const numerics::EngineArithmetic& engine_;
    native::TorchValues values_ = native::values_of(*graph_.native->torch);
    std::vector<const Tensor*> inputs_;
    std::map<std::string, Origins> origins_;
    std::array<std::vector<Round>, 4> by_urgency_;
    std::map<std::pair<std::string_view, std::vector<Uid>>, std::size_t> aimed_;  // The op that first asked.
    std::size_t ops_ = 0;
    double work_ = 0;
};

}  // namespace

std::vector<numerics::Round> aimed_rounds(const Graph& graph, const numerics::EngineArithmetic& engine) {
    return RoundPlanner(graph, engine).rounds();
}

}  // namespace claimgate::programs
