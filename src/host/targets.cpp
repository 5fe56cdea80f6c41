#include "host/targets.hpp"

#include <map>

#include "base/files.hpp"
#include "base/json_writer.hpp"

namespace claimgate {
namespace embedded {
extern const std::string_view shipped_targets;
}  // namespace embedded

std::string description_of(const std::string& target) {
    const json::Document shipped(std::string(embedded::shipped_targets), "the shipped targets");
    std::vector<std::string_view> archs;
    for (const json::Value& each : shipped.root().items()) {
        if (archs.emplace_back(each["arch"].string()) == target) {
            return json::Writer().value(each).text();
        }
    }
    if (const fs::path file = target; !fs::exists(file) && !file.has_extension() && !file.has_parent_path()) {
        throw Error(unknown_word("target", target, archs));
    }
    const json::Document saved = json::Document::load(target);
    const json::Value& root = saved.root();
    if (root["version"].integer() != 1) {
        root["version"].fail("this version is not known; 1 is");
    }
    if (const std::string_view arch = root["arch"].string();
        !arch.starts_with("sm_") && !arch.starts_with("gfx")) {
        root["arch"].fail("expected an arch such as sm_90 or gfx942");
    }
    for (const char* key : {"multiprocessors", "warp_size", "shared_memory", "memory_mib"}) {
        if (root[key].integer() <= 0) {
            root[key].fail("expected a number above 0");
        }
    }
    return json::Writer().value(root).text();
}

std::string arch_of_target(const std::string& target) {
    return json::Document(description_of(target), target).root().text("arch");
}

std::string saved_description(const std::vector<EngineInfo>& engines) {
    std::map<std::string, std::string> members;
    for (const EngineInfo& engine : engines) {
        const json::Document own(engine.description.empty() ? "{}" : engine.description,
                                 engine.name + "'s description");
        for (const auto& [key, value] : own.root().members()) {
            members.emplace(key, json::Writer().value(value).text());
        }
    }
    if (members.empty()) {
        throw Error(
            "no engine describes its device. On a machine with a GPU, name one that does: --plugin cudnn, or "
            "--plugin pinned");
    }
    json::Writer out(json::Layout::Indented);
    out.begin_object();
    for (const auto& [key, text] : members) {
        out.key(key).literal(text);
    }
    return out.end_object().line();
}

}  // namespace claimgate
