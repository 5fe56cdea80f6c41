#pragma once

#include <map>
#include <string>
#include <vector>

namespace claimgate::importing {

// Restates a benchdnn problem as the verbose line that oneDNN would log for it. What only benchdnn gives, an
// epsilon and "inplace", goes in the auxiliary field. Throws Inexpressible, or another Error if it is
// malformed.
class BenchdnnProblem {
public:
    // "conv mb2ic3oc8ih9kh3 dir=FWD_D", as BenchdnnReader gives it.
    explicit BenchdnnProblem(std::string_view text);
    std::string verbose_record();

private:
    // An option that is never taken is not known.
    std::string_view take(std::string_view option, std::string_view fallback = "");
    // "f32:u8". One value stands for all.
    std::vector<std::string_view> take_each(std::string_view option, std::string_view fallback,
                                            std::size_t count);
    std::string take_algorithm(std::string_view prefix, std::string_view fallback);
    void add_tensor(std::string_view name, std::string_view type, std::string_view tag,
                    std::string_view strides = "");

    // benchdnn_problem.cpp has one of these for each driver.
    void sum_of_products();
    void pooling();
    void batch_normalization();
    void layer_normalization();
    void eltwise();
    void binary();
    void reduction();
    void softmax();
    void reorder();

    // benchdnn_sizes.cpp. Each sets the problem field and the rank.
    void read_named_sizes();
    void read_shapes(std::size_t count);
    std::int64_t size(const std::string& key, std::int64_t fallback) const;
    std::string window_along(char named, char axis) const;

    // These are defined in benchdnn_attributes.cpp.
    std::int64_t mask_for(std::string_view policy, std::string_view argument) const;
    std::string masks(std::string_view option);
    std::string post_ops();

    std::string_view driver_, descriptor_;
    std::map<std::string_view, std::string_view> options_;
    std::string direction_;
    std::map<std::string, std::int64_t> sizes_;
    std::size_t rank_ = 0, result_rank_ = 0;
    std::string tensors_, auxiliary_, problem_;  // Fields of the line.
};

// "axb", "aBx16b" or "nhwc", in the letters of the log.
std::string logged_tag(std::string_view tag, std::size_t rank);
// "relu_dst" is "eltwise_relu_use_dst_for_bwd".
std::string logged_eltwise(std::string_view name);

}  // namespace claimgate::importing
