#pragma once

#include "graph/native.hpp"
#include "onnxruntime/runtime.hpp"
#include "sdk/plugin.hpp"

namespace claimgate::ort {

// Runs a graph's ONNX form as it is. ONNX Runtime picks kernels by what is constant, so a constant that comes
// in a buffer is given as a constant. Zeros stand in until the first run, and a session is made again
// whenever one changes.
class NativePlan final : public sdk::Plan {
public:
    NativePlan(const Runtime& runtime, Owned<OrtSessionOptions> options, Graph graph);

    // Its operators, such as "Conv+Relu".
    std::string summary() const;
    void execute(const sdk::Buffers& buffers) override;

private:
    std::string bytes_in(const sdk::Buffers& buffers, const onnx::Tensor& tensor) const;
    void make_session();
    void take_constants(const sdk::Buffers& buffers);

    const Runtime& runtime_;
    Owned<OrtSessionOptions> options_;
    Graph graph_;
    onnx::Model model_;                      // With the bytes of the session's constants.
    std::vector<Owned<OrtValue>> external_;  // Views of the large ones.
    Owned<OrtSession> session_{nullptr, nullptr};
};

}  // namespace claimgate::ort
