#include "diff/relaxations.hpp"

#include <gtest/gtest.h>

#include "diff/json_difference.hpp"
#include "graph/builder.hpp"

namespace claimgate {
namespace {

struct Row {
    const char* before;
    const char* after;
    const char* told;  // Its start.
};

void expect_told(const Row& row, const std::string& told) {
    EXPECT_EQ(told.substr(0, *row.told == 0 ? told.size() : std::string_view(row.told).size()), row.told)
        << row.before << " to " << row.after;
}

Case with_metadata(const char* metadata) {
    GraphBuilder builder;
    builder.output(builder.pointwise(PointwiseMode::Neg, {builder.input("x", {.dims = {4}})}), "y",
                   DataType::Float);
    return make_case("A", write_graph(builder.finish()), metadata);
}

TEST(Relaxations, AreWhatMightLetACasePass) {
    for (const Row& row :
         {Row{"{}", R"({"seed": 42, "notes": "new"})", ""}, Row{"{}", R"({"seed": 1})", "seed was 42, is 1"},
          Row{R"({"enforcement_level": "buildable"})", R"({"seed": 1})", ""},
          Row{"{}", R"({"sample": true})", "only a sample"}, Row{R"({"sample": true})", "{}", ""},
          Row{R"({"passes": ["non-finite"]})", "{}", "the non-finite pass is no longer"},
          Row{"{}", R"({"tolerance": {"absolute": 0}})", "tolerance fixed at"},
          Row{R"({"tolerance": {"absolute": 1}})", R"({"tolerance": {"absolute": 2}})", "tolerance widened"},
          Row{R"({"tolerance": {"absolute": 2}})", R"({"tolerance": {"absolute": 1}})", ""},
          Row{R"({"tolerance": {"absolute": 2}})", "{}", "the fixed tolerance is gone"},
          Row{R"({"minimum_vram_mb": 8})", R"({"minimum_vram_mb": 9})", "minimum_vram_mb raised"},
          Row{R"({"minimum_vram_mb": 9})", R"({"minimum_vram_mb": 8})", ""},
          Row{"{}", R"({"gpu_architecture": "gfx942"})", "now run only on gfx942"}}) {
        expect_told(row,
                    join(relaxations_in_metadata(with_metadata(row.before), with_metadata(row.after)), "; "));
    }
}

TEST(JsonDifferences, NameTheFirstPlace) {
    for (const Row& row :
         {Row{R"({"a": 1, "b": 2})", R"({"b":2.0,"a":1})", ""},
          Row{R"({"a": [1, 2]})", R"({"a": [1, 3]})", "x.a was [1,2], is [1,3]"},
          Row{"{}", R"({"a": 1})", "x.a is new"},
          Row{R"({"a": 1, "b": 1})", R"({"a": 2, "b": 2})", "x.a was 1, is 2, and 1 more difference"}}) {
        const json::Document before(row.before, "");
        const json::Document after(row.after, "");
        expect_told(row, describe_difference(before.root(), after.root(), "x").value_or(""));
    }
}

}  // namespace
}  // namespace claimgate
