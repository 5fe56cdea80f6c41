#include "catalog/model_changes.hpp"

#include <gtest/gtest.h>

namespace claimgate {
namespace {

using Lines = std::vector<std::string>;

ModelCase matmul_of(const std::string& inputs, const std::string& weights, std::vector<std::string> nodes) {
    return {ModelCase::Kind::Node, "MatMul", inputs, weights, std::move(nodes)};
}

Lines changes_between(const ModelIndex& before, const ModelIndex& now) {
    return describe_changes({{"llm", before}}, {{"llm", now}});
}

TEST(ModelChanges, OtherWeightsAreToldOnceForAllSizes) {
    const ModelIndex before{
        .cases = {{"a", matmul_of("1x8", "8x16", {"p", "q"})}, {"b", matmul_of("4x8", "8x16", {"p", "q"})}}};
    const ModelIndex now{
        .cases = {{"c", matmul_of("1x8", "8x32", {"p", "q"})}, {"d", matmul_of("4x8", "8x32", {"p", "q"})}}};
    EXPECT_EQ(changes_between(before, now), Lines{"llm: MatMul 8x16 became 8x32, in 2 nodes"});
}

TEST(ModelChanges, RenamedNodesAreNoChange) {
    const ModelIndex before{.cases = {{"a", matmul_of("1x8", "8x16", {"n1", "n2"})}}};
    EXPECT_EQ(changes_between(before, {.cases = {{"a", matmul_of("1x8", "8x16", {"n5", "n6"})}}}), Lines{});
    EXPECT_EQ(changes_between(before, {.cases = {{"a", matmul_of("1x8", "8x16", {"n5", "n6", "n7"})}}}),
              Lines{"llm: MatMul 8x16 is new, in 1 node"});
}

TEST(ModelChanges, OtherSizesAreToldAsSuch) {
    const ModelIndex before{{"batch=1"}, {{"a", matmul_of("1x8", "8x16", {"p"})}}};
    const ModelIndex now{{"batch=4"}, {{"b", matmul_of("4x8", "8x16", {"p"})}}};
    EXPECT_EQ(changes_between(before, now),
              (Lines{"llm: no longer checked at batch=1", "llm: now checked at batch=4"}));
}

}  // namespace
}  // namespace claimgate
