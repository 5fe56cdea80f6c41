#include "config/sizes.hpp"

#include <gtest/gtest.h>

namespace claimgate {
namespace {

std::int64_t value_of(const std::string& formula) {
    const Sizes sizes{{{"n", {{"7"}}}, {"x", {{formula}}}}};
    return sizes.combinations().begin()->at("x");
}

TEST(Sizes, FormulasFollowTheUsualOrder) {
    EXPECT_EQ(value_of("1 + 2 * n"), 15);
    EXPECT_EQ(value_of("(1+2)*n"), 21);
    EXPECT_EQ(value_of("n - 2 - 1"), 4);
    EXPECT_EQ(value_of("n / 2 * 2"), 6);
}

TEST(Sizes, WhatIsNoExtentIsRefused) {
    for (const char* formula :
         {"", "n n", "(n", "-1", "1.5", "2n", "n / 0", "m", "x", "9223372036854775807 + 1"}) {
        EXPECT_THROW(value_of(formula), Error) << formula;
    }
}

TEST(Sizes, EqualCombinationsAreOne) {
    const Sizes sizes{{{"a", {{"1", "2"}}}, {"b", {{"a", "2"}}}}};
    EXPECT_EQ(sizes.combinations().size(), 3U);
}

}  // namespace
}  // namespace claimgate
