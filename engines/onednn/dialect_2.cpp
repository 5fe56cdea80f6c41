// oneDNN 2 fills in a public struct for each operation, and makes the descriptor from that.
#include <array>
#include <cmath>
#include <limits>

#include "onednn/dialect.hpp"
#include "sdk/plugin.hpp"

namespace claimgate::onednn {
namespace {

// Only the library reads these structs, so room for them is enough. In 2.6 a memory descriptor takes 696
// bytes, and a convolution's, the largest used here, 5,976.
using LayoutRoom = std::array<std::int64_t, 128>;
using OperationRoom = std::array<std::int64_t, 1024>;

constexpr int post_op_base_2 = 16384;
constexpr int zero_points_of_2 = 4096;
constexpr std::int32_t given_at_run_time = std::numeric_limits<std::int32_t>::min();

int code_in_v2(const Eltwise& eltwise) {
    if (eltwise.algorithm == "eltwise_soft_relu" && eltwise.alpha != 1) {
        sdk::decline("softplus with a beta other than 1 needs oneDNN 3");
    }
    const bool is_usual_hardswish = std::abs(6 * eltwise.alpha - 1) < 1e-5F && eltwise.beta == 0.5F;
    if (eltwise.algorithm == "eltwise_hardsigmoid" ||
        (eltwise.algorithm == "eltwise_hardswish" && !is_usual_hardswish)) {
        sdk::decline("hardsigmoid, and hardswish with settings, need oneDNN 3");
    }
    return algorithm_named(eltwise.algorithm).code_in_2;
}

unsigned flags_in_v2(const Normalization& norm) {
    constexpr unsigned use_global_stats = 0x1;
    constexpr unsigned fuse_relu = 0x4;
    constexpr unsigned use_scale = 0x8;
    constexpr unsigned use_shift = 0x10;
    if (norm.adds) {
        sdk::decline("a batchnorm that adds a tensor needs oneDNN 3");
    }
    return (norm.scales ? use_scale : 0) | (norm.ends_in_relu ? fuse_relu : 0) |
           (norm.shifts ? use_shift : 0) | (norm.reads_statistics ? use_global_stats : 0);
}

Owned<Layout> new_layout() {
    return {reinterpret_cast<Layout*>(new LayoutRoom), [](Layout* layout) {
                delete reinterpret_cast<LayoutRoom*>(layout);
                return dnnl_success;
            }};
}

class Dialect2 final : public Dialect {
public:
    explicit Dialect2(const os::SharedLibrary& library) : library_(library) {}

    Owned<Layout> layout(const View& view) const override {
        Owned<Layout> made = new_layout();
        by_strides_(made.get(), static_cast<int>(view.rank()), view.dims.data(), common_type_code(view.type),
                    view.strides.data());
        return made;
    }

    Owned<Layout> tagged_layout(const View& view, int tag) const override {
        Owned<Layout> made = new_layout();
        by_tag_(made.get(), static_cast<int>(view.rank()), view.dims.data(), common_type_code(view.type),
                tag);
        return made;
    }

    void append_eltwise(dnnl_post_ops* chain, const Eltwise& eltwise) const override {
        append_eltwise_(chain, /*scale*/ 1, code_in_v2(eltwise), eltwise.alpha, eltwise.beta);
    }

    void append_sum(dnnl_post_ops* chain, const Sum& sum) const override { append_sum_(chain, sum.scale); }

    void set_quantisation(dnnl_primitive_attr* attributes, const Operand& operand) const override {
        if ((operand.argument & scales_of) != 0) {
            sdk::decline("scales for each argument need oneDNN 3");
        }
        sdk::require(has_only_a_mask(operand), "such zero points need oneDNN 3");
        set_zero_points_(attributes, operand.argument % scales_of, /*count*/ 1, operand.mask,
                         &given_at_run_time);
    }

    Descriptor describe(const Request& request) const override {
        return std::visit([&](const auto& operation) { return make(operation, request); }, request.operation);
    }

    int argument_number(int argument) const override {
        if ((argument & zero_points_of) != 0) {
            return argument - zero_points_of + zero_points_of_2;
        }
        return argument / post_op_base * post_op_base_2 + argument % post_op_base;
    }

private:
    using Room = OperationRoom*;
    using Md = const Layout*;
    using Extents = const dnnl_dim_t*;

    Descriptor make(const auto& operation, const Request& r) const {
        OperationRoom room;
        fill(&room, operation, r);
        return create_(&room, r.attributes, r.engine, r.forward_hint);
    }

    Descriptor make(const Reorder& /*reorder*/, const Request& r) const {
        return reorder_(r[DNNL_ARG_SRC], r.engine, r[DNNL_ARG_DST], r.engine, r.attributes);
    }

