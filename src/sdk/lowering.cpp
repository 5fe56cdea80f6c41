#include "sdk/lowering.hpp"

#include <algorithm>
#include <cmath>

#include "base/checked.hpp"

namespace claimgate::sdk {
namespace {

constexpr float late_scalar_stand_in = 0.5F;

class LatePlan final : public Plan {
public:
    LatePlan(Graph graph, std::vector<Uid> uids, CompileAndRun compile_and_run)
        : graph_(std::move(graph)), uids_(std::move(uids)), compile_and_run_(std::move(compile_and_run)) {}

    void execute(const Buffers& buffers) override {
        LateScalars known;
        for (const Uid uid : uids_) {
            const void* data = buffers[uid].data;
            known[uid] = graph_.tensor(uid).type == DataType::Float
                             ? *static_cast<const float*>(data)
                             : static_cast<float>(*static_cast<const double*>(data));
        }
        compile_and_run_(graph_, known, buffers);
    }

private:
    Graph graph_;
    std::vector<Uid> uids_;
    CompileAndRun compile_and_run_;
};

}  // namespace

void require(bool holds, const char* complaint) {
    if (!holds) {
        throw Refusal(CLAIMGATE_INVALID_GRAPH, complaint);
    }
}

Lowering::Lowering(const Graph& graph, const LateScalars& known, std::string_view library)
    : graph_(graph), known_(known) {
    for (const Tensor& each : graph.tensors) {
        require(!each.dims.empty() && std::ranges::min(each.dims) > 0 && std::ranges::min(each.strides) >= 0,
                "extents must be positive, and strides not negative");
        if (each.ragged_offsets) {
            decline(sformat("{} has no ragged tensors", library));
        }
        // Both throw on overflow.
        each.element_count();
        each.storage_bytes();
    }
}

float Lowering::scalar(Uid uid) {
    const Tensor& source = tensor(uid);
    if (source.baked && !source.baked->is_bit_pattern()) {
        return static_cast<float>(source.baked->number);
    }
    const bool is_input = !source.is_virtual && !graph_.is_output(source);
    if (!is_input || (source.type != DataType::Float && source.type != DataType::Double)) {
        decline(sformat("{} must be a number in the graph, or a float or double input", source.label()));
    }
    late_scalars_.push_back(uid);
    const auto found = known_.find(uid);
    return found != known_.end() ? found->second : late_scalar_stand_in;
}

float Lowering::scale_of(const op::Sdpa& sdpa) {
    const auto features = static_cast<float>(dims(sdpa.q).back());
    return sdpa.scale ? scalar(*sdpa.scale) : sdpa.scale_value.value_or(1 / std::sqrt(features));
}

std::unique_ptr<Plan> late_plan(Graph graph, std::vector<Uid> late_scalars, CompileAndRun compile_and_run) {
    return std::make_unique<LatePlan>(std::move(graph), std::move(late_scalars), std::move(compile_and_run));
}

BandMask::BandMask(const op::Band& band, std::int64_t queries, std::int64_t keys)
    : keys_(keys),
      left_(band.left.value_or(checked_add(queries, keys))),
      right_(band.right.value_or(checked_add(queries, keys))),
      diagonal_shift_(band.bottom_right ? keys - queries : 0),
      // The first query's band ends before the first key, or the last one's starts after the last key.
      has_empty_rows_(-diagonal_shift_ > right_ || diagonal_shift_ + queries - keys > left_) {
    require(left_ >= 0 && right_ >= 0, "a bound is below -1");
}

float BandMask::operator()(std::int64_t index) const {
    const std::int64_t ahead = index % keys_ - (index / keys_ + diagonal_shift_);
    return -left_ <= ahead && ahead <= right_ ? 0 : -std::numeric_limits<float>::infinity();
}

}  // namespace claimgate::sdk
