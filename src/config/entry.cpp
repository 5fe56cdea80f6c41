#include "config/entry.hpp"

#include <algorithm>
#include <array>

namespace claimgate {
namespace {

bool any_glob(const std::vector<std::string>& patterns, std::string_view text) {
    return std::ranges::any_of(patterns,
                               [&](const std::string& pattern) { return glob_matches(pattern, text); });
}

template <class T>
bool allows(const std::vector<T>& listed, const T& value) {
    return listed.empty() || std::ranges::find(listed, value) != listed.end();
}

template <class Items, class Spell>
std::string listed(std::string_view key, const Items& items, const Spell& word_for) {
    std::string text;
    for (const auto& item : items) {
        text += sformat("{}{}", text.empty() ? sformat("; {} ", key) : ", ", word_for(item));
    }
    return text;
}

// Whether it is known to name an arch, and no feature that follows the colon of this other one.
bool names_another_arch(std::string_view part, std::string_view arch) {
    constexpr std::array families{"gfx*", "sm_*", "gpu_*", "sse41", "asimd", "sve*", "aarch64", "x86_64"};
    constexpr std::array x86_archs{
        "avx2", "avx2_vnni", "avx512_core", "avx512_core_vnni", "avx512_core_bf16", "avx512_core_amx"};
    // oneDNN's newer sets, such as avx512_core_bf16:avx10_2, contain no name but those of their own arch.
    const auto contains_part = [&](std::string_view other) { return other.starts_with(part); };
    return std::ranges::any_of(families, [&](const char* family) { return glob_matches(family, part); }) ||
           std::ranges::any_of(x86_archs, contains_part) ||
           (part.starts_with("avx") && !arch.starts_with("avx"));
}

bool may_be_in_raw_arch(std::string_view part, std::string_view arch) {
    const std::string_view before_colon = part.substr(0, part.find(':'));
    if (before_colon.size() < part.size() ? arch.ends_with(before_colon)
                                          : arch.find(part) != std::string_view::npos) {
        return true;
    }
    const bool is_gpu = before_colon.starts_with("gfx") || before_colon.starts_with("sm_");
    // A family's raw arch goes on with that of the real CPU.
    return !names_another_arch(before_colon, arch) ||
           (is_cpu_family(arch) && !is_gpu && !is_cpu_family(before_colon));
}

}  // namespace

bool ConfigEntry::applies_on(std::string_view raw_arch, Platform platform) const {
    const auto is_in_arch = [&](const std::string& part) {
        return raw_arch.find(part) != std::string_view::npos;
    };
    return (archs.empty() || std::ranges::any_of(archs, is_in_arch)) && allows(platforms, platform);
}

bool ConfigEntry::may_apply_on(const Target& target) const {
    const auto may_match = [&](const std::string& part) { return may_be_in_raw_arch(part, target.arch); };
    return (archs.empty() || std::ranges::any_of(archs, may_match)) && allows(platforms, target.platform);
}

bool ConfigEntry::applies_to(const Tensor& tensor) const {
    return any_glob(tensors, tensor.name) || any_glob(tensors, sformat("uid={}", tensor.uid));
}

bool ConfigEntry::applies_to(const EngineInfo& engine, Platform platform) const {
    return applies_on(engine.raw_arch, platform) && (versions.empty() || any_glob(versions, engine.version));
}

bool ConfigEntry::covers(Outcome outcome, std::optional<Pass> failed_pass, bool crashed_or_hung) const {
    const bool is_fatal = crashed_or_hung || outcome == Outcome::Crashed || outcome == Outcome::TimedOut;
    return is_fault_of_engine(outcome) && (outcomes.empty() ? !is_fatal : allows(outcomes, outcome)) &&
           (passes.empty() || (failed_pass && passes.contains(*failed_pass)));
}

bool ConfigEntry::has_expired() const {
    using namespace std::chrono;
    return until && floor<days>(system_clock::now()) > sys_days(*until);
}

std::string ConfigEntry::describe_scope() const {
    return listed("archs", archs, std::identity()) +
           listed("platforms", platforms, [](Platform platform) { return claimgate::platforms[platform]; }) +
           listed("versions", versions, std::identity());
}

std::string ConfigEntry::describe() const {
    std::string text = sformat("{} for {}{}", entry_kinds[kind], join(filters, ", "), describe_scope());
    text += listed("outcomes", outcomes, [](Outcome outcome) { return info(outcome).id; });
    text += listed("tensors", tensors, std::identity());
    text += listed("passes", pass_names.of_all(passes), std::identity());
    text += listed("allow", allowance_names.of_all(allowances), std::identity());
    if (until) {
        text += "; until " + iso_date(*until);
    }
    if (kind == Kind::Tolerance) {
        text += sformat("; atol {}, rtol {}", tolerance.absolute, tolerance.relative);
    }
    if (kind == Kind::Validator) {
        text += sformat("; validator {}", validator_kinds[validator.kind]);
        text += validator.kind == Validator::Kind::Rms ? sformat(" {}", validator.rms_threshold) : "";
        text += validator.atol ? sformat("; atol {}", *validator.atol) : "";
        text += validator.rtol ? sformat("; rtol {}", *validator.rtol) : "";
    }
    return text;
}

std::string ConfigEntry::where() const {
    return sformat("the {} entry at {}:{}", entry_kinds[kind], place.file, place.line);
}

std::string iso_date(std::chrono::year_month_day date) {
    return sformat("{:04}-{:02}-{:02}", static_cast<int>(date.year()), static_cast<unsigned>(date.month()),
                   static_cast<unsigned>(date.day()));
}

}  // namespace claimgate
