#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "catalog/metadata.hpp"
#include "graph/tensor.hpp"

namespace claimgate {

struct Validator {
    enum class Kind { Allclose, AllcloseMatchingInfinities, Rms };
    Kind kind = Kind::Allclose;
    double rms_threshold = 0;
};

// One engine's TOML file: what it may skip, and how closely it must match.
class EngineConfig {
public:
    EngineConfig() = default;
    // Throws an Error with its place.
    explicit EngineConfig(const fs::path& file);

    // `location` is one file for any engine, or a folder of ENGINE.toml in which an engine may have none.
    static EngineConfig for_engine(const fs::path& location, const std::string& engine);

    // Of the first skip that matches.
    std::optional<std::string> skip_reason(std::string_view test_name, std::string_view raw_arch,
                                           std::string_view platform) const;
    // Of the last override that matches.
    std::optional<FixedTolerance> tolerance(std::string_view test_name) const;
    std::optional<Validator> validator(std::string_view test_name, const Tensor& tensor) const;
    // Whether an `exact_pass_skips` entry matches.
    bool skips_exact_pass(std::string_view test_name) const;

private:
    using Words = std::vector<std::string>;
    struct Skip {
        Words filters, archs, platforms;
        std::string reason;
    };
    struct ToleranceOverride {
        Words filters;
        FixedTolerance tolerance;
    };
    struct ValidatorOverride {
        Words filters, tensors;
        Validator validator;
    };

    std::vector<Skip> skips_;
    std::vector<ToleranceOverride> tolerances_;
    std::vector<ValidatorOverride> validators_;
    Words inexact_;
};

}  // namespace claimgate
