#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tensor/random.hpp"

namespace claimgate::search {

// One option that was taken: the name of the choice, and its number there.
using Taken = std::pair<std::string, std::size_t>;

// How often the engine has accepted the graphs that took each option.
class AcceptanceStats {
public:
    void add(const std::vector<Taken>& options, bool was_useful);
    // About the share of its graphs that were of use; 1 if it is untried, and never 0.
    double rate(const Taken& option) const;

private:
    struct Score {
        double tried = 0;
        double useful = 0;
    };
    std::map<Taken, Score> scores_;
};

// The random numbers of one graph, which are the same on every platform.
class Dice {
public:
    template <class T>
    struct Option {
        T value;
        double weight = 1;
    };

    // Without `stats`, only the weights count.
    Dice(Random random, const AcceptanceStats* stats) : random_(random), stats_(stats) {}

    std::int64_t between(std::int64_t least, std::int64_t most) {
        return least + random_.below(most - least + 1, position_++);
    }
    bool chance(double odds) { return random_.fraction(position_++) < odds; }
    template <class T>
    T any_of(const std::vector<T>& values) {
        return values[between(0, std::ssize(values) - 1)];
    }

    // A choice that may decide whether an engine takes the graph. The first option is the plainest.
    template <class T>
    T choose(std::string_view what, const std::vector<Option<T>>& options) {
        std::vector<double> weights;
        weights.reserve(options.size());
        for (const Option<T>& option : options) {
            weights.push_back(option.weight);
        }
        return options[choose_number(what, std::move(weights))].value;
    }
    // Whether to have something that a plain graph lacks.
    bool with(std::string_view what, double odds) { return choose_number(what, {1 - odds, odds}) == 1; }
    std::size_t choose_number(std::string_view what, std::vector<double> weights);

    // Later choices are learned apart from those of the same name elsewhere.
    void enter(std::string_view scope) { scope_ += std::string(scope) + '/'; }
    // The next choice is this option, and those after it are the plainest.
    void force_next_choice(std::size_t option) { forced_ = option; }
    const std::vector<Taken>& taken() const { return taken_; }

private:
    Random random_;
    const AcceptanceStats* stats_;
    std::int64_t position_ = 0;
    std::string scope_;
    std::optional<std::size_t> forced_;
    std::vector<Taken> taken_;
};

}  // namespace claimgate::search
