#include "hipdnn/plan.hpp"

#include <numeric>

#include "hipdnn/device_tensor.hpp"
#include "hipdnn/support.hpp"

namespace claimgate::hipdnn {
namespace {

// What hipMalloc gives, and so what engines are used to.
constexpr std::int64_t usual_alignment = 256;
constexpr std::int64_t max_alignment = 1 << 21;

// As a float of any width this is a NaN, which shows up an engine that reads its workspace before writing.
constexpr int workspace_filler = 0xff;

std::map<Uid, std::int64_t> stated_alignments(std::string_view graph_json) {
    std::map<Uid, std::int64_t> alignments;
    const json::Document document(std::string(graph_json), "graph");
    for (const json::Value& tensor : document.root()["tensors"].items()) {
        if (const json::Value* alignment = tensor.given("alignment")) {
            alignments[tensor["uid"].integer()] = alignment->integer();
        }
    }
    return alignments;
}

}  // namespace

Plan::Plan(const Backend& backend, const Device& device, std::int64_t engine_id, std::string_view graph_json)
    : backend_(backend),
      device_(device),
      graph_(sdk::parse(graph_json)),
      alignments_(stated_alignments(graph_json)),
      graph_descriptor_(backend.graph(graph_json)),
      engine_(pin_engine(backend, graph_descriptor_, engine_id)),
      config_(backend.create(DescriptorType::Config)),
      plan_(backend.create(DescriptorType::Plan)) {
    backend.set(config_, attribute::config_engine, {engine_.get()});
    backend.finalize(config_, "configure the engine");
    backend.set(plan_, attribute::plan_config, {config_.get()});
    backend.finalize(plan_, "build the plan");
    workspace_size_ = static_cast<std::size_t>(backend.get(plan_, attribute::plan_workspace_size));
}

std::size_t Plan::alignment_of(Uid uid) const {
    const auto stated = alignments_.find(uid);
    if (stated == alignments_.end() || stated->second <= 0) {
        return usual_alignment;
    }
    if (stated->second > max_alignment) {
        throw Error(sformat("{} asks for an alignment of {} bytes; the limit is {}",
                            graph_.tensor(uid).label(), stated->second, max_alignment));
    }
    return std::lcm(stated->second, usual_alignment);
}

void Plan::execute(const sdk::Buffers& buffers) {
    std::vector<DeviceTensor> copies;
    std::vector<std::int64_t> uids;
    std::vector<void*> pointers;
    for (const claimgate_buffer* buffer : buffers.all()) {
        const Tensor& tensor = graph_.tensor(buffer->uid);
        uids.push_back(tensor.uid);
        pointers.push_back(
            tensor.is_runtime_scalar
                ? buffer->data
                : copies.emplace_back(device_, *buffer, tensor.type, alignment_of(tensor.uid)).address());
    }
    Device::Memory workspace;
    if (workspace_size_ > 0) {
        workspace = device_.allocate(workspace_size_);
        device_.fill(workspace.get(), workspace_size_, workspace_filler);
    }
    const Descriptor pack = backend_.create(DescriptorType::VariantPack);
    backend_.set(pack, attribute::pack_pointers, pointers);
    backend_.set(pack, attribute::pack_uids, uids);
    backend_.set(pack, attribute::pack_workspace, {workspace.get()});
    backend_.finalize(pack, "bind the tensors");

    device_.synchronize();
    backend_.execute(plan_, pack);
    device_.synchronize();
    for (const DeviceTensor& copy : copies) {
        copy.copy_back();
    }
}

}  // namespace claimgate::hipdnn