    // Several operations have one descriptor for two of their tensors.
    Md shared(const Request& request, int first, int second) const {
        if (equal_(request[first], request[second]) == 0) {
            sdk::decline("oneDNN 2 wants one layout for what this operation reads and writes");
        }
        return request[first];
    }
    Md data(const Request& request) const { return shared(request, DNNL_ARG_SRC, DNNL_ARG_DST); }
    Md gradient(const Request& request) const {
        return shared(request, DNNL_ARG_DIFF_SRC, DNNL_ARG_DIFF_DST);
    }

    void fill(Room room, const Convolution& conv, const Request& r) const {
        const auto with_window = [&](const auto& function, auto... head) {
            function(room, head..., conv.stride.data(), conv.gaps.data(), conv.pre_padding.data(),
                     conv.post_padding.data());
        };
        const Convolutions& init = conv.is_transposed ? deconvolutions_ : convolutions_;
        const int algorithm = conv.is_transposed ? dnnl_deconvolution_direct : dnnl_convolution_direct;
        if (r.is_forward()) {
            with_window(init.forward, r.pass, algorithm, r[DNNL_ARG_SRC], r[DNNL_ARG_WEIGHTS],
                        r[DNNL_ARG_BIAS], r[DNNL_ARG_DST]);
        } else if (r.pass == dnnl_backward_data) {
            with_window(init.data, algorithm, r[DNNL_ARG_DIFF_SRC], r[DNNL_ARG_WEIGHTS],
                        r[DNNL_ARG_DIFF_DST]);
        } else {
            with_window(init.weights, algorithm, r[DNNL_ARG_SRC], r[DNNL_ARG_DIFF_WEIGHTS],
                        r[DNNL_ARG_DIFF_BIAS], r[DNNL_ARG_DIFF_DST]);
        }
    }

    void fill(Room room, const InnerProduct& /*product*/, const Request& r) const {
        if (r.is_forward()) {
            inner_product_(room, r.pass, r[DNNL_ARG_SRC], r[DNNL_ARG_WEIGHTS], r[DNNL_ARG_BIAS],
                           r[DNNL_ARG_DST]);
        } else if (r.pass == dnnl_backward_data) {
            inner_product_data_(room, r[DNNL_ARG_DIFF_SRC], r[DNNL_ARG_WEIGHTS], r[DNNL_ARG_DIFF_DST]);
        } else {
            inner_product_weights_(room, r[DNNL_ARG_SRC], r[DNNL_ARG_DIFF_WEIGHTS], r[DNNL_ARG_DIFF_BIAS],
                                   r[DNNL_ARG_DIFF_DST]);
        }
    }

    void fill(Room room, const Matmul& /*matmul*/, const Request& r) const {
        matmul_(room, r[DNNL_ARG_SRC], r[DNNL_ARG_WEIGHTS], r[DNNL_ARG_BIAS], r[DNNL_ARG_DST]);
    }

    void fill(Room room, const Eltwise& eltwise, const Request& r) const {
        if (r.is_forward()) {
            eltwise_(room, r.pass, code_in_v2(eltwise), data(r), eltwise.alpha, eltwise.beta);
        } else {
            eltwise_backward_(room, code_in_v2(eltwise), gradient(r), r[DNNL_ARG_SRC], eltwise.alpha,
                              eltwise.beta);
        }
    }

    void fill(Room room, const Binary& binary, const Request& r) const {
        binary_(room, code_of(binary), r[DNNL_ARG_SRC_0], r[DNNL_ARG_SRC_1], r[DNNL_ARG_DST]);
    }

    static void fill(Room /*room*/, const Select& /*select*/, const Request& /*r*/) {
        sdk::decline("binary_select needs oneDNN 3.7");
    }

    void fill(Room room, const Normalization& norm, const Request& r) const {
        if (norm.kind == Normalization::Kind::Rms) {
            sdk::decline("RMSNorm needs oneDNN 3.9");
        }
        const bool by_batch = norm.kind == Normalization::Kind::Batch;
        if (by_batch && r.is_forward()) {
            batchnorm_(room, r.pass, data(r), norm.epsilon, flags_in_v2(norm));
        } else if (by_batch) {
            batchnorm_backward_(room, r.pass, gradient(r), r[DNNL_ARG_SRC], norm.epsilon, flags_in_v2(norm));
        } else if (r.is_forward()) {
            layernorm_(room, r.pass, data(r), r[DNNL_ARG_VARIANCE], norm.epsilon, flags_in_v2(norm));
        } else {
            layernorm_backward_(room, r.pass, gradient(r), r[DNNL_ARG_SRC], r[DNNL_ARG_VARIANCE],
                                norm.epsilon, flags_in_v2(norm));
        }
    }

    void fill(Room room, const Reduction& reduction, const Request& r) const {
        reduction_(room, reduction.algorithm, r[DNNL_ARG_SRC], r[DNNL_ARG_DST], reduction.power, /*eps*/ 0);
    }

