// Attention as an integration without a fused kernel writes it: matmul, softmax, matmul.
#include "onednn/lowering.hpp"

namespace claimgate::onednn {
namespace {

void decline_other_features(const op::Sdpa& sdpa) {
    const auto decline_if = [](bool present, std::string_view feature) {
        if (present) {
            sdk::decline(sformat("attention made of oneDNN's matmul and softmax has no {}", feature));
        }
    };
    decline_if(sdpa.backward.has_value(), "backward pass");
    decline_if(sdpa.stats.has_value(), "stats");
    decline_if(sdpa.seq_len_q || sdpa.seq_len_kv, "sequence lengths");
    decline_if(!sdpa.other_features().empty(), join(sdpa.other_features(), " or "));
}

View band_mask(Lowering& lowering, const op::Band& band, std::int64_t queries, std::int64_t keys) {
    const sdk::BandMask values(band, queries, keys);
    if (values.has_empty_rows()) {
        sdk::decline("oneDNN's softmax does not define a row in which every key is masked");
    }
    View mask = lowering.temporary(DataType::Float, {queries, keys});
    lowering.add(Formula{mask, {}, [values](const Formula::Element& score) { return values(score.index); }});
    return mask;
}

}  // namespace

void lower(Lowering& lowering, const op::Softmax& softmax) {
    const View scores = lowering.view(softmax.p);
    const View out = lowering.view(softmax.s);
    const DataType type = common_type({scores.type, out.type});
    if (softmax.stats || !is_floating(type)) {
        sdk::decline("oneDNN's softmax has no stats, and takes no integer scores");
    }
    require(scores.dims == out.dims, "p and s differ in dims");
    lowering.add(Call{Softmax{.axis = static_cast<int>(out.rank()) - 1},
                      {{DNNL_ARG_SRC, lowering.read_as(scores, type, out.dims)}},
                      {{DNNL_ARG_DST, lowering.write_as(out, type, out.dims)}}});
}

void lower(Lowering& lowering, const op::Sdpa& sdpa) {
    decline_other_features(sdpa);
    const View q = lowering.view(sdpa.q);
    const View k = lowering.view(sdpa.k);
    const View v = lowering.view(sdpa.v);
    const View o = lowering.view(sdpa.o);
    require(q.rank() == 4 && k.rank() == 4 && v.rank() == 4 && o.rank() == 4,
            "q, k, v and o must have a rank of 4");
    if (!is_floating(v.type)) {
        sdk::decline("oneDNN's matmul cannot weight integer values by probabilities");
    }

    // Query heads that share a key or value head get an axis of their own, for matmul to broadcast along.
    const auto by_heads_of = [](const View& shared, const View& view) {
        const std::int64_t groups = view.dims[1] == 1 ? 1 : shared.dims[1];
        require(view.dims[1] % groups == 0, "the heads do not split into equal groups");
        return view.split(1, groups);
    };
    const Dims dims{q.dims[0], q.dims[1], q.dims[2], k.dims[2]};
    const View scores = lowering.temporary(DataType::Float, dims);
    const float scale = lowering.scale_of(sdpa);
    Call score{
        .operation = Matmul{},
        .inputs = {{DNNL_ARG_SRC, by_heads_of(k, q)}, {DNNL_ARG_WEIGHTS, by_heads_of(k, k).transposed()}},
        .outputs = {{DNNL_ARG_DST, by_heads_of(k, scores)}},
        .post_ops = {Eltwise{"eltwise_linear", scale}}};
    lowering.add(std::move(score));

    const auto add_to_scores = [&](const View& mask) {
        lowering.add(Call{Binary{"binary_add"},
                          {{DNNL_ARG_SRC_0, scores}, {DNNL_ARG_SRC_1, mask.with_rank(4)}},
                          {{DNNL_ARG_DST, scores}}});
    };
    if (sdpa.attn_mask) {
        add_to_scores(lowering.view(*sdpa.attn_mask));
    }
    if (const op::Band band = sdpa.band(); band.left || band.right) {
        add_to_scores(band_mask(lowering, band, dims[2], dims[3]));
    }
    lowering.add(Call{Softmax{.axis = 3}, {{DNNL_ARG_SRC, scores}}, {{DNNL_ARG_DST, scores}}});

    const View weights = lowering.read_as(scores, v.type, dims);
    lowering.add(Call{Matmul{},
                      {{DNNL_ARG_SRC, by_heads_of(v, weights)}, {DNNL_ARG_WEIGHTS, by_heads_of(v, v)}},
                      {{DNNL_ARG_DST, by_heads_of(v, o)}}});
}

}  // namespace claimgate::onednn
