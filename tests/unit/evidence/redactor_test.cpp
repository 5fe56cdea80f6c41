#include "evidence/redactor.hpp"

#include <gtest/gtest.h>

namespace claimgate::evidence {
namespace {

Redactor for_a_tester() {
    Redactor redactor;
    redactor.hide_path("/home/tester", "$HOME");
    redactor.hide_path("/home/tester/tree", "$TREE");
    redactor.hide_name("tester", "$USER");
    redactor.hide_name("box", "$HOST");
    return redactor;
}

TEST(Redactor, FindsEachSpelling) {
    for (const auto& [text, redacted] : std::initializer_list<std::pair<const char*, const char*>>{
             {"in /home/tester/a.so", "in $HOME/a.so"},
             {"/home/tester/tree/quick", "$TREE/quick"},
             {R"(\HOME\Tester\a)", R"($HOME\a)"},
             {R"(\/home\/tester)", "$HOME"},
             {"%2Fhome%2Ftester", "$HOME"},
             {"mytesters", "my$USERs"},
             {"on box, in a sandbox", "on $HOST, in a sandbox"},
             {"GPU-12345678-9abc-def0-1234-56789abcdef0", "GPU-$UUID"},
             {"nothing private", "nothing private"}}) {
        EXPECT_EQ(for_a_tester()(text), redacted);
        EXPECT_EQ(for_a_tester().would_change(text), std::string_view(text) != redacted) << text;
    }
}

TEST(Redactor, KeepsANameThatIsRevealed) {
    Redactor redactor = for_a_tester();
    redactor.reveal_name("box");
    EXPECT_EQ(redactor("tester@box"), "$USER@box");
}

}  // namespace
}  // namespace claimgate::evidence