    void fill(Room room, const Pooling& pool, const Request& r) const {
        const auto with_window = [&](const auto& init, auto... head) {
            init(room, head..., pool.stride.data(), pool.window.data(), no_gaps, pool.pre_padding.data(),
                 pool.post_padding.data());
        };
        if (r.is_forward()) {
            with_window(pooling_, r.pass, pool.algorithm, r[DNNL_ARG_SRC], r[DNNL_ARG_DST]);
        } else {
            with_window(pooling_backward_, pool.algorithm, r[DNNL_ARG_DIFF_SRC], r[DNNL_ARG_DIFF_DST]);
        }
    }

    void fill(Room room, const Softmax& softmax, const Request& r) const {
        (softmax.is_logarithm ? log_softmax_ : softmax_)(room, r.pass, data(r), softmax.axis);
    }

    template <class... Parameters>
    using Init = Procedure<Room, Parameters...>;
    template <class... Head>
    using WindowInit = Init<Head..., Extents, Extents, Extents, Extents>;
    struct Convolutions {
        WindowInit<int, int, Md, Md, Md, Md> forward;
        WindowInit<int, Md, Md, Md> data;
        WindowInit<int, Md, Md, Md, Md> weights;
    };

    os::SharedLibrary library_;
    int (*equal_)(Md, Md) = required<int(Md, Md)>(library_, "dnnl_memory_desc_equal");
    Procedure<Layout*, int, Extents, int, Extents> by_strides_{library_, "dnnl_memory_desc_init_by_strides"};
    Procedure<Layout*, int, Extents, int, int> by_tag_{library_, "dnnl_memory_desc_init_by_tag"};
    Procedure<dnnl_post_ops*, float, int, float, float> append_eltwise_{library_,
                                                                        "dnnl_post_ops_append_eltwise"};
    DescriptorFactory<Room, const dnnl_primitive_attr*, dnnl_engine*, const dnnl_primitive_desc*> create_{
        library_, "dnnl_primitive_desc_create"};
    DescriptorFactory<Md, dnnl_engine*, Md, dnnl_engine*, const dnnl_primitive_attr*> reorder_{
        library_, "dnnl_reorder_primitive_desc_create"};
    Procedure<dnnl_post_ops*, float> append_sum_{library_, "dnnl_post_ops_append_sum"};
    Procedure<dnnl_primitive_attr*, int, dnnl_dim_t, int, const std::int32_t*> set_zero_points_{
        library_, "dnnl_primitive_attr_set_zero_points"};

    Convolutions convolutions_{{library_, "dnnl_dilated_convolution_forward_desc_init"},
                               {library_, "dnnl_dilated_convolution_backward_data_desc_init"},
                               {library_, "dnnl_dilated_convolution_backward_weights_desc_init"}};
    Convolutions deconvolutions_{{library_, "dnnl_dilated_deconvolution_forward_desc_init"},
                                 {library_, "dnnl_dilated_deconvolution_backward_data_desc_init"},
                                 {library_, "dnnl_dilated_deconvolution_backward_weights_desc_init"}};
    Init<int, Md, Md, Md, Md> inner_product_{library_, "dnnl_inner_product_forward_desc_init"};
    Init<Md, Md, Md> inner_product_data_{library_, "dnnl_inner_product_backward_data_desc_init"};
    Init<Md, Md, Md, Md> inner_product_weights_{library_, "dnnl_inner_product_backward_weights_desc_init"};
    Init<int, Md, int> log_softmax_{library_, "dnnl_logsoftmax_forward_desc_init"};
    Init<Md, Md, Md, Md> matmul_{library_, "dnnl_matmul_desc_init"};
    Init<int, int, Md, float, float> eltwise_{library_, "dnnl_eltwise_forward_desc_init"};
    Init<int, Md, Md, float, float> eltwise_backward_{library_, "dnnl_eltwise_backward_desc_init"};
    Init<int, Md, Md, Md> binary_{library_, "dnnl_binary_desc_init"};
    Init<int, Md, float, unsigned> batchnorm_{library_, "dnnl_batch_normalization_forward_desc_init"};
    Init<int, Md, Md, float, unsigned> batchnorm_backward_{library_,
                                                           "dnnl_batch_normalization_backward_desc_init"};
    Init<int, Md, Md, float, unsigned> layernorm_{library_, "dnnl_layer_normalization_forward_desc_init"};
    Init<int, Md, Md, Md, float, unsigned> layernorm_backward_{library_,
                                                               "dnnl_layer_normalization_backward_desc_init"};
    Init<int, Md, Md, float, float> reduction_{library_, "dnnl_reduction_desc_init"};
    WindowInit<int, int, Md, Md, Extents> pooling_{library_, "dnnl_pooling_v2_forward_desc_init"};
    WindowInit<int, Md, Md, Extents> pooling_backward_{library_, "dnnl_pooling_v2_backward_desc_init"};
    Init<int, Md, int> softmax_{library_, "dnnl_softmax_forward_desc_init"};
};

}  // namespace

std::unique_ptr<Dialect> dialect_2(const os::SharedLibrary& library) {
    return std::make_unique<Dialect2>(library);
}

}  // namespace claimgate::onednn
