#include "onnxruntime/native_plan.hpp"

#include <algorithm>
#include <cstring>
#include <deque>
#include <utility>

#include "base/checked.hpp"

namespace claimgate::ort {
namespace {

// A protobuf message ends at 2 GiB, so a larger constant than this goes beside the model.
constexpr std::int64_t most_inline_bytes = 1 << 16;

std::int64_t size_of(const onnx::Tensor& tensor) {
    return onnx::bytes_of(tensor.type, *tensor.dims);
}

// Two to a byte, the first in the low half.
std::string packed_nibbles(std::string_view elements, bool is_unsigned) {
    std::string packed(divide_up(std::ssize(elements), 2), '\0');
    for (std::size_t i = 0; i < elements.size(); ++i) {
        const int nibble = (elements[i] + (is_unsigned ? 8 : 0)) & 0xf;
        packed[i / 2] = static_cast<char>(packed[i / 2] | nibble << (i % 2 * 4));
    }
    return packed;
}

// The inputs or the outputs of one run.
struct NativeArguments {
    std::vector<const char*> names;
    std::vector<OrtValue*> values;  // Null for an output that ONNX Runtime is to allocate.
    std::vector<Owned<OrtValue>> owners;
    std::deque<std::string> copies;

    void add(const Runtime& runtime, const onnx::Tensor& tensor, void* data) {
        if (data != nullptr) {
            owners.push_back(
                runtime.tensor(static_cast<int>(tensor.type), *tensor.dims, data, size_of(tensor)));
        }
        names.push_back(tensor.name.c_str());
        values.push_back(data != nullptr ? owners.back().get() : nullptr);
    }
};

}  // namespace

NativePlan::NativePlan(const Runtime& runtime, Owned<OrtSessionOptions> options, Graph graph)
    : runtime_(runtime),
      options_(std::move(options)),
      graph_(std::move(graph)),
      model_(*graph_.native->onnx) {
    for (onnx::Tensor& constant : model_.graph.constants) {
        if (constant.uid) {
            constant.bytes.emplace(size_of(constant), '\0');
        }
    }
    // Its own inference of shapes is part of what is under test, so it is told none. A run checks them.
    for (onnx::Tensor& output : model_.graph.outputs) {
        output.dims.reset();
    }
    make_session();
}

void NativePlan::make_session() {
    std::vector<std::pair<onnx::Tensor*, std::string>> large;
    std::vector<const char*> names;
    std::vector<const OrtValue*> values;
    external_.clear();
    for (onnx::Tensor& constant : model_.graph.constants) {
        if (size_of(constant) > most_inline_bytes) {
            std::string& bytes =
                large.emplace_back(&constant, *std::exchange(constant.bytes, std::nullopt)).second;
            names.push_back(constant.name.c_str());
            values.push_back(external_
                                 .emplace_back(runtime_.tensor(static_cast<int>(constant.type),
                                                               *constant.dims, bytes.data(), bytes.size()))
                                 .get());
        }
    }
    const std::string encoded = onnx::encode_model(model_);
    for (auto& [constant, bytes] : large) {
        constant->bytes = std::move(bytes);  // The memory stays where it is.
    }
    const auto options =
        runtime_.make(runtime_->ReleaseSessionOptions, runtime_->CloneSessionOptions, options_.get());
    if (!names.empty()) {
        runtime_.check(
            runtime_->AddExternalInitializers(options.get(), names.data(), values.data(), names.size()));
    }
    session_ = runtime_.session(encoded, *options);
}

std::string NativePlan::summary() const {
    std::vector<std::string_view> operators;
    for (const onnx::Node& node : model_.graph.nodes) {
        if (std::ranges::find(operators, node.op) == operators.end()) {
            operators.emplace_back(node.op);
        }
    }
    return join(operators, "+");
}

std::string NativePlan::bytes_in(const sdk::Buffers& buffers, const onnx::Tensor& tensor) const {
    const Tensor& own = graph_.tensor(*tensor.uid);
    const std::string_view bytes(static_cast<const char*>(buffers[own.uid].data), own.storage_bytes());
    return own.type == DataType::Int4 ? packed_nibbles(bytes, tensor.type != onnx::Type::Int4)
                                      : std::string(bytes);
}

void NativePlan::take_constants(const sdk::Buffers& buffers) {
    for (onnx::Tensor& constant : model_.graph.constants) {
        if (std::string bytes = constant.uid ? bytes_in(buffers, constant) : "";
            constant.uid && bytes != *constant.bytes) {
            session_.reset();
            constant.bytes = std::move(bytes);
        }
    }
    if (!session_) {
        make_session();
    }
}

void NativePlan::execute(const sdk::Buffers& buffers) {
    take_constants(buffers);
    const onnx::Graph& form = graph_.native->onnx->graph;
    NativeArguments inputs;
    for (const onnx::Tensor& input : form.inputs) {
        if (input.uid && graph_.tensor(*input.uid).type != DataType::Int4) {
            inputs.add(runtime_, input, buffers[*input.uid].data);
        } else {
            inputs.copies.push_back(input.uid ? bytes_in(buffers, input) : input.bytes.value_or(""));
            inputs.add(runtime_, input, inputs.copies.back().data());
        }
    }
    NativeArguments outputs;
    for (const onnx::Tensor& output : form.outputs) {
        const bool is_empty = output.dims && product(*output.dims) == 0 && onnx::bits_of(output.type) > 0;
        void* nothing = is_empty ? outputs.copies.emplace_back().data() : nullptr;
        outputs.add(runtime_, output, output.uid ? buffers[*output.uid].data : nothing);
    }
    const auto run = [&](std::vector<OrtValue*> values) {
        const std::vector<OrtValue*> given = values;
        const auto start = std::chrono::steady_clock::now();
        runtime_.check(runtime_->Run(session_.get(), nullptr, inputs.names.data(), inputs.values.data(),
                                     inputs.values.size(), outputs.names.data(), values.size(),
                                     values.data()));
        own_time = std::chrono::steady_clock::now() - start;
        std::vector<Owned<OrtValue>> made;
        made.reserve(values.size());
        for (std::size_t i = 0; i < values.size(); ++i) {
            made.emplace_back(given[i] == nullptr ? values[i] : nullptr, runtime_->ReleaseValue);
        }
        return made;
    };
    try {
        run(outputs.values);
    } catch (const sdk::Refusal& refusal) {
        // It holds a buffer to the dims that it inferred, which its own kernel may not give.
        if (std::string_view(refusal.what()).find("Got invalid dimensions for output") ==
            std::string_view::npos) {
            throw;
        }
        const std::vector<Owned<OrtValue>> made = run(std::vector<OrtValue*>(form.outputs.size()));
        for (std::size_t i = 0; i < made.size(); ++i) {
            if (const onnx::Tensor& output = form.outputs[i]; output.uid) {
                std::memcpy(buffers[*output.uid].data, runtime_.elements_of(*made[i], *output.dims),
                            size_of(output));
            }
        }
    }
}

}  // namespace claimgate::ort
