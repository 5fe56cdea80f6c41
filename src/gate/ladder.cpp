#include "gate/ladder.hpp"

#include "verify/verifier.hpp"

namespace claimgate {
namespace {

Request request(Request::Kind kind, const Ladder::Subject& subject, std::uint32_t engine = 0) {
    return {.kind = kind, .engine = engine, .graph = subject.graph_text, .case_key = subject.loaded.key};
}

}  // namespace

Ladder::Subject& Ladder::add(Case loaded, const Sidecar* sidecar) {
    const Claims no_claims;
    const Claims& claims = sidecar != nullptr ? sidecar->claims() : no_claims;
    if (loaded.metadata.expected_rejection && sidecar != nullptr && claims.mentions(loaded.id)) {
        throw Error(sidecar->place_of(loaded.id), "a case with expected_rejection cannot be claimed");
    }
    Subject& subject = subjects_.emplace_back(Subject{std::move(loaded)});
    const Case& the_case = subject.loaded;
    subject.graph_text = the_case.graph_text();
    const std::string hash = options_.hash_graphs ? the_case.graph_hash() : "";
    subject.attempts.reserve(engines_.size());
    for (const Engine& engine : engines_) {
        Record start{.key = the_case.key,
                     .case_id = the_case.id,
                     .test_name = the_case.test_name,
                     .graph_hash = hash,
                     .engine = engine.info.name,
                     .target = engine.target,
                     .cpu_in_family = engine.info.cpu_in_family(),
                     .is_described = engine.info.is_described,
                     .claimed = claims.contains(the_case.id, engine.info.name, engine.target),
                     .level = the_case.metadata.level()};
        subject.attempts.emplace_back(std::move(start), the_case, engine, options_,
                                      sidecar != nullptr && sidecar->exists());
    }
    return subject;
}

void Ladder::query() {
    std::size_t first_engine = 0;
    for (const auto& plugin : fleet_.plugins()) {
        query(*plugin, first_engine);
        first_engine += plugin->info().engines.size();
    }
}

void Ladder::climb() {
    climb([this](const Subject& subject, std::size_t engine) { return is_chosen_by_mode(subject, engine); });
}

void Ladder::climb(const Choice& is_chosen) {
    for (std::size_t engine = 0; engine < engines_.size(); ++engine) {
        build(engine, is_chosen);
    }
    for (Subject& subject : subjects_) {
        verify(subject);
    }
}

void Ladder::query(Plugin& plugin, std::size_t first_engine) {
    std::vector<Request> batch;
    batch.reserve(subjects_.size());
    for (const Subject& subject : subjects_) {
        batch.push_back(request(Request::Kind::Query, subject));
    }
    std::vector<Answer> answers = plugin.ask(batch);
    for (std::size_t i = 0; i < answers.size(); ++i) {
        Answer& answer = answers[i];
        // Any status but Ok stands for all of the plugin's engines.
        for (std::uint32_t engine = 0; answer.status != Status::Ok && engine < plugin.info().engines.size();
             ++engine) {
            answer.verdicts.push_back({engine, answer.status, answer.reason});
        }
        for (const Verdict& verdict : answer.verdicts) {
            Attempt& attempt = subjects_[i].attempts[first_engine + verdict.engine];
            attempt.take_query(answer, verdict);
            if (attempt.is_accepted() && !subjects_[i].top_ranked) {
                subjects_[i].top_ranked = first_engine + verdict.engine;
            }
        }
    }
}

bool Ladder::is_chosen_by_mode(const Subject& subject, std::size_t engine) const {
    if (fleet_.mode() == Mode::A) {
        return subject.top_ranked == engine || subject.attempts[engine].record().claimed;
    }
    return !engines_[engine].is_sibling;
}

void Ladder::build(std::size_t engine, const Choice& is_chosen) {
    std::vector<Request> batch;
    std::vector<Attempt*> waiting;
    for (Subject& subject : subjects_) {
        Attempt& attempt = subject.attempts[engine];
        attempt.decide_to_climb(is_chosen(subject, engine));
        if (attempt.next_rung() == Level::Buildable) {
            batch.push_back(request(Request::Kind::Build, subject, engines_[engine].index));
            waiting.push_back(&attempt);
        }
    }
    const std::vector<Answer> answers = engines_[engine].build(batch);
    for (std::size_t i = 0; i < answers.size(); ++i) {
        waiting[i]->take_build(answers[i]);
    }
}

void Ladder::verify(Subject& subject) const {
    const auto is_waiting = [](const Attempt& attempt) { return attempt.next_rung() >= Level::Executable; };
    const Level rung = std::min(subject.loaded.metadata.level(), options_.max_level);
    Verifier verifier(subject.loaded, subject.graph_text, options_.verification, rung == Level::Full);
    for (std::size_t engine = 0; engine < engines_.size(); ++engine) {
        if (Attempt& attempt = subject.attempts[engine]; is_waiting(attempt)) {
            const EngineConfig& config = options_.configs.of(engines_[engine].info.name);
            const bool has_successor = std::ranges::count_if(subject.attempts, is_waiting) > 1;
            attempt.take_verification(
                verifier.verify(engines_[engine], config, attempt.exact_on_integers(), has_successor));
        }
    }
}

}  // namespace claimgate
