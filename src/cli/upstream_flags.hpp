#pragma once

#include <array>

#include "cli/flags.hpp"

namespace claimgate::cli {

// What hipDNN's harness and GoogleTest call one of our flags, and the variable that they read for it.
struct UpstreamSpelling {
    std::string_view ours, aliases, variable;
};
inline constexpr std::array<UpstreamSpelling, 12> upstream_spellings{
    {{"--plugin", "--test-article,--ta"},
     {"--engine", "--test-engine,--te"},
     {"--config", "--test-config,--tc"},
     {"--base-config", "--base-test-config"},
     {"--golden-data-dir", "--gd"},
     {"--verification-mode", "--vm", "HIPDNN_TEST_VERIFICATION_MODE"},
     {"--validator", "", "HIPDNN_TEST_VALIDATOR"},
     {"--allow-bundles", "", "HIPDNN_TEST_ALLOW_BUNDLES"},
     {"--filter", "--gtest_filter", "GTEST_FILTER"},
     {"--repeat", "--gtest_repeat"},
     {"--color", "--gtest_color"},
     {"--gtest_output", "", "GTEST_OUTPUT"}}};
// It is read only where no argument names a tree.
inline constexpr const char* upstream_tree_variable = "HIPDNN_TEST_GOLDEN_DATA_DIR";

// The flags of hipDNN's harness and of GoogleTest that change nothing here. Each is either accepted or
// refused by name, with what to use instead.
void declare_upstream_flags(Flags& flags);

}  // namespace claimgate::cli
