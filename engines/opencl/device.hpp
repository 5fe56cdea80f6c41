#pragma once

#include <array>
#include <mutex>

#include "numerics/reference/gemm/gemm.hpp"
#include "opencl/device_choice.hpp"
#include "tensor/buffer.hpp"

namespace claimgate::opencl {

// Multiplies the reference's matrices on a device that has float64.
class Device final : public numerics::Multiplier {
public:
    explicit Device(const DeviceInfo& info);

    void multiply(const numerics::Matrix<const double>& a, const numerics::Matrix<const double>& b,
                  const numerics::Matrix<double>& c, numerics::Update update) override;

private:
    Owned<cl_mem> allocate(std::size_t elements, const double* content) const;
    void launch(const std::array<cl_mem, 3>& matrices, const std::array<cl_int, 3>& extents);

    std::size_t side_;  // Of a work group's square.
    Owned<cl_context> context_;
    Owned<cl_command_queue> queue_;
    Owned<cl_program> program_;
    Owned<cl_kernel> kernel_;
    std::mutex kernel_mutex_;  // Its arguments are its own state.
};

}  // namespace claimgate::opencl
