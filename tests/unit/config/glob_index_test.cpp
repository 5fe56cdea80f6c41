#include "config/glob_index.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/text.hpp"

namespace claimgate {
namespace {

RC_GTEST_PROP(GlobIndex, FindsWhatTryingEachGlobFinds, ()) {
    const auto word_of = [](const std::string& letters) {
        return rc::gen::resize(6, rc::gen::container<std::string>(rc::gen::elementOf(letters)));
    };
    const auto globs = *rc::gen::container<std::vector<std::string>>(word_of("ab*?"));
    const std::string name = *word_of("ab");
    GlobIndex index;
    std::vector<std::size_t> expected;
    for (std::size_t id = 0; id < globs.size(); ++id) {
        index.add(globs[id], id);
        if (glob_matches(globs[id], name)) {
            expected.push_back(id);
        }
    }
    RC_ASSERT(index.ids_matching(name) == expected);
}

}  // namespace
}  // namespace claimgate
