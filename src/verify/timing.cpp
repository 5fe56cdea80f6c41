#include "verify/timing.hpp"

#include <algorithm>

#include "verify/oracle.hpp"
#include "verify/shared_tensors.hpp"

namespace claimgate {
namespace {

constexpr double seconds_per_nanosecond = 1e-9;
// A turn has so many runs that it takes about this long, since a worker wakes up with cold caches.
constexpr double seconds_in_a_turn = 5e-4;
constexpr double most_runs_in_a_turn = 100;
// An engine that takes longer gets only the first turns.
constexpr double slow_seconds = 0.2;
// The first of each warms its plan up.
constexpr std::array<std::size_t, 10> order_of_turns{0, 1, 1, 0, 0, 1, 1, 0, 0, 1};
constexpr std::size_t first_turns = 4;

}  // namespace

std::optional<TimedPair> time_in_turns(Case& subject, const std::array<const Engine*, 2>& engines,
                                       const VerificationOptions& options) {
    const std::string graph_text = subject.graph_text();
    try {
        const Oracle oracle(subject, graph_text, options, false);
        SharedTensors tensors(subject.graph);
        tensors.load_inputs(oracle.input_sets().front().draw);
        tensors.prepare(numerics::Marker::Lowest);

        std::array<double, 2> quickest{};
        std::array<Answer, 2> failures{Answer{Status::Ok}, Answer{Status::Ok}};
        const auto has_run = [&] {
            return failures[0].status == Status::Ok && failures[1].status == Status::Ok;
        };
        const auto take_turns = [&](const std::array<const Plugin::Ask*, 2>& asks) {
            quickest.fill(infinity);
            std::array<Answer, 2> last{Answer{Status::Ok}, Answer{Status::Ok}};
            for (std::size_t turn = 0; turn < order_of_turns.size() && has_run(); ++turn) {
                const std::size_t side = order_of_turns[turn];
                if (turn >= first_turns && std::ranges::max(quickest) > slow_seconds) {
                    break;
                }
                const double runs = std::clamp(seconds_in_a_turn / quickest[side], 1.0, most_runs_in_a_turn);
                last[side] = (*asks[side])({Request::Kind::Execute, engines[side]->index, graph_text,
                                            tensors.table(), subject.key, static_cast<std::uint32_t>(runs)});
                failures[side] = last[side];
                const double seconds = static_cast<double>(std::max<std::int64_t>(last[side].nanoseconds, 1));
                quickest[side] = std::min(quickest[side], seconds * seconds_per_nanosecond);
            }
            return last;
        };
        // A fault in destroying a plan shows only in what converse() gives.
        const auto note = [&](std::size_t side, const Answer& ending) {
            failures[side] = failures[side].status == Status::Ok ? ending : failures[side];
        };
        note(0, engines[0]->converse(subject.key, [&](const Plugin::Ask& first) {
            std::array<Answer, 2> last{Answer{Status::Ok}, Answer{Status::Ok}};
            note(1, engines[1]->converse(subject.key, [&](const Plugin::Ask& second) {
                last = take_turns({&first, &second});
                return last[1];
            }));
            return last[0];
        }));
        return TimedPair{quickest, failures};
    } catch (const Unverifiable&) {
        return std::nullopt;
    }
}

}  // namespace claimgate
