#pragma once

#include "onnx/export/program.hpp"
#include "onnxruntime/runtime.hpp"
#include "sdk/plugin.hpp"

namespace claimgate::ort {

using to_onnx::Program;

// A program that a provider has accepted. It allocates no tensor until it runs.
class Executable {
public:
    Executable(const Runtime& runtime, const OrtSessionOptions& options, const Program& program);
    void run(const sdk::Buffers& buffers) const;

private:
    const Runtime& runtime_;
    const Program& program_;
    Owned<OrtSession> session_;
};

}  // namespace claimgate::ort
