// oneDNN 3 makes a descriptor in one call, and keeps its memory descriptors opaque.
#include <map>

#include "onednn/dialect.hpp"
#include "sdk/plugin.hpp"

namespace claimgate::onednn {
namespace {

constexpr int binary_select = 0x1fffc;
constexpr int softmax_accurate = 0x30000;
constexpr int softmax_log = 0x30001;

int code_in_v3(const Eltwise& eltwise) {
    return algorithm_named(eltwise.algorithm).code_in_3;
}

unsigned flags_in_v3(const Normalization& norm) {
    constexpr unsigned use_global_stats = 0x1;
    constexpr unsigned use_scale = 0x2;
    constexpr unsigned use_shift = 0x4;
    constexpr unsigned fuse_relu = 0x8;
    constexpr unsigned fuse_add_relu = 0x10;
    constexpr unsigned rms_norm = 0x20;
    return (norm.scales ? use_scale : 0) | (norm.adds ? fuse_add_relu : 0) |
           (norm.ends_in_relu && !norm.adds ? fuse_relu : 0) | (norm.shifts ? use_shift : 0) |
           (norm.reads_statistics ? use_global_stats : 0) |
           (norm.kind == Normalization::Kind::Rms ? rms_norm : 0);
}

class Dialect3 final : public Dialect {
public:
    Dialect3(const os::SharedLibrary& library, int minor_version)
        : library_(library), minor_version_(minor_version) {}

    Owned<Layout> layout(const View& view) const override {
        if (view.is_host_scalar) {
            const char* name = or_decline(library_, "dnnl_memory_desc_create_host_scalar");
            return Factory<Layout, int>(library_, name, "dnnl_memory_desc_destroy")(type_code(view));
        }
        return with_strides_(static_cast<int>(view.rank()), view.dims.data(), type_code(view),
                             view.strides.data());
    }

    Owned<Layout> tagged_layout(const View& view, int tag) const override {
        return with_tag_(static_cast<int>(view.rank()), view.dims.data(), type_code(view), tag);
    }

    void append_eltwise(dnnl_post_ops* chain, const Eltwise& eltwise) const override {
        append_eltwise_(chain, code_in_v3(eltwise), eltwise.alpha, eltwise.beta);
    }

    void append_sum(dnnl_post_ops* chain, const Sum& sum) const override {
        append_sum_(chain, sum.scale, /*zero_point*/ 0, dnnl_data_type_undef);
    }

    void set_quantisation(dnnl_primitive_attr* attributes, const Operand& operand) const override {
        const bool is_scale = (operand.argument & scales_of) != 0;
        const int argument = operand.argument % scales_of;
        if (has_only_a_mask(operand)) {
            (is_scale ? set_scales_ : set_zero_points_)(attributes, argument, operand.mask);
        } else if (operand.view.is_host_scalar) {
            const char* name =
                is_scale ? "dnnl_primitive_attr_set_scales_v2" : "dnnl_primitive_attr_set_zero_points_v2";
            const SetQuantisation<int> set(library_, or_decline(library_, name));
            set(attributes, argument, operand.mask, 0, nullptr, type_code(operand.view), /*is_on_host*/ 1);
        } else {
            const char* name =
                is_scale ? "dnnl_primitive_attr_set_scales" : "dnnl_primitive_attr_set_zero_points";
            const SetQuantisation<> set(library_, or_decline(library_, name));
            set(attributes, argument, operand.mask, static_cast<int>(operand.groups.size()),
                operand.groups.data(), type_code(operand.view));
        }
    }

    Descriptor describe(const Request& request) const override {
        return std::visit([&](const auto& operation) { return make(operation, request); }, request.operation);
    }

    int argument_number(int argument) const override { return argument; }

private:
    using Md = const Layout*;
    using Extents = const dnnl_dim_t*;
    using Hint = const dnnl_primitive_desc*;
    template <class... Parameters>
    using Create = DescriptorFactory<dnnl_engine*, Parameters..., const dnnl_primitive_attr*>;

    template <class... More>
    using SetQuantisation = Procedure<dnnl_primitive_attr*, int, int, int, Extents, int, More...>;

