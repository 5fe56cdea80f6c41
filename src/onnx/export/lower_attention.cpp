#include <algorithm>

#include "onnx/export/lowering.hpp"

namespace claimgate::to_onnx {
namespace {

void decline_other_features(const op::Sdpa& sdpa) {
    const auto decline_if = [](bool present, std::string_view feature) {
        if (present) {
            sdk::decline(sformat("the bridge has no ONNX form of attention with {}", feature));
        }
    };
    decline_if(sdpa.backward.has_value(), "a backward pass");
    decline_if(sdpa.seq_len_q || sdpa.seq_len_kv, "sequence lengths");
    decline_if(!sdpa.other_features().empty(), join(sdpa.other_features(), " or "));
}

class Attention {
public:
    Attention(Lowering& model, const op::Sdpa& sdpa)
        : model_(model),
          sdpa_(sdpa),
          // ONNX rounds the scores to its operands' type, and a graph does not.
          type_(model.wide_type({sdpa.q, sdpa.k, sdpa.v, sdpa.o, sdpa.attn_mask})),
          q_(model.dims(sdpa.q)),
          keys_(model.dims(sdpa.k)[2]),
          scale_(model.scale_of(sdpa)) {}

    void lower() {
        if (type_ == DataType::Double && !sdpa_.scale && !sdpa_.scale_value) {
            sdk::decline("the bridge has no scale of 1/sqrt(D) in double, since ONNX's attribute is a float");
        }
        // ONNX's operator has no stats, one head count for keys and values, and takes the root of the scale.
        if (!sdpa_.stats && model_.dims(sdpa_.k)[1] == model_.dims(sdpa_.v)[1] && scale_ > 0) {
            as_one_operator();
        } else {
            step_by_step();
        }
    }

private:
    void as_one_operator() {
        const bool is_causal = band_.right == 0 && !band_.left && !band_.bottom_right && !sdpa_.attn_mask;
        const std::optional<Value> mask = is_causal ? std::nullopt : whole_mask();
        Builder::Inputs inputs{model_.read(sdpa_.q, type_), model_.read(sdpa_.k, type_),
                               model_.read(sdpa_.v, type_)};
        if (mask) {
            inputs.push_back(*mask);
        }
        model_.need_opset(23);
        const Value o =
            model_.apply("Attention", inputs, {{"scale", scale_}, {"is_causal", is_causal ? 1 : 0}});
        model_.write(sdpa_.o, o);
    }

    void step_by_step() {
        const auto for_each_head = [&](Uid uid) {
            Dims shape = model_.dims(uid);
            return model_.stretch(model_.read(uid, type_), shape, 1, q_[1]);
        };
        const Value keys = model_.apply("Transpose", {for_each_head(sdpa_.k)}, {{"perm", Dims{0, 1, 3, 2}}});
        const Value products = model_.apply("MatMul", {model_.read(sdpa_.q, type_), keys});
        Value scores = model_.apply("Mul", {products, model_.constant(scale_, type_)});
        const std::optional<Value> mask = whole_mask();
        // A graph defines such a row as zeros, as ONNX's Attention does.
        if (has_empty_rows_) {
            sdk::decline("ONNX's Softmax does not define a row in which every key is masked");
        }
        if (mask) {
            scores = model_.apply("Add", {scores, *mask});
        }
        const Value o = model_.apply("MatMul", {model_.apply("Softmax", {scores}), for_each_head(sdpa_.v)});
        model_.write(sdpa_.o, o);
        if (sdpa_.stats) {
            const Value stats = model_.apply("ReduceLogSumExp", {scores, model_.list({-1})});
            model_.write_reshaped(*sdpa_.stats, stats);
        }
    }

    // All that is added to the scores, with an axis for the queries and one for the keys.
    std::optional<Value> whole_mask() {
        std::optional<Value> mask;
        if (band_.left || band_.right) {
            const sdk::BandMask values(band_, q_[2], keys_);
            has_empty_rows_ = values.has_empty_rows();
            mask = model_.table(type_, {q_[2], keys_}, values);
        }
        if (!sdpa_.attn_mask) {
            return mask;
        }
        const Value given = model_.read(*sdpa_.attn_mask, type_);
        const Value sum = mask ? model_.apply("Add", {given, *mask}) : given;
        const Dims& dims = model_.dims(*sdpa_.attn_mask);
        const Dims matrix{q_[2], keys_};
        const bool is_whole =
            mask || (dims.size() >= 2 && std::ranges::equal(std::span(dims).last(2), matrix));
        return is_whole ? sum : model_.expand(sum, matrix);
    }

    Lowering& model_;
    const op::Sdpa& sdpa_;
    op::Band band_ = sdpa_.band();
    DataType type_;
    const Dims& q_;
    std::int64_t keys_;
    float scale_;
    bool has_empty_rows_ = false;
};

}  // namespace

void lower(Lowering& model, const op::Softmax& softmax) {
    if (softmax.stats) {
        sdk::decline("ONNX's Softmax has no stats");
    }
    const Value scores = model.read(softmax.p, model.common_type({softmax.p, softmax.s}));
    model.write(softmax.s, model.apply("Softmax", {scores}));
}

void lower(Lowering& model, const op::Sdpa& sdpa) {
    decline_other_features(sdpa);
    for (const Uid uid : {sdpa.q, sdpa.k, sdpa.v, sdpa.o}) {
        require(model.dims(uid).size() == 4, "q, k, v and o must have a rank of 4");
    }
    Attention(model, sdpa).lower();
}

}  // namespace claimgate::to_onnx
