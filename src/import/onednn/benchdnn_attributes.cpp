// benchdnn's words for layouts, scales, zero points and post-ops, as the log has them.
#include <algorithm>
#include <bit>
#include <cctype>

#include "import/onednn/benchdnn_problem.hpp"
#include "import/onednn/onednn.hpp"

namespace claimgate::importing {

std::string logged_tag(std::string_view tag, std::size_t rank) {
    constexpr std::string_view axis_letters = "abcdefghijkl";
    constexpr const char* misfit = "a layout does not fit its shape, so benchdnn skips it";
    require_expressible(rank <= axis_letters.size(), "it has more axes than oneDNN takes");
    const std::string_view axes = axis_letters.substr(0, rank);
    const std::string small = lowercase(tag);
    // A tag either counts the axes or names them, and names come in this order.
    std::string known(axes);
    if (small.find_first_of("no") != std::string::npos) {
        known = "gtnoicdhw";
        std::erase_if(known, [&](char name) { return small.find(name) == std::string::npos; });
    }
    std::string rest(axes);
    std::string logged;
    for (std::size_t at = 0; at < tag.size(); ++at) {
        if (small[at] == 'x' || std::isdigit(static_cast<unsigned char>(tag[at])) != 0) {
            logged += small[at];
            continue;
        }
        const std::size_t axis = known.find(small[at]);
        require_expressible(axis < rank, misfit);
        logged += tag[at] == small[at] ? axes[axis] : static_cast<char>(std::toupper(axes[axis]));
        std::erase(rest, axes[axis]);
    }
    if (const std::size_t at = logged.find('x'); at != std::string::npos) {
        return logged.replace(at, 1, rest);
    }
    require_expressible(rest.empty(), misfit);
    return logged;
}

std::string logged_eltwise(std::string_view name) {
    name.remove_prefix(name.starts_with("eltwise_") ? name.find('_') + 1 : 0);
    return name.ends_with("_dst") ? sformat("eltwise_{}_use_dst_for_bwd", name.substr(0, name.rfind('_')))
                                  : sformat("eltwise_{}", name);
}

// A post-op's operand has no `argument`.
std::int64_t BenchdnnProblem::mask_for(std::string_view policy, std::string_view argument) const {
    static const std::map<std::string_view, std::int64_t> fixed{
        {"common", 0},     {"host_scalar", 0}, {"per_dim_0", 1}, {"per_dim_1", 2}, {"per_oc", 2},
        {"per_dim_01", 3}, {"per_ocic", 3},    {"per_dim_2", 4}, {"per_dim_3", 8}};
    const std::int64_t last_axis = std::int64_t{1} << (rank_ - 1);
    const bool is_of_a_matrix = driver_ == "matmul" && !argument.empty();
    if ((is_of_a_matrix && policy == "per_dim_1") ||
        (policy == "per_oc" && (is_of_a_matrix || driver_ == "lnorm"))) {
        return last_axis;
    }
    if (is_of_a_matrix && policy == "per_ocic") {
        return last_axis | last_axis / 2;
    }
    if (policy == "per_oc" && argument == "wei") {
        return size("g", 1) > 1 ? 0b11 : 0b1;
    }
    if (policy == "per_tensor") {
        return last_axis * 2 - 1;
    }
    require_expressible(fixed.contains(policy) || parse_integer(policy),
                        sformat("its policy {} is not imported", policy));
    return fixed.contains(policy) ? fixed.at(policy) : log_integer(policy);
}

// "src:common:0.5+wei:per_ocic:f16:32x1". The values are the run's, and are drawn as any input is.
std::string BenchdnnProblem::masks(std::string_view option) {
    std::vector<std::string> entries;
    const std::string list = lowercase(take(option));
    for (const std::string_view entry : split(list, '+')) {
        std::vector<std::string_view> parts = split(entry, ':');
        if (entry.empty()) {
            continue;
        }
        if (parts.size() < 2) {
            throw Error(sformat("\"{}\" lacks its policy", entry));
        }
        if (parts.size() > 2 && parse_number(parts[2].substr(0, parts[2].find('*')))) {
            parts.erase(parts.begin() + 2);
        }
        const std::string_view usual_type = option == "attr-scales" ? "f32" : "s32";
        entries.push_back(sformat("{}:{}:{}{}{}{}", parts[0], mask_for(parts[1], parts[0]),
                                  parts.size() > 2 ? parts[2] : usual_type, parts.size() > 3 ? ":" : "",
                                  parts.size() > 3 ? parts[3] : "",
                                  parts[1] == "host_scalar" ? ":host_scalar" : ""));
    }
    return entries.empty() ? "" : sformat(" {}:{}", option, join(entries, "+"));
}

std::string BenchdnnProblem::post_ops() {
    constexpr std::array binaries{"add", "div", "eq",  "ge", "gt",     "le", "lt",
                                  "max", "min", "mul", "ne", "select", "sub"};
    std::string text = "attr-post-ops:";
    for (const std::string_view entry : split(take("attr-post-ops"), '+')) {
        const std::vector<std::string_view> parts = split(entry, ':');
        std::string name = lowercase(entry.substr(0, entry.find(':')));
        name.erase(0, name.starts_with("binary_") ? name.find('_') + 1 : 0);
        const std::string_view settings = entry.substr(std::min(entry.find(':'), entry.size()));
        if (name.empty() || name == "sum" || name == "prelu" || name.starts_with("dw")) {
            text += sformat("{}{}+", name, settings);
        } else if (std::ranges::find(binaries, name) == binaries.end()) {
            text += sformat("{}{}+", logged_eltwise(name), settings);
        } else {
            const std::int64_t mask = mask_for(parts.size() > 2 ? lowercase(parts[2]) : "common", "");
            text += sformat("binary_{}:{}:{}", name, parts.size() > 1 ? parts[1] : "f32", mask);
            if (parts.size() > 3 && parts[3] != "any") {
                text += ":" + logged_tag(parts[3], result_rank_);
            } else if (std::popcount(static_cast<std::uint64_t>(mask)) > 1) {
                text += ":any";
            }
            text += "+";
        }
    }
    return text;
}

}  // namespace claimgate::importing