    struct Convolutions {
        Create<int, int, Md, Md, Md, Md, Extents, Extents, Extents, Extents> forward;
        Create<int, Md, Md, Md, Extents, Extents, Extents, Extents, Hint> data;
        Create<int, Md, Md, Md, Md, Extents, Extents, Extents, Extents, Hint> weights;
    };

    void decline_before(int minor_version, std::string_view feature) const {
        if (minor_version_ < minor_version) {
            sdk::decline(sformat("{} needs oneDNN 3.{}", feature, minor_version));
        }
    }

    int type_code(const View& view) const {
        struct Later {
            int code, since_minor_version;
        };
        static const std::map<DataType, Later> later{{DataType::Fp8E5M2, {9, 4}},
                                                     {DataType::Fp8E4M3, {10, 4}},
                                                     {DataType::Int4, {11, 5}},
                                                     {DataType::Fp8E8M0, {13, 7}},
                                                     {DataType::Fp4E2M1, {14, 7}}};
        constexpr int u4 = 12;
        const auto found = later.find(view.type);
        if (found == later.end() || (bit_width(view.type) == 4 && !view.has_nibbles)) {
            return common_type_code(view.type);
        }
        decline_before(found->second.since_minor_version, data_types[view.type]);
        return view.is_u4 ? u4 : found->second.code;
    }

    Descriptor make(const Convolution& conv, const Request& r) const {
        const Extents stride = conv.stride.data();
        const Extents gaps = conv.gaps.data();
        const Extents pre = conv.pre_padding.data();
        const Extents post = conv.post_padding.data();
        const Convolutions& create = conv.is_transposed ? deconvolutions_ : convolutions_;
        const int algorithm = conv.is_transposed ? dnnl_deconvolution_direct : dnnl_convolution_direct;
        if (r.is_forward()) {
            return create.forward(r.engine, r.pass, algorithm, r[DNNL_ARG_SRC], r[DNNL_ARG_WEIGHTS],
                                  r[DNNL_ARG_BIAS], r[DNNL_ARG_DST], stride, gaps, pre, post, r.attributes);
        }
        if (r.pass == dnnl_backward_data) {
            return create.data(r.engine, algorithm, r[DNNL_ARG_DIFF_SRC], r[DNNL_ARG_WEIGHTS],
                               r[DNNL_ARG_DIFF_DST], stride, gaps, pre, post, r.forward_hint, r.attributes);
        }
        return create.weights(r.engine, algorithm, r[DNNL_ARG_SRC], r[DNNL_ARG_DIFF_WEIGHTS],
                              r[DNNL_ARG_DIFF_BIAS], r[DNNL_ARG_DIFF_DST], stride, gaps, pre, post,
                              r.forward_hint, r.attributes);
    }

    Descriptor make(const InnerProduct& /*product*/, const Request& r) const {
        if (r.is_forward()) {
            return inner_product_(r.engine, r.pass, r[DNNL_ARG_SRC], r[DNNL_ARG_WEIGHTS], r[DNNL_ARG_BIAS],
                                  r[DNNL_ARG_DST], r.attributes);
        }
        if (r.pass == dnnl_backward_data) {
            return inner_product_data_(r.engine, r[DNNL_ARG_DIFF_SRC], r[DNNL_ARG_WEIGHTS],
                                       r[DNNL_ARG_DIFF_DST], r.forward_hint, r.attributes);
        }
        return inner_product_weights_(r.engine, r[DNNL_ARG_SRC], r[DNNL_ARG_DIFF_WEIGHTS],
                                      r[DNNL_ARG_DIFF_BIAS], r[DNNL_ARG_DIFF_DST], r.forward_hint,
                                      r.attributes);
    }

    Descriptor make(const Matmul& /*matmul*/, const Request& r) const {
        return matmul_(r.engine, r[DNNL_ARG_SRC], r[DNNL_ARG_WEIGHTS], r[DNNL_ARG_BIAS], r[DNNL_ARG_DST],
                       r.attributes);
    }

