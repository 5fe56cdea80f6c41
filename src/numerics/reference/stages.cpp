#include "numerics/reference/stages.hpp"

#include "numerics/reference/ops/ops.hpp"

namespace claimgate::numerics {
namespace {

// Each node of a tail holds one more tile.
constexpr std::size_t longest_tail = 6;

// Whether a node can be computed on the tiles of the link, from those and from what is already whole.
bool can_follow(const Graph& graph, const Node& head, Uid link, const Node& node) {
    const auto is_other_result = [&](Uid uid) { return uid != link && head.writes_to(uid); };
    return std::holds_alternative<op::Pointwise>(node.op) &&
           graph.tensor(node.writes.front()).dims == graph.tensor(link).dims &&
           std::ranges::none_of(node.reads, is_other_result);
}

Stage first_stage(const Graph& graph, std::span<const Node> nodes) {
    Stage stage{.head = &nodes.front()};
    const std::span rest = nodes.subspan(1, std::min(nodes.size() - 1, longest_tail));
    for (const Uid link : stage.head->writes) {
        if (!stage.link && !rest.empty() && rest.front().reads_from(link)) {
            const auto follows = [&](const Node& node) { return can_follow(graph, *stage.head, link, node); };
            stage.link = link;
            stage.tail = {rest.begin(), std::ranges::find_if_not(rest, follows)};
        }
    }
    return stage;
}

class StageRun {
public:
    StageRun(const Stage& stage, Operands& operands, const Settings& settings, const TileSink& sink)
        : stage_(stage), operands_(operands), settings_(settings), sink_(sink) {}

    void run(const Sampling* sampling) const {
        for (const Uid uid : stage_.kept) {
            operands_.hold(uid, Box::whole(operands_.tensor(uid).dims), Array::like(operands_.tensor(uid)));
        }
        const Evaluation::Choose choose = [&](const Grid& grid, const PartsOf& parts_of) {
            const Graph& graph = operands_.graph();
            return choose_tiles(
                graph, grid, [&](const Box& tile) { return with_the_tails(parts_of(tile)); },
                traits_of(graph, *stage_.head).cost.multiply_adds, *sampling);
        };
        const auto take_tile = [&](Uid uid, const Box& box, Array& array) {
            return stage_.link && uid == *stage_.link ? run_tail(box, array) : deliver(uid, box, array);
        };
        Evaluation evaluation(operands_, *stage_.head, settings_, take_tile,
                              sampling != nullptr && stage_.kept.empty() ? choose : Evaluation::Choose());
        std::visit([&](const auto& op) { evaluate(op, evaluation); }, stage_.head->op);
        for (const Uid uid : stage_.spent) {
            operands_.take(uid);
        }
    }

private:
    void deliver(Uid uid, const Box& box, Array& array) const {
        if (stage_.kept.contains(uid)) {
            operands_.keep(uid, box, array);
        }
        sink_(uid, box, array);
    }

    void run_tail(const Box& box, Array& array) const {
        Operands tiles(&operands_);
        tiles.hold(*stage_.link, box, std::move(array));
        const auto hold = [&](Uid uid, const Box&, Array& result) {
            tiles.hold(uid, box, std::move(result));
        };
        std::vector<Uid> results{*stage_.link};
        for (const Node& node : stage_.tail) {
            evaluate_tile(std::get<op::Pointwise>(node.op), Evaluation(tiles, node, settings_, hold), box);
            results.push_back(node.writes.front());
        }
        for (const Uid uid : results) {
            Array result = tiles.take(uid);
            deliver(uid, box, result);
        }
    }

    std::vector<Part> with_the_tails(std::vector<Part> parts) const {
        const auto link =
            std::ranges::find_if(parts, [&](const Part& part) { return stage_.link == part.uid; });
        if (link == parts.end()) {
            return parts;
        }
        const Box box = link->box;
        for (const Node& node : stage_.tail) {
            for (const auto* uids : {&node.reads, &node.writes}) {
                for (const Uid uid : *uids) {
                    parts.push_back({uid, box.projected(operands_.tensor(uid).dims)});
                }
            }
        }
        return parts;
    }

    const Stage& stage_;
    Operands& operands_;
    const Settings& settings_;
    const TileSink& sink_;
};

}  // namespace

std::vector<Stage> stages_of(const Graph& graph, std::span<const Node> nodes) {
    std::vector<Stage> stages;
    std::map<Uid, std::size_t> writer;
    std::map<Uid, std::size_t> last_reader;
    while (!nodes.empty()) {
        const std::size_t number = stages.size();
        const std::size_t length = 1 + stages.emplace_back(first_stage(graph, nodes)).tail.size();
        for (const Node& node : nodes.first(length)) {
            for (const Uid uid : node.reads) {
                if (writer.contains(uid) && writer[uid] != number) {
                    stages[writer[uid]].kept.insert(uid);
                    last_reader[uid] = number;
                }
            }
            for (const Uid uid : node.writes) {
                writer[uid] = number;
            }
        }
        nodes = nodes.subspan(length);
    }
    for (const auto& [uid, number] : last_reader) {
        stages[number].spent.push_back(uid);
    }
    return stages;
}

void run_nodes(std::span<const Node> nodes, Operands& operands, const Settings& settings,
               const TileSink& sink, const Sampling* sampling) {
    for (const Stage& stage : stages_of(operands.graph(), nodes)) {
        StageRun(stage, operands, settings, sink).run(sampling);
    }
}

}  // namespace claimgate::numerics
