// The operations that fold many inputs into each output: convolution, matmul, reduction and pooling.
#include <algorithm>

#include "base/checked.hpp"
#include "onednn/lowering.hpp"

namespace claimgate::onednn {
namespace {

// oneDNN reads one entry of each setting for each spatial axis, however many there are.
void require_image(const View& x, std::initializer_list<const Dims*> settings, std::string_view primitive) {
    require(x.rank() >= 3, "the image has no spatial axis");
    require(
        std::ranges::all_of(settings, [&](const Dims* setting) { return setting->size() == x.rank() - 2; }),
        "each window setting needs one entry for each spatial axis");
    decline_rank_above(5, x, primitive);
}

// oneDNN gives groups an axis of their own.
View grouped(const View& filter, const View& x) {
    require(filter.rank() == x.rank(), "the image and the filter differ in rank");
    const std::int64_t groups = x.dims[1] / filter.dims[1];
    return groups > 1 && filter.dims[0] % groups == 0 ? filter.split(0, groups) : filter;
}

Reduction reduction_of(op::Reduction::Mode mode) {
    using enum op::Reduction::Mode;
    switch (mode) {
    case Add:
        return {dnnl_reduction_sum};
    case Mul:
        return {dnnl_reduction_mul};
    case Min:
        return {dnnl_reduction_min};
    case Max:
    case Amax:
        return {dnnl_reduction_max};
    case Avg:
        return {dnnl_reduction_mean};
    case Norm1:
        return {dnnl_reduction_norm_lp_power_p_sum, 1};
    case Norm2:
        return {dnnl_reduction_norm_lp_sum, 2};
    case MulNoZeros:
        break;
    }
    sdk::decline(sformat("oneDNN has no algorithm for the reduction {}", op::Reduction::modes[mode]));
}

dnnl_alg_kind_t pooling_algorithm(const op::Resample& pool) {
    if (pool.mode != op::Resample::Mode::MaxPool) {
        return pool.mode == op::Resample::Mode::AvgIncludePadding ? dnnl_pooling_avg_include_padding
                                                                  : dnnl_pooling_avg_exclude_padding;
    }
    const bool is_padded = std::ranges::max(pool.pre_padding) > 0 || std::ranges::max(pool.post_padding) > 0;
    if (is_padded && pool.padding != op::Resample::Padding::NegativeInfinity) {
        sdk::decline("oneDNN's max pooling skips padding, and cannot let it compete as zero");
    }
    return dnnl_pooling_max;
}

}  // namespace

void lower(Lowering& lowering, const op::Convolution& conv) {
    if (conv.flips_filter()) {
        sdk::decline("oneDNN cross-correlates, and cannot flip the filter");
    }
    const View x = lowering.view(conv.x);
    require_image(x, {&conv.stride, &conv.dilation, &conv.pre_padding, &conv.post_padding}, "convolution");
    const View w = grouped(lowering.view(conv.w), x);
    Convolution window{conv.stride, conv.dilation, conv.pre_padding, conv.post_padding};
    for (std::int64_t& gap : window.gaps) {
        gap = checked_add(gap, -1);
    }

    switch (conv.direction) {
    case op::Convolution::Direction::Forward: {
        Call call{std::move(window)};
        lowering.add_factors(call, conv.x, conv.w);
        call.inputs[1].view = grouped(call.inputs[1].view, x);
        fuse_and_add(lowering, std::move(call), conv.y);
        break;
    }
    case op::Convolution::Direction::Data:
        lowering.add(Call{window,
                          {{DNNL_ARG_DIFF_DST, lowering.view(conv.y)}, {DNNL_ARG_WEIGHTS, w}},
                          {{DNNL_ARG_DIFF_SRC, x}},
                          dnnl_backward_data});
        break;
    case op::Convolution::Direction::Weights:
        lowering.add(Call{window,
                          {{DNNL_ARG_SRC, x}, {DNNL_ARG_DIFF_DST, lowering.view(conv.y)}},
                          {{DNNL_ARG_DIFF_WEIGHTS, w}},
                          dnnl_backward_weights});
        break;
    }
}

void lower(Lowering& lowering, const op::Matmul& matmul) {
    const View a = lowering.view(matmul.a);
    const View b = lowering.view(matmul.b);
    for (std::size_t axis = 0; axis + 2 < std::min(a.rank(), b.rank()); ++axis) {
        const auto [fewer, more] = std::minmax(a.dims[axis], b.dims[axis]);
        if (1 < fewer && fewer < more && more % fewer == 0) {
            sdk::decline(sformat("oneDNN broadcasts a batch of 1, but not one of {} to {}", fewer, more));
        }
    }
    Call call{Matmul{}};
    lowering.add_factors(call, matmul.a, matmul.b);
    fuse_and_add(lowering, std::move(call), matmul.c);
}

void lower(Lowering& lowering, const op::Reduction& reduction) {
    const Reduction operation = reduction_of(reduction.mode);
    const bool of_magnitudes = reduction.mode == op::Reduction::Mode::Amax;
    View in = lowering.view(reduction.in);
    if (!is_floating(in.type) && (of_magnitudes || operation.power != 0)) {
        sdk::decline("oneDNN has no norms of integers");
    }
    if (of_magnitudes) {
        const View magnitudes = lowering.temporary_like(in);
        lowering.add(Call{Eltwise{"eltwise_abs"}, {{DNNL_ARG_SRC, in}}, {{DNNL_ARG_DST, magnitudes}}});
        in = magnitudes;
    }
    lowering.add(Call{operation, {{DNNL_ARG_SRC, in}}, {{DNNL_ARG_DST, lowering.view(reduction.out)}}});
}

void lower(Lowering& lowering, const op::Resample& pool) {
    const View x = lowering.view(pool.x);
    const View y = lowering.view(pool.y);
    require_image(x, {&pool.stride, &pool.window, &pool.pre_padding, &pool.post_padding}, "pooling");
    const bool needs_index =
        pool.backward ? pool.mode == op::Resample::Mode::MaxPool : pool.index.has_value();
    if (needs_index) {
        sdk::decline("oneDNN keeps the positions of maxima in a private form, and has no index tensor");
    }
    for (std::size_t axis = 0; axis < pool.window.size(); ++axis) {
        require(pool.window[axis] > 0, "a window must not be empty");
        if (std::max(pool.pre_padding[axis], pool.post_padding[axis]) >= pool.window[axis]) {
            sdk::decline("oneDNN does not define a window that lies wholly in the padding");
        }
    }

    const Pooling pooling{pooling_algorithm(pool), pool.stride, pool.window, pool.pre_padding,
                          pool.post_padding};
    const DataType type = common_type({x.type, y.type});
    if (pool.backward) {
        lowering.add(Call{pooling,
                          {{DNNL_ARG_DIFF_DST, lowering.read_as(y, type, y.dims)}},
                          {{DNNL_ARG_DIFF_SRC, lowering.write_as(x, type, x.dims)}},
                          dnnl_backward_data});
    } else {
        lowering.add(Call{pooling,
                          {{DNNL_ARG_SRC, lowering.read_as(x, type, x.dims)}},
                          {{DNNL_ARG_DST, lowering.write_as(y, type, y.dims)}}});
    }
}

}  // namespace claimgate::onednn
