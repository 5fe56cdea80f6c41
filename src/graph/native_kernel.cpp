#include "graph/native_kernel.hpp"

namespace claimgate::native {

Kernel parse_kernel(const json::Value& source) {
    require_known_keys(source, {"name", "test", "device", "allow", "passes", "remarks", "sizes", "call"});
    Kernel kernel{std::string(source["name"].string()), std::string(source["device"].string())};
    for (const json::Value& word : items_under(source, "allow")) {
        kernel.allowances.insert(word.word(allowance_names));
    }
    if (const json::Value* passes = source.given("passes")) {
        kernel.passes.emplace(passes_in(passes)).insert(Pass::Ordinary);
    }
    for (const json::Value& remark : items_under(source, "remarks")) {
        kernel.remarks.emplace_back(remark.string());
    }
    for (const json::Value& size : items_under(source, "sizes")) {
        kernel.sizes.emplace_back(size["name"].string(), size["value"].integer());
    }
    return kernel;
}

}  // namespace claimgate::native
