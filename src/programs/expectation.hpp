#pragma once

#include "numerics/compare.hpp"
#include "programs/value.hpp"

namespace claimgate::programs {

// What an engine must give for one output of a program.
class Expectation {
public:
    // With the pass of a kernel's check, an infinity or an index on which all runs agree must be matched.
    Expectation(const Value& value, const Tensor& output, std::optional<Pass> pass_of_kernel = {});

    // The exact values, and how far each element may be from its own.
    const Array& array() const { return array_; }
    // Elements that are each within their bounds may still be too far off together.
    std::optional<numerics::Mismatch> judge_together(std::span<const std::byte> actual) const;

    // The usual deviation of an element, relative to the usual element.
    double spread() const { return spread_; }
    // Why a match would prove little, if it would.
    std::string weakness() const;
    // Whether other inputs were tried, and changed it.
    bool depends_on_inputs() const { return depends_on_inputs_; }
    void allow_to_be_constant() { ignores_inputs_ = false; }

private:
    void pin_what_is_certain(const Value& value, Pass pass);
    Tensor output_;
    Array array_;
    Buffer<double> deviations_;
    double most_excess_ = infinity;
    double spread_ = 0;
    bool ignores_inputs_ = false;
    bool depends_on_inputs_ = false;
};

}  // namespace claimgate::programs
