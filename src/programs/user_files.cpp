#include "programs/user_files.hpp"

#include "graph/native.hpp"

namespace claimgate::programs {
namespace {

void read_tensor(const fs::path& file, json::Writer& request, const onnx::Tensor& tensor,
                 importing::PythonHelper& python, std::span<std::byte> buffer) {
    request.field("file", to_hex(file.string()))
        .field("type", onnx::types[tensor.type])
        .field("dims", tensor.dims);
    try {
        const TensorBytes bytes = std::move(python.ask(request).attachments.at(0));
        if (bytes.size() != buffer.size()) {
            throw Error(sformat("a tensor has {}, and not {}", counted(bytes.size(), "byte"),
                                with_commas(buffer.size())));
        }
        std::ranges::copy(bytes, buffer.begin());
    } catch (const Interrupted&) {
        throw;
    } catch (const importing::PackageIsMissing&) {
        throw;
    } catch (const Error& error) {
        throw Error({file.string()}, error.cause());
    }
}

}  // namespace

std::vector<fs::path> user_files_of(const Case& subject) {
    std::vector<fs::path> files;
    for (const std::string& file : {subject.metadata.weights_file, subject.metadata.inputs_file}) {
        if (!file.empty()) {
            files.push_back(subject.tree / file);
        }
    }
    return files;
}

std::set<Uid> read_user_files(const Case& subject, importing::PythonHelper& python,
                              const TensorSpans& buffers) {
    const Metadata& metadata = subject.metadata;
    const onnx::Graph& graph = subject.graph.native->onnx->graph;
    std::vector<std::size_t> weights;
    for (std::size_t index = 0; !metadata.weights_file.empty() && index < graph.constants.size(); ++index) {
        if (graph.constants[index].uid) {
            weights.push_back(index);
        }
    }
    std::set<Uid> filled;
    for (const std::size_t index : weights) {
        const onnx::Tensor& weight = graph.constants[index];
        json::Writer request;
        request.begin_object()
            .field("do", "weight")
            .field("index", index)
            .field("count", graph.constants.size());
        request.field("is_first", index == weights.front()).field("is_last", index == weights.back());
        read_tensor(subject.tree / metadata.weights_file, request, weight, python, buffers.at(*weight.uid));
        filled.insert(*weight.uid);
    }
    for (const onnx::Tensor& input : graph.inputs) {
        if (!metadata.inputs_file.empty() && input.uid) {
            json::Writer request;
            request.begin_object().field("do", "input").field("name", input.label);
            read_tensor(subject.tree / metadata.inputs_file, request, input, python, buffers.at(*input.uid));
            filled.insert(*input.uid);
        }
    }
    return filled;
}

}  // namespace claimgate::programs