    Descriptor make(const Eltwise& eltwise, const Request& r) const {
        if (r.is_forward()) {
            return eltwise_(r.engine, r.pass, code_in_v3(eltwise), r[DNNL_ARG_SRC], r[DNNL_ARG_DST],
                            eltwise.alpha, eltwise.beta, r.attributes);
        }
        return eltwise_backward_(r.engine, code_in_v3(eltwise), r[DNNL_ARG_DIFF_SRC], r[DNNL_ARG_DIFF_DST],
                                 r[DNNL_ARG_SRC], eltwise.alpha, eltwise.beta, r.forward_hint, r.attributes);
    }

    Descriptor make(const Binary& binary, const Request& r) const {
        return binary_(r.engine, code_of(binary), r[DNNL_ARG_SRC_0], r[DNNL_ARG_SRC_1], r[DNNL_ARG_DST],
                       r.attributes);
    }

    Descriptor make(const Select& /*select*/, const Request& r) const {
        decline_before(7, "binary_select");
        const Create<int, Md, Md, Md, Md> ternary{library_, "dnnl_binary_primitive_desc_create_v2"};
        return ternary(r.engine, binary_select, r[DNNL_ARG_SRC_0], r[DNNL_ARG_SRC_1], r[DNNL_ARG_SRC_2],
                       r[DNNL_ARG_DST], r.attributes);
    }

    Descriptor make(const Normalization& norm, const Request& r) const {
        if (norm.kind == Normalization::Kind::Rms) {
            decline_before(9, "RMSNorm");
        }
        const bool by_batch = norm.kind == Normalization::Kind::Batch;
        if (by_batch && r.is_forward()) {
            return batchnorm_(r.engine, r.pass, r[DNNL_ARG_SRC], r[DNNL_ARG_DST], norm.epsilon,
                              flags_in_v3(norm), r.attributes);
        }
        if (by_batch) {
            return batchnorm_backward_(r.engine, r.pass, r[DNNL_ARG_DIFF_SRC], r[DNNL_ARG_DIFF_DST],
                                       r[DNNL_ARG_SRC], norm.epsilon, flags_in_v3(norm), r.forward_hint,
                                       r.attributes);
        }
        if (r.is_forward()) {
            return layernorm_(r.engine, r.pass, r[DNNL_ARG_SRC], r[DNNL_ARG_DST], r[DNNL_ARG_VARIANCE],
                              norm.epsilon, flags_in_v3(norm), r.attributes);
        }
        return layernorm_backward_(r.engine, r.pass, r[DNNL_ARG_DIFF_SRC], r[DNNL_ARG_DIFF_DST],
                                   r[DNNL_ARG_SRC], r[DNNL_ARG_VARIANCE], norm.epsilon, flags_in_v3(norm),
                                   r.forward_hint, r.attributes);
    }

    Descriptor make(const Reduction& reduction, const Request& r) const {
        return reduction_(r.engine, reduction.algorithm, r[DNNL_ARG_SRC], r[DNNL_ARG_DST], reduction.power,
                          /*eps*/ 0, r.attributes);
    }

    Descriptor make(const Pooling& pool, const Request& r) const {
        const Extents stride = pool.stride.data();
        const Extents window = pool.window.data();
        const Extents pre = pool.pre_padding.data();
        const Extents post = pool.post_padding.data();
        if (r.is_forward()) {
            return pooling_(r.engine, r.pass, pool.algorithm, r[DNNL_ARG_SRC], r[DNNL_ARG_DST], stride,
                            window, no_gaps, pre, post, r.attributes);
        }
        return pooling_backward_(r.engine, pool.algorithm, r[DNNL_ARG_DIFF_SRC], r[DNNL_ARG_DIFF_DST], stride,
                                 window, no_gaps, pre, post, r.forward_hint, r.attributes);
    }

    Descriptor make(const Softmax& softmax, const Request& r) const {
        return softmax_(r.engine, r.pass, softmax.is_logarithm ? softmax_log : softmax_accurate,
                        r[DNNL_ARG_SRC], r[DNNL_ARG_DST], softmax.axis, r.attributes);
    }

    Descriptor make(const Reorder& /*reorder*/, const Request& r) const {
        return reorder_(r[DNNL_ARG_SRC], r.engine, r[DNNL_ARG_DST], r.engine, r.attributes);
    }

