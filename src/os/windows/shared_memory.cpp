#include "os/shared_memory.hpp"

#include <atomic>

#include "os/windows/win32.hpp"

namespace claimgate::os {
namespace {

std::span<std::byte> map(const Handle& section, std::size_t size) {
    void* start = ::MapViewOfFile(raw(section), FILE_MAP_WRITE, 0, 0, size);
    if (start == nullptr) {
        const DWORD code = ::GetLastError();
        throw_last_error("cannot map " + std::to_string(size) + " bytes of shared memory", code);
    }
    return {static_cast<std::byte*>(start), size};
}

}  // namespace

SharedMemory::SharedMemory(std::size_t size) {
    static std::atomic<unsigned long long> serial;
    name_ = R"(Local\claimgate-)" + std::to_string(::GetCurrentProcessId()) + "-" + std::to_string(++serial);
    const std::wstring name = widen(name_);
    constexpr const char* action = "cannot create shared memory";
    handle_ =
        owned(::CreateFileMappingW(INVALID_HANDLE_VALUE, nullptr, PAGE_READWRITE,
                                   static_cast<DWORD>(size >> 32), static_cast<DWORD>(size), name.c_str()),
              action);
    if (::GetLastError() == ERROR_ALREADY_EXISTS) {
        throw_last_error(action, ERROR_ALREADY_EXISTS);
    }
    bytes_ = map(handle_, size);
}

SharedMemory::SharedMemory(std::string name, std::size_t size) : name_(std::move(name)) {
    bytes_ = map(
        owned(::OpenFileMappingW(FILE_MAP_WRITE, FALSE, widen(name_).c_str()), "cannot open shared memory"),
        size);
}

SharedMemory::~SharedMemory() {
    ::UnmapViewOfFile(bytes_.data());
}

}  // namespace claimgate::os
