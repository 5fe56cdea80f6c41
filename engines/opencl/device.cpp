#include "opencl/device.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "tensor/layout.hpp"

namespace claimgate::embedded {
extern const std::string_view gemm_cl;
}

namespace claimgate::opencl {
namespace {

using numerics::Matrix;

// For fewer multiply-adds, the launch alone takes far longer than the CPU does.
constexpr std::size_t worth_a_launch = 1 << 12;

// Calls a function whose last parameter takes its status.
template <class Handle, class... Parameters, class... Arguments>
Owned<Handle> create(std::string_view step, cl_int(CL_API_CALL* release)(Handle),
                     Handle(CL_API_CALL* function)(Parameters...), Arguments... arguments) {
    cl_int status = CL_SUCCESS;
    Owned<Handle> made(function(arguments..., &status), release);
    check(status, step);
    return made;
}

Owned<cl_program> compiled(cl_context context, const DeviceInfo& device, std::size_t side) {
    const char* text = embedded::gemm_cl.data();
    const std::size_t length = embedded::gemm_cl.size();
    Owned<cl_program> program = create("take a program", CLAIMGATE_CL(clReleaseProgram),
                                       CLAIMGATE_CL(clCreateProgramWithSource), context, 1U, &text, &length);
    const std::string options = sformat("-DSIDE={}", side);
    if (CLAIMGATE_CL(clBuildProgram)(program.get(), 1, &device.id, options.c_str(), nullptr, nullptr) !=
        CL_SUCCESS) {
        std::vector<char> log(1 << 20);
        CLAIMGATE_CL(clGetProgramBuildInfo)
        (program.get(), device.id, CL_PROGRAM_BUILD_LOG, log.size() - 1, log.data(), nullptr);
        throw Error(sformat("OpenCL could not compile the kernel for {}:\n{}", device.name, log.data()));
    }
    return program;
}

Buffer<double> in_row_major_order(const Matrix<const double>& matrix) {
    Buffer<double> packed(std::ssize(matrix.rows) * std::ssize(matrix.columns));
    double* next = packed.data();
    for (const std::int64_t row : matrix.rows) {
        for (const std::int64_t column : matrix.columns) {
            *next++ = matrix.data[row + column];
        }
    }
    return packed;
}

}  // namespace

Device::Device(const DeviceInfo& info)
    : side_(info.largest_group >= 256 ? 16 : 4),
      context_(create("create a context", CLAIMGATE_CL(clReleaseContext), CLAIMGATE_CL(clCreateContext),
                      nullptr, 1U, &info.id, nullptr, nullptr)),
      queue_(create("create a queue", CLAIMGATE_CL(clReleaseCommandQueue), CLAIMGATE_CL(clCreateCommandQueue),
                    context_.get(), info.id, 0U)),
      program_(compiled(context_.get(), info, side_)),
      kernel_(create("find the kernel", CLAIMGATE_CL(clReleaseKernel), CLAIMGATE_CL(clCreateKernel),
                     program_.get(), "gemm")) {}

Owned<cl_mem> Device::allocate(std::size_t elements, const double* content) const {
    const cl_mem_flags flags =
        content != nullptr ? CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR : CL_MEM_WRITE_ONLY;
    return create("allocate a buffer", CLAIMGATE_CL(clReleaseMemObject), CLAIMGATE_CL(clCreateBuffer),
                  context_.get(), flags, elements * sizeof(double), const_cast<double*>(content));
}

void Device::launch(const std::array<cl_mem, 3>& matrices, const std::array<cl_int, 3>& extents) {
    const std::lock_guard lock(kernel_mutex_);
    for (cl_uint i = 0; i < 3; ++i) {
        check(CLAIMGATE_CL(clSetKernelArg)(kernel_.get(), i, sizeof(cl_mem),
                                           static_cast<const void*>(&matrices[i])),
              "pass a matrix");
        check(CLAIMGATE_CL(clSetKernelArg)(kernel_.get(), 3 + i, sizeof(cl_int), &extents[i]),
              "pass an extent");
    }
    const auto in_whole_groups = [&](cl_int extent) { return (extent + side_ - 1) / side_ * side_; };
    const std::array items{in_whole_groups(extents[1]), in_whole_groups(extents[0])};
    const std::array group{side_, side_};
    check(CLAIMGATE_CL(clEnqueueNDRangeKernel)(queue_.get(), kernel_.get(), 2, nullptr, items.data(),
                                               group.data(), 0, nullptr, nullptr),
          "start the kernel");
}

// The reference multiplies a tile at a time, so no launch is long enough for a driver's watchdog to mind.
void Device::multiply(const Matrix<const double>& a, const Matrix<const double>& b, const Matrix<double>& c,
                      numerics::Update update) {
    const std::size_t depth = a.columns.size();
    const std::size_t size = c.rows.size() * c.columns.size();
    if (size * depth < worth_a_launch) {
        return numerics::gemm(a, b, c, update);
    }
    const Owned<cl_mem> left = allocate(c.rows.size() * depth, in_row_major_order(a).data());
    const Owned<cl_mem> right = allocate(depth * c.columns.size(), in_row_major_order(b).data());
    const Owned<cl_mem> product = allocate(size, nullptr);
    launch({left.get(), right.get(), product.get()},
           {static_cast<cl_int>(c.rows.size()), static_cast<cl_int>(c.columns.size()),
            static_cast<cl_int>(depth)});
    Buffer<double> sums(std::ssize(c.rows) * std::ssize(c.columns));
    check(CLAIMGATE_CL(clEnqueueReadBuffer)(queue_.get(), product.get(), CL_TRUE, 0, size * sizeof(double),
                                            sums.data(), 0, nullptr, nullptr),
          "run the kernel");
    const double* next = sums.data();
    for (const std::int64_t row : c.rows) {
        for (const std::int64_t column : c.columns) {
            c.data[row + column] =
                *next++ + (update == numerics::Update::Accumulate ? c.data[row + column] : 0);
        }
    }
}

}  // namespace claimgate::opencl
