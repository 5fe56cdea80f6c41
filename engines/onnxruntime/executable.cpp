#include "onnxruntime/executable.hpp"

#include <array>
#include <bit>
#include <cstring>

#include "base/checked.hpp"
#include "onnx/export/builder.hpp"

namespace claimgate::ort {
namespace {

bool is_packed(const Tensor& tensor) {
    const Dims packed = packed_strides(tensor.dims);
    for (std::size_t axis = 0; axis < tensor.rank(); ++axis) {
        if (tensor.dims[axis] > 1 && tensor.strides[axis] != packed[axis]) {
            return false;
        }
    }
    return true;
}

// Copies the elements at and below an axis between two layouts of one tensor.
template <std::size_t Size>
void copy_elements(std::span<const std::int64_t> dims, const std::byte* from,
                   const std::int64_t* from_strides, std::byte* to, const std::int64_t* to_strides) {
    for (std::int64_t i = 0; i < dims.front(); ++i) {
        const std::byte* source = from + i * *from_strides * Size;
        std::byte* target = to + i * *to_strides * Size;
        if (dims.size() == 1) {
            std::memcpy(target, source, Size);
        } else {
            copy_elements<Size>(dims.subspan(1), source, from_strides + 1, target, to_strides + 1);
        }
    }
}

void copy(const Tensor& tensor, const std::byte* from, const Dims& from_strides, std::byte* to,
          const Dims& to_strides) {
    constexpr std::array by_size{&copy_elements<1>, &copy_elements<2>, &copy_elements<4>, &copy_elements<8>};
    const int power = std::countr_zero(static_cast<unsigned>(element_size(tensor.type)));
    by_size[power](tensor.dims, from, from_strides.data(), to, to_strides.data());
}

// ONNX tensors are row-major, with no gaps. A buffer that is so is used in place, and any other by a copy.
class Packed {
public:
    Packed(const Tensor& tensor, const claimgate_buffer& buffer)
        : tensor_(tensor), buffer_(static_cast<std::byte*>(buffer.data)) {
        if (buffer.size < static_cast<std::size_t>(tensor.storage_bytes())) {
            throw Error(sformat("the buffer of {} is too small", tensor.label()));
        }
        // Outputs are copied in as well, so that an element that the provider leaves unwritten shows.
        if (!is_packed(tensor)) {
            copy_.resize(checked_multiply(tensor.element_count(), element_size(tensor.type)));
            copy(tensor, buffer_, tensor.strides, copy_.data(), packed_strides(tensor.dims));
        }
    }

    std::byte* data() { return copy_.empty() ? buffer_ : copy_.data(); }

    void copy_back() const {
        if (!copy_.empty()) {
            copy(tensor_, copy_.data(), packed_strides(tensor_.dims), buffer_, tensor_.strides);
        }
    }

private:
    const Tensor& tensor_;
    std::byte* buffer_;
    std::vector<std::byte> copy_;
};

// The inputs or the outputs of one run.
class Arguments {
public:
    Arguments(const Runtime& runtime, const std::vector<Program::Port>& ports, const sdk::Buffers& buffers)
        : runtime_(runtime) {
        for (const auto& [name, tensor] : ports) {
            add(name, tensor.type, tensor.dims, tensors_.emplace_back(tensor, buffers[tensor.uid]).data());
        }
    }

    void add(const Program::Table& table) {
        std::vector<float>& elements = tables_.emplace_back(product(table.dims));
        for (std::int64_t i = 0; i < std::ssize(elements); ++i) {
            elements[i] = table.element(i);
        }
        add(table.name, DataType::Float, table.dims, elements.data());
    }

    void copy_back() const {
        for (const Packed& tensor : tensors_) {
            tensor.copy_back();
        }
    }

    std::vector<const char*> names;
    std::vector<OrtValue*> values;

private:
    void add(const std::string& name, DataType type, const Dims& dims, void* data) {
        owners_.push_back(
            runtime_.tensor(to_onnx::element_type(type), dims, data, product(dims) * element_size(type)));
        names.push_back(name.c_str());
        values.push_back(owners_.back().get());
    }

    const Runtime& runtime_;
    std::vector<Packed> tensors_;
    std::vector<std::vector<float>> tables_;
    std::vector<Owned<OrtValue>> owners_;
};

}  // namespace

Executable::Executable(const Runtime& runtime, const OrtSessionOptions& options, const Program& program)
    : runtime_(runtime), program_(program), session_(runtime.session(program.model, options)) {}

void Executable::run(const sdk::Buffers& buffers) const {
    Arguments inputs(runtime_, program_.inputs, buffers);
    for (const Program::Table& table : program_.tables) {
        inputs.add(table);
    }
    Arguments outputs(runtime_, program_.outputs, buffers);
    runtime_.check(runtime_->Run(session_.get(), nullptr, inputs.names.data(), inputs.values.data(),
                                 inputs.values.size(), outputs.names.data(), outputs.values.size(),
                                 outputs.values.data()));
    outputs.copy_back();
}

}  // namespace claimgate::ort
