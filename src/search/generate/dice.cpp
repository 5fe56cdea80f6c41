#include "search/generate/dice.hpp"

#include <numeric>
#include <utility>

namespace claimgate::search {

void AcceptanceStats::add(const std::vector<Taken>& options, bool was_useful) {
    for (const Taken& option : options) {
        Score& score = scores_[option];
        score.tried += 1;
        score.useful += was_useful ? 1 : 0;
    }
}

double AcceptanceStats::rate(const Taken& option) const {
    // So little that one refusal counts for much, since most are final.
    constexpr double benefit_of_doubt = 0.03;
    const auto found = scores_.find(option);
    return found == scores_.end()
               ? 1
               : (found->second.useful + benefit_of_doubt) / (found->second.tried + benefit_of_doubt);
}

std::size_t Dice::choose_number(std::string_view what, std::vector<double> weights) {
    const std::string name = scope_ + std::string(what);
    for (std::size_t option = 0; stats_ != nullptr && option < weights.size(); ++option) {
        weights[option] *= stats_->rate({name, option});
    }
    double left = random_.fraction(position_++) * std::accumulate(weights.begin(), weights.end(), 0.0);
    std::size_t chosen = 0;
    while (chosen + 1 < weights.size() && left >= weights[chosen]) {
        left -= weights[chosen++];
    }
    if (forced_) {
        chosen = std::exchange(*forced_, 0);
    }
    taken_.emplace_back(name, chosen);
    return chosen;
}

}  // namespace claimgate::search
