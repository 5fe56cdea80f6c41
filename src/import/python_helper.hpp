#pragma once

#include <memory>

#include "base/child.hpp"
#include "base/json_writer.hpp"
#include "tensor/buffer.hpp"

namespace claimgate::importing {

// There is no Python, or it lacks onnx or PyTorch. The message says what to install.
class PackageIsMissing : public Error {
public:
    explicit PackageIsMissing(const std::string& advice) : Error(advice) {}
};

// A Python process that starts on first use. It reads ONNX models, and evaluates nodes with onnx.reference or
// PyTorch. python/claimgate_helper.py is its other end.
class PythonHelper {
public:
    explicit PythonHelper(std::optional<std::string> interpreter) : interpreter_(std::move(interpreter)) {}

    // The Python program that started this process, which answers on its standard input.
    explicit PythonHelper(os::ParentLink parent) : parent_(std::move(parent)) {}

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
    std::optional<os::ParentLink> parent_;
    std::string from_parent_;
};

}  // namespace claimgate::importing
