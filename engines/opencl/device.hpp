#pragma once

#include <array>
#include <functional>
#include <map>

#include "opencl/device_choice.hpp"
#include "tensor/array.hpp"

namespace claimgate::opencl {

enum class Precision { Double, CompensatedFloat };
enum class Program { Sums, Attention, Pointwise };

// As the kernels declare it. Axes that the tensor lacks have one element.
struct Layout {
    Layout(const Dims& tensor_dims, const Dims& tensor_strides);
    explicit Layout(const Array& array) : Layout(array.dims, array.strides) {}

    std::array<std::int64_t, max_rank> dims;
    std::array<std::int64_t, max_rank> strides;
};

// What a kernel gives for one item: a number that came in two parts, and two more.
struct Result {
    double value;
    double second;
    double third;
};

using Memory = Owned<cl_mem>;

class Device {
public:
    struct Launch {
        Program program;
        const char* kernel;
        std::vector<cl_mem> arguments;
        std::int64_t items;
        std::int64_t terms_per_item;
    };
    // Called from several threads at once.
    using Consumer = std::function<void(std::int64_t item, const Result& result)>;

    Device(DeviceInfo info, Precision precision);

    const DeviceInfo& info() const { return info_; }
    bool is_wide() const { return precision_ == Precision::Double; }
    std::size_t real_size() const { return is_wide() ? sizeof(double) : sizeof(float); }

    Memory allocate(std::size_t bytes, const void* content = nullptr) const;
    template <class Struct>
    Memory upload_struct(const Struct& content) const {
        return allocate(sizeof content, &content);
    }
    // Each value beside its error, which takes in what narrowing to float loses.
    Memory upload(const Array& array) const;

    // Runs in pieces that are short enough for a GPU that also drives a display.
    void run(const Launch& launch, const Consumer& consume = {});

private:
    cl_program compiled(Program program);
    template <class Real>
    void collect(std::int64_t first, std::int64_t count, const Consumer& consume) const;

    DeviceInfo info_;
    Precision precision_;
    Owned<cl_context> context_;
    Owned<cl_command_queue> queue_;
    Memory results_;
    std::map<Program, Owned<cl_program>> programs_;
};

}  // namespace claimgate::opencl
