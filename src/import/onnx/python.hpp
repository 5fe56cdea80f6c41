#pragma once

#include <memory>

#include "base/child.hpp"
#include "base/json_writer.hpp"
#include "tensor/buffer.hpp"

namespace claimgate::importing {

// There is no Python, or it lacks the onnx package. The message says what to install.
class OnnxIsMissing : public Error {
public:
    explicit OnnxIsMissing(const std::string& advice) : Error(advice) {}
};

// Python's onnx package, in a process that starts on first use. python/claimgate/onnx_reader lists what it
// can be asked.
class OnnxPython {
public:
    explicit OnnxPython(std::optional<std::string> interpreter) : interpreter_(std::move(interpreter)) {}

    struct Reply {
        json::Document document;
        std::vector<TensorBytes> attachments;
    };
    // `request` is an object that is still open. Throws an Error if the reply is one.
    Reply ask(json::Writer& request, std::span<const std::span<const std::byte>> attachments = {});

private:
    void start();
    void receive();

    std::optional<std::string> interpreter_;
    std::unique_ptr<Child> process_;
};

}  // namespace claimgate::importing