    os::SharedLibrary library_;
    int minor_version_;
    Factory<Layout, int, Extents, int, Extents> with_strides_{
        library_, "dnnl_memory_desc_create_with_strides", "dnnl_memory_desc_destroy"};
    Factory<Layout, int, Extents, int, int> with_tag_{library_, "dnnl_memory_desc_create_with_tag",
                                                      "dnnl_memory_desc_destroy"};
    Procedure<dnnl_post_ops*, int, float, float> append_eltwise_{library_, "dnnl_post_ops_append_eltwise"};
    Procedure<dnnl_post_ops*, float, std::int32_t, int> append_sum_{library_, "dnnl_post_ops_append_sum"};
    Procedure<dnnl_primitive_attr*, int, int> set_scales_{library_, "dnnl_primitive_attr_set_scales_mask"};
    Procedure<dnnl_primitive_attr*, int, int> set_zero_points_{library_,
                                                               "dnnl_primitive_attr_set_zero_points_mask"};

    Convolutions convolutions_{{library_, "dnnl_convolution_forward_primitive_desc_create"},
                               {library_, "dnnl_convolution_backward_data_primitive_desc_create"},
                               {library_, "dnnl_convolution_backward_weights_primitive_desc_create"}};
    Convolutions deconvolutions_{{library_, "dnnl_deconvolution_forward_primitive_desc_create"},
                                 {library_, "dnnl_deconvolution_backward_data_primitive_desc_create"},
                                 {library_, "dnnl_deconvolution_backward_weights_primitive_desc_create"}};
    Create<int, Md, Md, Md, Md> inner_product_{library_, "dnnl_inner_product_forward_primitive_desc_create"};
    Create<Md, Md, Md, Hint> inner_product_data_{library_,
                                                 "dnnl_inner_product_backward_data_primitive_desc_create"};
    Create<Md, Md, Md, Md, Hint> inner_product_weights_{
        library_, "dnnl_inner_product_backward_weights_primitive_desc_create"};
    Create<Md, Md, Md, Md> matmul_{library_, "dnnl_matmul_primitive_desc_create"};
    Create<int, int, Md, Md, float, float> eltwise_{library_, "dnnl_eltwise_forward_primitive_desc_create"};
    Create<int, Md, Md, Md, float, float, Hint> eltwise_backward_{
        library_, "dnnl_eltwise_backward_primitive_desc_create"};
    Create<int, Md, Md, Md> binary_{library_, "dnnl_binary_primitive_desc_create"};
    Create<int, Md, Md, float, unsigned> batchnorm_{library_,
                                                    "dnnl_batch_normalization_forward_primitive_desc_create"};
    Create<int, Md, Md, Md, float, unsigned, Hint> batchnorm_backward_{
        library_, "dnnl_batch_normalization_backward_primitive_desc_create"};
    Create<int, Md, Md, Md, float, unsigned> layernorm_{
        library_, "dnnl_layer_normalization_forward_primitive_desc_create"};
    Create<int, Md, Md, Md, Md, float, unsigned, Hint> layernorm_backward_{
        library_, "dnnl_layer_normalization_backward_primitive_desc_create"};
    Create<int, Md, Md, float, float> reduction_{library_, "dnnl_reduction_primitive_desc_create"};
    Create<int, int, Md, Md, Extents, Extents, Extents, Extents, Extents> pooling_{
        library_, "dnnl_pooling_forward_primitive_desc_create"};
    Create<int, Md, Md, Extents, Extents, Extents, Extents, Extents, Hint> pooling_backward_{
        library_, "dnnl_pooling_backward_primitive_desc_create"};
    Create<int, int, Md, Md, int> softmax_{library_, "dnnl_softmax_forward_primitive_desc_create"};
    DescriptorFactory<Md, dnnl_engine*, Md, dnnl_engine*, const dnnl_primitive_attr*> reorder_{
        library_, "dnnl_reorder_primitive_desc_create"};
};

}  // namespace

std::unique_ptr<Dialect> dialect_3(const os::SharedLibrary& library, int minor_version) {
    return std::make_unique<Dialect3>(library, minor_version);
}

}  // namespace claimgate::onednn
