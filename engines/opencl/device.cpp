#include "opencl/device.hpp"

#include <algorithm>
#include <cfloat>
#include <chrono>
#include <cmath>

#include "base/error.hpp"
#include "graph/pointwise_mode.hpp"
#include "tensor/layout.hpp"

namespace claimgate::embedded {
extern const std::string_view common_cl, sums_cl, attention_cl, pointwise_cl;
}

namespace claimgate::opencl {
namespace {

constexpr std::int64_t items_per_piece = 1 << 20;
constexpr std::int64_t terms_in_first_piece = 1 << 24;
// Well under the two seconds after which Windows resets a busy GPU.
constexpr std::chrono::milliseconds time_per_piece{100};
// One size for every launch, since some drivers compile a kernel anew for each.
constexpr std::size_t usual_group_size = 64;

// Calls a function whose last parameter takes its status.
template <class Handle, class... Parameters, class... Arguments>
Owned<Handle> create(std::string_view step, cl_int(CL_API_CALL* release)(Handle),
                     Handle(CL_API_CALL* function)(Parameters...), Arguments... arguments) {
    cl_int status = CL_SUCCESS;
    Owned<Handle> made(function(arguments..., &status), release);
    check(status, step);
    return made;
}

std::string source_of(Program program) {
    switch (program) {
    case Program::Sums:
        return sformat("{}{}", embedded::common_cl, embedded::sums_cl);
    case Program::Attention:
        return sformat("{}{}", embedded::common_cl, embedded::attention_cl);
    default:
        return sformat("{}enum {{ mode_{} }};\n{}", embedded::common_cl,
                       join(pointwise_modes.words, ", mode_"), embedded::pointwise_cl);
    }
}

// A device may take a subnormal for zero, so it is given none.
std::array<float, 2> narrowed(double value, double error) {
    const float near = std::abs(value) < FLT_MIN ? 0 : static_cast<float>(value);
    const double widened = near == value ? error : error + std::abs(value - near);
    return {near,
            widened == 0 ? 0 : std::max(std::nextafter(static_cast<float>(widened), INFINITY), FLT_MIN)};
}

template <class Real, class Convert>
Memory upload_pairs(const Device& device, const Array& array, Convert convert) {
    Buffer<std::array<Real, 2>> pairs(array.size());
    for_each_span(array.size(), [&](std::int64_t first, std::int64_t count) {
        for (std::int64_t i = first; i < first + count; ++i) {
            pairs[i] = convert(array.values[i], array.error(i));
        }
    });
    return device.allocate(pairs.size() * 2 * sizeof(Real), pairs.data());
}

}  // namespace

Layout::Layout(const Dims& tensor_dims, const Dims& tensor_strides) {
    dims.fill(1);
    strides.fill(1);
    std::ranges::copy(tensor_dims, dims.begin());
    std::ranges::copy(tensor_strides, strides.begin());
}

Device::Device(DeviceInfo info, Precision precision)
    : info_(std::move(info)),
      precision_(precision),
      context_(create("create a context", CLAIMGATE_CL(clReleaseContext), CLAIMGATE_CL(clCreateContext),
                      nullptr, 1U, &info_.id, nullptr, nullptr)),
      queue_(create("create a queue", CLAIMGATE_CL(clReleaseCommandQueue), CLAIMGATE_CL(clCreateCommandQueue),
                    context_.get(), info_.id, 0U)),
      results_(allocate(items_per_piece * 4 * real_size())) {}

Memory Device::allocate(std::size_t bytes, const void* content) const {
    const cl_mem_flags flags = CL_MEM_READ_WRITE | (content != nullptr ? CL_MEM_COPY_HOST_PTR : 0);
    return create("allocate a buffer", CLAIMGATE_CL(clReleaseMemObject), CLAIMGATE_CL(clCreateBuffer),
                  context_.get(), flags, bytes, const_cast<void*>(content));
}

Memory Device::upload(const Array& array) const {
    return is_wide() ? upload_pairs<double>(
                           *this, array, [](double value, double error) { return std::array{value, error}; })
                     : upload_pairs<float>(*this, array, narrowed);
}

cl_program Device::compiled(Program program) {
    if (const auto found = programs_.find(program); found != programs_.end()) {
        return found->second.get();
    }
    const std::string source = source_of(program);
    const char* text = source.c_str();
    Owned<cl_program> made =
        create("take a program", CLAIMGATE_CL(clReleaseProgram), CLAIMGATE_CL(clCreateProgramWithSource),
               context_.get(), 1U, &text, nullptr);
    const char* options = is_wide() ? "-DWIDE" : "-cl-single-precision-constant";
    if (CLAIMGATE_CL(clBuildProgram)(made.get(), 1, &info_.id, options, nullptr, nullptr) != CL_SUCCESS) {
        std::vector<char> log(1 << 20);
        CLAIMGATE_CL(clGetProgramBuildInfo)
        (made.get(), info_.id, CL_PROGRAM_BUILD_LOG, log.size() - 1, log.data(), nullptr);
        throw Error(sformat("OpenCL could not compile the kernels for {}:\n{}", info_.name, log.data()));
    }
    return programs_.emplace(program, std::move(made)).first->second.get();
}

void Device::run(const Launch& launch, const Consumer& consume) {
    const Owned<cl_kernel> kernel =
        create("find a kernel", CLAIMGATE_CL(clReleaseKernel), CLAIMGATE_CL(clCreateKernel),
               compiled(launch.program), launch.kernel);
    const auto pass = [&]<class Argument>(cl_uint index, const Argument& argument) {
        // NOLINTNEXTLINE(bugprone-sizeof-expression): a buffer is passed as its handle.
        check(CLAIMGATE_CL(clSetKernelArg)(kernel.get(), index, sizeof(Argument),
                                           static_cast<const void*>(&argument)),
              "pass an argument");
    };
    pass(2, results_.get());
    for (cl_uint i = 0; i < launch.arguments.size(); ++i) {
        pass(3 + i, launch.arguments[i]);
    }
    std::size_t group_size = 0;
    check(CLAIMGATE_CL(clGetKernelWorkGroupInfo)(kernel.get(), info_.id, CL_KERNEL_WORK_GROUP_SIZE,
                                                 sizeof group_size, &group_size, nullptr),
          "ask for a kernel's work-group size");
    group_size = std::clamp<std::size_t>(group_size, 1, usual_group_size);

    // Devices differ a thousandfold in speed, so pieces start small and follow the clock.
    std::int64_t piece =
        std::clamp<std::int64_t>(terms_in_first_piece / launch.terms_per_item, 1, items_per_piece);
    for (std::int64_t first = 0, count = 0; first < launch.items; first += count) {
        const auto start = std::chrono::steady_clock::now();
        count = std::min(piece, launch.items - first);
        pass(0, first);
        pass(1, count);
        const std::size_t size = divide_up(count, static_cast<std::int64_t>(group_size)) * group_size;
        check(CLAIMGATE_CL(clEnqueueNDRangeKernel)(queue_.get(), kernel.get(), 1, nullptr, &size, &group_size,
                                                   0, nullptr, nullptr),
              "start a kernel");
        check(CLAIMGATE_CL(clFinish)(queue_.get()), "run a kernel");
        const auto taken = std::chrono::steady_clock::now() - start;
        if (taken < time_per_piece / 2) {
            piece = std::min(2 * piece, items_per_piece);
        } else if (taken > time_per_piece) {
            // Up to a whole group, items run side by side, and fewer would be no quicker.
            piece = std::max(piece / 2, std::min(piece, static_cast<std::int64_t>(group_size)));
        }
        if (consume) {
            is_wide() ? collect<double>(first, count, consume) : collect<float>(first, count, consume);
        }
    }
}

template <class Real>
void Device::collect(std::int64_t first, std::int64_t count, const Consumer& consume) const {
    Buffer<std::array<Real, 4>> results(count);
    check(CLAIMGATE_CL(clEnqueueReadBuffer)(queue_.get(), results_.get(), CL_TRUE, 0,
                                            results.size() * 4 * sizeof(Real), results.data(), 0, nullptr,
                                            nullptr),
          "read the results");
    for_each_span(count, [&](std::int64_t start, std::int64_t length) {
        for (std::int64_t i = start; i < start + length; ++i) {
            const auto [high, low, second, third] = results[i];
            consume(first + i, {low == 0 ? high : static_cast<double>(high) + low, second, third});
        }
    });
}

}  // namespace claimgate::opencl
