#pragma once

#include "hipdnn/libraries.hpp"

namespace claimgate::hipdnn {

// One GPU and one stream on it, through the HIP runtime. A failure is thrown as a Refusal.
class Device {
public:
    using Memory = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

    Device(const os::SharedLibrary& runtime, int index);
    Device(const Device&) = delete;
    Device& operator=(const Device&) = delete;
    ~Device();

    // Such as "gfx942:sramecc+:xnack-".
    const std::string& arch() const { return arch_; }
    std::uint64_t memory_bytes() const { return memory_bytes_; }
    const std::string& runtime_version() const { return runtime_version_; }
    void* stream() const { return stream_; }

    Memory allocate(std::size_t size) const;
    void fill(std::byte* on_device, std::size_t size, int byte) const;
    void upload(std::span<const std::byte> bytes, std::byte* on_device) const;
    void download(const std::byte* on_device, std::span<std::byte> bytes) const;
    // Waits for every stream, since a plugin may have its own.
    void synchronize() const;

private:
    template <class Function, class... Arguments>
    void call(const Function& function, Arguments... arguments) const;
    void select(const os::SharedLibrary& runtime, int index);

    Export<const char*(int)> error_string_;
    Export<int(void**, std::size_t)> malloc_;
    Export<int(void*)> free_;
    Export<int(void*, int, std::size_t)> memset_;
    Export<int(void*, const void*, std::size_t, int)> memcpy_;
    Export<int()> synchronize_;
    Export<int(void*)> destroy_stream_;

    std::string runtime_version_;
    std::string arch_;
    std::uint64_t memory_bytes_ = 0;
    void* stream_ = nullptr;
};

}  // namespace claimgate::hipdnn
