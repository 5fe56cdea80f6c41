// The descriptor of a benchdnn problem: "mb2ic3oc8ih9kh3", or "2x3:3x4".
#include <algorithm>

#include "base/checked.hpp"
#include "import/onednn/benchdnn_problem.hpp"
#include "import/onednn/onednn.hpp"

namespace claimgate::importing {

std::int64_t BenchdnnProblem::size(const std::string& key, std::int64_t fallback) const {
    return sizes_.contains(key) ? sizes_.at(key) : fallback;
}

// The sizes that were given for `axis`, under the letter `named`. Either of the output and the padding
// gives the other.
std::string BenchdnnProblem::window_along(char named, char axis) const {
    const auto of = [&](char what, std::int64_t fallback) { return size({what, axis}, fallback); };
    const std::int64_t in = of('i', 0);
    const std::int64_t stride = of('s', 1);
    if (driver_ == "ip" || driver_ == "bnorm") {
        return sformat("_i{}{}", named, in);
    }
    if (of('k', 0) < 1 || stride < 1) {
        throw Error(sformat("\"{}\" needs a positive k{} and s{}", descriptor_, axis, axis));
    }
    const std::int64_t span = checked_multiply(of('k', 0) - 1, of('d', 0) + 1) + 1;
    const bool is_transposed = driver_ == "deconv";
    const std::int64_t usual_padding = 2 * of('p', 0);
    const std::int64_t out =
        of('o', is_transposed ? checked_add(checked_multiply(in - 1, stride), span - usual_padding)
                              : (in - span + usual_padding) / stride + 1);
    const std::int64_t both = checked_add(checked_multiply((is_transposed ? in : out) - 1, stride),
                                          span - (is_transposed ? out : in));
    std::string text = "_";
    for (const auto& [what, value] : {std::pair{'i', in},
                                      {'o', out},
                                      {'k', of('k', 0)},
                                      {'s', stride},
                                      {'d', of('d', 0)},
                                      {'p', of('p', of('o', 0) > 0 ? both / 2 : 0)}}) {
        text += sformat("{}{}{}", what, named, value);
    }
    return text;
}

void BenchdnnProblem::read_named_sizes() {
    constexpr std::string_view digits = "0123456789";
    for (std::string_view rest : split(descriptor_, '_')) {
        while (!rest.empty()) {
            const std::size_t start = std::min(rest.find_first_of(digits), rest.size());
            const std::string_view key = rest.substr(0, start);
            const bool is_epsilon = key == "eps" && driver_ == "bnorm";
            const std::size_t end =
                std::min(rest.find_first_not_of(is_epsilon ? "0123456789.e-" : digits, start), rest.size());
            const std::string_view number = rest.substr(start, end - start);
            const bool is_spatial =
                key.size() == 2 && key.find_first_of("iokspd") == 0 && key.find_first_of("dhw", 1) == 1;
            if (is_epsilon) {
                options_[key] = number;
            } else if (is_spatial || key == "g" || key == "mb" || key == "ic" || key == "oc") {
                sizes_[std::string(key)] = log_integer(number);
            } else {
                throw Error(sformat("\"{}\" has no size called \"{}\"", descriptor_, key));
            }
            rest.remove_prefix(end);
        }
    }
    const std::int64_t batch = log_integer(take("mb", "0"));
    problem_ = sformat("mb{}_g{}ic{}oc{}", batch > 0 ? batch : size("mb", 2), size("g", 1), size("ic", 0),
                       size("oc", 0));
    rank_ = 2;
    // A depth alone makes a cube, and a height alone a square.
    char source = 0;
    for (const char axis : {'d', 'h', 'w'}) {
        source = size({'i', axis}, 0) > 0 ? axis : source;
        if (source != 0) {
            ++rank_;
            problem_ += window_along(axis, source);
        }
    }
    result_rank_ = driver_ == "ip" ? 2 : rank_;
}

void BenchdnnProblem::read_shapes(std::size_t count) {
    const std::vector<std::string_view> shapes = split(descriptor_, ':');
    if (shapes.size() < count) {
        throw Error(sformat("\"{}\" should give {}", descriptor_, counted(count, "shape")));
    }
    const std::int64_t batch =
        driver_ == "eltwise" || driver_ == "softmax" ? log_integer(take("mb", "0")) : 0;
    result_rank_ = rank_ = log_dims(shapes.front()).size();
    for (const std::string_view shape : shapes) {
        Dims dims = log_dims(shape);
        dims.resize(std::max(dims.size(), rank_), 1);
        dims.front() = batch > 0 ? batch : dims.front();
        problem_ += problem_.empty() ? "" : ":";
        for (std::size_t axis = 0; axis < dims.size(); ++axis) {
            problem_ += sformat("{}{}", axis > 0 ? "x" : "", dims[axis]);
        }
    }
}

}  // namespace claimgate::importing
