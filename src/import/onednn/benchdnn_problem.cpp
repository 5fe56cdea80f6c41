// Each driver's options and defaults.
#include "import/onednn/benchdnn_problem.hpp"

#include <algorithm>

#include "import/onednn/onednn.hpp"

namespace claimgate::importing {
namespace {

// Of the source, the weights and the destination.
std::array<std::string_view, 3> three_types(std::string_view given) {
    constexpr std::string_view digits = "0123456789";
    std::vector<std::string_view> listed;
    // The older --cfg runs them together, as in "u8s8f32".
    for (std::string_view rest = given; !rest.empty();) {
        const bool is_split = rest.find_first_of(":_") != std::string_view::npos;
        listed.push_back(rest.substr(
            0, is_split ? rest.find(':') : rest.find_first_not_of(digits, rest.find_first_of(digits))));
        rest.remove_prefix(std::min(listed.back().size() + (is_split ? 1 : 0), rest.size()));
    }
    if (listed.size() != 1 && listed.size() != 3) {
        throw Error("--dt must give one type, or three");
    }
    return {listed.front(), listed[listed.size() / 2], listed.back()};
}

// Outside sums of products, oneDNN lays out a tensor of the tag "any" like the source.
std::string_view unless_any(std::string_view tag, std::string_view source) {
    return tag == "any" ? source : tag;
}

}  // namespace

BenchdnnProblem::BenchdnnProblem(std::string_view text) {
    const std::vector<std::string_view> words = words_of(text);
    if (words.size() < 2) {
        throw Error("a word is neither an option nor a problem");
    }
    driver_ = words[0];
    descriptor_ = words[1];
    require_expressible(driver_ != "batch",
                        sformat("the batch file {} is not beside the input", descriptor_));
    require_expressible(driver_ != "line", "a line of a batch file holds neither options nor problems");
    for (const std::string_view word : std::span(words).subspan(2)) {
        options_[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
    }
}

std::string_view BenchdnnProblem::take(std::string_view option, std::string_view fallback) {
    const auto taken = options_.extract(option);
    return taken ? taken.mapped() : fallback;
}

std::vector<std::string_view> BenchdnnProblem::take_each(std::string_view option, std::string_view fallback,
                                                         std::size_t count) {
    std::vector<std::string_view> values = split(take(option, fallback), ':');
    values.resize(count, values.empty() || option == "strides" ? std::string_view() : values.front());
    return values;
}

std::string BenchdnnProblem::take_algorithm(std::string_view prefix, std::string_view fallback) {
    const std::string name = lowercase(take("alg", fallback));
    return name.starts_with(prefix) ? name : std::string(prefix) + name;
}

void BenchdnnProblem::add_tensor(std::string_view name, std::string_view type, std::string_view tag,
                                 std::string_view strides) {
    const std::size_t groups = name == "wei" && sizes_.contains("g") ? 1 : 0;
    const std::size_t rank = name == "dst" ? result_rank_ : rank_ + groups;
    tensors_ += tag == "any" && strides.empty()
                    ? sformat("{}:{}:a:any:any::f0 ", name, type)
                    : sformat("{}:{}::blocked:{}:{}:f0 ", name, type,
                              logged_tag(strides.empty() ? tag : "abx", rank), strides);
}

void BenchdnnProblem::sum_of_products() {
    const bool is_matmul = driver_ == "matmul";
    is_matmul ? read_shapes(2) : read_named_sizes();
    require_expressible(take("runtime_dims_masks").find_first_not_of("0:") == std::string_view::npos,
                        "its shapes are given only at run time");
    const auto [source, weights, destination] = three_types(take("dt", take("cfg", "f32")));
    const std::vector<std::string_view> strides = take_each("strides", "", 3);
    add_tensor("src", source, take("stag", "any"), strides[0]);
    add_tensor("wei", weights, take("wtag", "any"), strides[1]);
    add_tensor("dst", destination, take("dtag", "any"), strides[2]);
    std::string_view bias = take("bia-dt", take("bia_dt", "undef"));
    // benchdnn lets these directions decide the type, whatever the option says.
    if (direction_.ends_with('b') && !is_matmul) {
        bias = weights == "f64" ? "f64" : "f32";
    }
    tensors_ += sformat("bia:{}::blocked:a::f0_mask{}", direction_ == "bwd_d" ? "undef" : bias,
                        take("bia_mask", "2"));
    auxiliary_ = lowercase(take("alg")).find("wino") != std::string::npos ? "alg:convolution_winograd" : "";
}

void BenchdnnProblem::pooling() {
    static const std::map<std::string, std::string> long_names{
        {"pooling_avg_np", "pooling_avg_exclude_padding"}, {"pooling_avg_p", "pooling_avg_include_padding"}};
    read_named_sizes();
    const std::vector<std::string_view> types = take_each("dt", "f32", 2);
    const std::string_view tag = take("tag", "abx");
    add_tensor("src", types[0], tag);
    add_tensor("dst", types[1], tag);
    const std::string name = take_algorithm("pooling_", "max");
    auxiliary_ = "alg:" + (long_names.contains(name) ? long_names.at(name) : name);
}

void BenchdnnProblem::batch_normalization() {
    read_named_sizes();
    const std::string_view type = take("dt", "f32");
    const std::string_view tag = take("tag", "abx");
    add_tensor("data", type, tag);
    add_tensor("diff", type, tag);
    auxiliary_ = sformat("flags:{} eps:{}", take("flags"), take("eps", "0.0625"));
}

void BenchdnnProblem::layer_normalization() {
    read_shapes(1);
    const std::vector<std::string_view> types = take_each("dt", "f32", 2);
    std::vector<std::string_view> tags = split(take("tag", "abx"), ':');
    tags.resize(2, "any");
    add_tensor("src", types[0], tags[0]);
    add_tensor("dst", types[1], unless_any(tags[1], tags[0]));
    tensors_ += sformat("scale:{}::blocked:a::f0 ", take("ss_dt", "f32"));
    if (const std::string_view tag = take("stat_tag", "any"); tag != "any" && tag != "undef") {
        tensors_ += sformat("stats:f32::blocked:{}::f0", logged_tag(tag, rank_ - 1));
    }
    auxiliary_ = sformat("flags:{} eps:0.0625", take("flags"));
}

void BenchdnnProblem::eltwise() {
    read_shapes(1);
    const std::string_view type = take("dt", "f32");
    const std::string_view tag = take("tag", "abx");
    add_tensor("data", type, tag);
    add_tensor("diff", type, tag);
    auxiliary_ = sformat("alg:{} alpha:{} beta:{}", logged_eltwise(take_algorithm("eltwise_", "relu")),
                         take("alpha", "0"), take("beta", "0"));
}

void BenchdnnProblem::binary() {
    read_shapes(2);
    const std::vector<std::string_view> types = take_each("sdt", "f32", 2);
    const std::vector<std::string_view> tags = take_each("stag", "abx", 2);
    const std::vector<std::string_view> strides = take_each("strides", "", 3);
    add_tensor("src", types[0], tags[0], strides[0]);
    add_tensor("src", types[1], unless_any(tags[1], tags[0]), strides[1]);
    add_tensor("dst", take("ddt", "f32"), unless_any(take("dtag", "any"), tags[0]), strides[2]);
    auxiliary_ = "alg:" + take_algorithm("binary_", "add");
}

void BenchdnnProblem::reduction() {
    read_shapes(2);
    const std::string_view tag = take("stag", "abx");
    add_tensor("src", take("sdt", "f32"), tag);
    add_tensor("dst", take("ddt", "f32"), unless_any(take("dtag", "any"), tag));
    auxiliary_ = sformat("alg:{} p:{} eps:{}", take_algorithm("reduction_", "sum"),
                         log_number(take("p", "1")), log_number(take("eps", "0")));
}

void BenchdnnProblem::softmax() {
    read_shapes(1);
    const std::string_view tag = take("stag", "abx");
    add_tensor("src", take("sdt", "f32"), tag);
    add_tensor("dst", take("ddt", "f32"), unless_any(take("dtag", "any"), tag));
    const std::int64_t axis = log_integer(take("axis", "1"));
    require_expressible(std::cmp_less(axis, rank_), "its axis does not fit its shape, so benchdnn skips it");
    auxiliary_ = sformat("alg:{} axis:{}", take_algorithm("", "softmax"), axis);
}

void BenchdnnProblem::reorder() {
    read_shapes(1);
    require_expressible(take("runtime-dim-mask", "0") == "0", "its shapes are given only at run time");
    const std::vector<std::string_view> strides = take_each("strides", "", 2);
    add_tensor("src", take("sdt", "f32"), take("stag", "abx"), strides[0]);
    add_tensor("dst", take("ddt", "f32"), take("dtag", "abx"), strides[1]);
}

std::string BenchdnnProblem::verbose_record() {
    struct Driver {
        std::string_view primitive, usual_direction;
        void (BenchdnnProblem::*restate)();
    };
    static const std::map<std::string_view, Driver> drivers{
        {"conv", {"convolution", "fwd_b", &BenchdnnProblem::sum_of_products}},
        {"deconv", {"deconvolution", "fwd_b", &BenchdnnProblem::sum_of_products}},
        {"ip", {"inner_product", "fwd_b", &BenchdnnProblem::sum_of_products}},
        {"matmul", {"matmul", "fwd_i", &BenchdnnProblem::sum_of_products}},
        {"pool", {"pooling", "fwd_d", &BenchdnnProblem::pooling}},
        {"bnorm", {"batch_normalization", "fwd_d", &BenchdnnProblem::batch_normalization}},
        {"lnorm", {"layer_normalization", "fwd_d", &BenchdnnProblem::layer_normalization}},
        {"eltwise", {"eltwise", "fwd_d", &BenchdnnProblem::eltwise}},
        {"binary", {"binary", "fwd_i", &BenchdnnProblem::binary}},
        {"reduction", {"reduction", "fwd_i", &BenchdnnProblem::reduction}},
        {"softmax", {"softmax", "fwd_d", &BenchdnnProblem::softmax}},
        {"reorder", {"reorder", "fwd_i", &BenchdnnProblem::reorder}}};
    static const std::map<std::string, std::string_view> propagations{
        {"fwd_b", "forward_training"}, {"fwd_d", "forward_training"}, {"fwd_i", "forward_inference"},
        {"bwd_d", "backward_data"},    {"bwd_w", "backward_weights"}, {"bwd_wb", "backward_weights"},
        {"bwd_dw", "backward"}};
    require_expressible(drivers.contains(driver_), "this driver of benchdnn is not read");
    const Driver& driver = drivers.at(driver_);
    direction_ = lowercase(take("dir", driver.usual_direction));
    if (!propagations.contains(direction_)) {
        throw Error(sformat("--dir={} is no direction of the {} driver", direction_, driver_));
    }
    (this->*driver.restate)();
    auxiliary_ += lowercase(take("inplace", "false")) == "true" ? " inplace:true" : "";
    std::string attributes = post_ops();
    attributes += masks("attr-scales");
    attributes += masks("attr-zero-points");
    attributes += sformat(" attr-fpmath:{}", lowercase(take("attr-fpmath", "strict")));
    attributes += sformat(" attr-acc-mode:{}", lowercase(take("attr-acc-mode", "strict")));
    if (!options_.empty()) {
        throw Inexpressible(sformat("its option --{} is not imported", options_.begin()->first));
    }
    return sformat("{},,{},{},{},{},{}", driver.primitive, propagations.at(direction_), tensors_, attributes,
                   auxiliary_, problem_);
}

std::vector<Candidate> benchdnn_graphs(std::string_view problem) {
    return onednn_graphs(BenchdnnProblem(problem).verbose_record());
}

}  // namespace claimgate::importing
