// What oneDNN's eltwise and binary algorithms mean.
#include <algorithm>
#include <limits>

#include "import/onednn/lowering.hpp"

namespace claimgate::importing {

native::OnednnPostOp eltwise_step(std::string_view algorithm, double alpha, double beta) {
    native::OnednnPostOp step{std::string(algorithm.substr(0, algorithm.find("_use_dst_for_bwd"))),
                              static_cast<float>(alpha), static_cast<float>(beta)};
    if (step.name == "eltwise_bounded_relu") {
        return {"eltwise_clip", 0, step.alpha};
    }
    // Where alpha is 0, the release is one in which these two took no settings.
    if (step.name.starts_with("eltwise_soft_relu")) {
        return {"eltwise_soft_relu", alpha == 0 ? 1 : step.alpha};
    }
    if (step.name == "eltwise_hardswish" && alpha == 0 && beta == 0) {
        return {step.name, 1.0F / 6, 0.5F};
    }
    return step.name == "eltwise_gelu" ? native::OnednnPostOp{"eltwise_gelu_tanh"} : step;
}

op::PointwiseSettings settings_for(const native::Algorithm& algorithm, float alpha) {
    op::PointwiseSettings settings;
    if (algorithm.alpha != nullptr && (alpha != 0 || algorithm.forward != PointwiseMode::ReluFwd)) {
        settings.*algorithm.alpha = alpha;
    }
    return settings;
}

Uid PrimitiveLowering::eltwise(const native::OnednnPostOp& step, Uid x) {
    using enum PointwiseMode;

    const std::string_view algorithm = step.name;
    const std::string_view name = algorithm.substr(algorithm.find('_') + 1);
    const double alpha = step.alpha;
    const double beta = step.beta;
    const auto with = [&](PointwiseMode mode, Uid operand, const char* role, double value, double neutral) {
        return value == neutral
                   ? operand
                   : builder.pointwise(mode, {operand, builder.constant_like(role, value, operand)});
    };
    const auto linear = [&] { return with(Add, with(Mul, x, "alpha", alpha, 1), "beta", beta, 0); };
    const auto clip = [&](Uid operand, double low, double high) {
        const double largest = std::numeric_limits<float>::max();
        return builder.pointwise(ReluFwd, {operand}, {std::max(low, -largest), std::min(high, largest)});
    };

    if (const native::Algorithm* known = native::find_algorithm(algorithm);
        known != nullptr && known->forward) {
        return builder.pointwise(*known->forward, {x}, settings_for(*known, step.alpha));
    }
    if (name == "clip" || name == "clip_v2") {
        require_expressible(alpha <= beta, "its limits are in the wrong order, so benchdnn skips it");
        return clip(x, alpha, beta);
    }
    if (name == "hardswish" || name == "hardsigmoid") {
        const Uid gate = clip(linear(), 0, 1);
        return name == "hardswish" ? builder.pointwise(Mul, {x, gate}) : gate;
    }
    if (name == "mish") {
        const Uid soft = builder.pointwise(SoftplusFwd, {x}, {.softplus_beta = 1});
        return builder.pointwise(Mul, {x, builder.pointwise(TanhFwd, {soft})});
    }
    if (name == "square") {
        return builder.pointwise(Mul, {x, x});
    }
    require_expressible(name == "linear", sformat("no graph op has the meaning of {}", algorithm));
    return alpha == 1 && beta == 0 ? builder.pointwise(Identity, {x}) : linear();
}

Uid PrimitiveLowering::binary(std::string_view algorithm, Uid a, Uid b) {
    const native::Algorithm* known = native::find_algorithm(algorithm);
    if (known == nullptr || !algorithm.starts_with("binary")) {
        throw Inexpressible(sformat("no graph op has the meaning of {}", algorithm));
    }
    return builder.pointwise(*known->forward, {a, b});
}

}  // namespace claimgate::importing
