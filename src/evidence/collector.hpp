#pragma once

#include <functional>

#include "evidence/collection.hpp"

namespace claimgate::evidence {

// Gathers evidence about one subject. Whatever the subject gives passes through redaction here.
class Collector {
public:
    // Probes the machine. Throws an Error for options that cannot be used.
    explicit Collector(Options options);
    Collector(const Collector&) = delete;
    Collector& operator=(const Collector&) = delete;

    // Tries the CPU and then each requested backend, and calls `on_row` as each is judged.
    void validate(const std::function<void(const Row&)>& on_row);

    const Collection& collection() const { return collection_; }
    const Redactor& redactor() const { return redact_; }
    // The backends that suit this machine, not redacted.
    const std::vector<std::string>& suggested_backends() const { return suggested_; }

private:
    void hide_private_text();
    void take_setup(Setup setup);
    void attempt(Row& row);

    const Options options_;
    std::unique_ptr<Subject> subject_;
    Redactor redact_;
    Collection collection_;
    std::vector<std::string> suggested_;
};

}  // namespace claimgate::evidence
