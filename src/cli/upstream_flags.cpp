#include "cli/upstream_flags.hpp"

namespace claimgate::cli {

void declare_upstream_flags(Flags& flags) {
    flags
        .call("--validator", "", "",
              [](const std::string& word) {
                  if (word != "auto" && word != "cpu") {
                      throw Error("outputs are always compared on the CPU; use auto or cpu");
                  }
              })
        .hidden();
    // Upstream's CMake function passes this, and it has no effect on bundles there either.
    flags
        .call("--reference-executor", "", "",
              [](const std::string& word) {
                  if (word != "cpu" && word != "gpu") {
                      throw Error("expected cpu or gpu");
                  }
              })
        .hidden();
    flags
        .call("--allow-bundles", "", "",
              [](const std::string& word) {
                  if (word == "0") {
                      throw Error("HIPDNN_TEST_ALLOW_BUNDLES=0 would leave nothing to run; unset it");
                  }
              })
        .hidden();

    flags.refuse("--no-bundles", "bundles are all that claimgate runs; narrow them with --filter or --tier");
    flags.refuse("--fail-on-unsupported",
                 "claim the graphs with --write-support-claims, and a decline then fails");
    flags.refuse("--generate-support-matrix", "use `claimgate matrix`");
    flags.refuse("--capture-bundles", "use `claimgate import`");
    for (const char* name : {"--benchmark", "--benchmark-iterations", "--benchmark-warmup",
                             "--benchmark-reference", "--graph-capture"}) {
        flags.refuse(name, "`run` does not time engines; `claimgate compare` times two builds");
    }
    flags.refuse("--gtest_shuffle", "cases run in the tree's order; --jobs changes which share a worker");
    flags.refuse("--gtest_random_seed", "set `seed` in a case's metadata");
    flags.refuse("--gtest_fail_fast", "every case gets its outcome; narrow the run with --filter");
    flags.refuse("--gtest_brief", "the output is brief already; leave the flag out");
    flags.refuse("--gtest_also_run_disabled_tests",
                 "delete the test_skips entry, or make it one of expected_failures");
}

}  // namespace claimgate::cli
