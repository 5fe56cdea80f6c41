#include "os/host.hpp"

#include <memory>
#include <random>

#include "os/paths.hpp"
#include "os/windows/win32.hpp"

// These need <windows.h> first.
#include <sddl.h>
#include <userenv.h>

namespace claimgate::os {
namespace {

namespace fs = std::filesystem;

constexpr const wchar_t* version_key = LR"(SOFTWARE\Microsoft\Windows NT\CurrentVersion)";

// Empty if there is no such value.
std::string registry_text(const wchar_t* key, const wchar_t* name) {
    std::wstring text(1024, L'\0');
    auto size = static_cast<DWORD>(text.size() * sizeof(wchar_t));
    if (::RegGetValueW(HKEY_LOCAL_MACHINE, key, name, RRF_RT_REG_SZ, nullptr, text.data(), &size) != 0) {
        return {};
    }
    text.resize(text.find_last_not_of(L' ', text.find(L'\0') - 1) + 1);
    return narrow(text);
}

std::string distribution(const OSVERSIONINFOW& version) {
    std::string name = registry_text(version_key, L"ProductName");
    // Windows 11 still calls itself 10 there.
    constexpr std::string_view ten = "Windows 10";
    if (version.dwBuildNumber >= 22000 && name.starts_with(ten)) {
        name.replace(0, ten.size(), "Windows 11");
    }
    // Whoever reads the evidence should know that it was not real Windows.
    const bool is_wine = ::GetProcAddress(::GetModuleHandleW(L"ntdll.dll"), "wine_get_version") != nullptr;
    return is_wine ? name + " (Wine)" : name;
}

// Spelled as Linux spells them.
std::vector<std::string> vector_features() {
    const std::initializer_list<std::pair<const char*, bool>> known{
        {"sse4_1", __builtin_cpu_supports("sse4.1")},
        {"sse4_2", __builtin_cpu_supports("sse4.2")},
        {"avx", __builtin_cpu_supports("avx")},
        {"avx2", __builtin_cpu_supports("avx2")},
        {"fma", __builtin_cpu_supports("fma")},
        {"avx512f", __builtin_cpu_supports("avx512f")},
        {"avx512bw", __builtin_cpu_supports("avx512bw")},
        {"avx512dq", __builtin_cpu_supports("avx512dq")},
        {"avx512vl", __builtin_cpu_supports("avx512vl")},
        {"avx512_vnni", __builtin_cpu_supports("avx512vnni")},
        {"avx512_bf16", __builtin_cpu_supports("avx512bf16")},
        {"avx512_fp16", __builtin_cpu_supports("avx512fp16")}};
    std::vector<std::string> features;
    for (const auto& [name, is_present] : known) {
        if (is_present) {
            features.emplace_back(name);
        }
    }
    return features;
}

// The text from a call that takes a buffer and a pointer to its size. Empty if the call fails.
template <class Call>
std::string name_from(Call call) {
    std::wstring text(1024, L'\0');
    auto size = static_cast<DWORD>(text.size());
    return call(text.data(), &size) != 0 ? narrow(text.c_str()) : "";
}

}  // namespace

Host describe_host() {
    OSVERSIONINFOW version{.dwOSVersionInfoSize = sizeof version};
    ::GetVersionExW(&version);
    DWORD size = 0;
    return {.release = std::to_string(version.dwMajorVersion) + "." + std::to_string(version.dwMinorVersion) +
                       "." + std::to_string(version.dwBuildNumber),
            .machine = "x86_64",
            .distribution = distribution(version),
            .is_container = ::RegGetValueW(HKEY_LOCAL_MACHINE, LR"(SYSTEM\CurrentControlSet\Control)",
                                           L"ContainerType", RRF_RT_ANY, nullptr, nullptr, &size) == 0,
            .cpu_model =
                registry_text(LR"(HARDWARE\DESCRIPTION\System\CentralProcessor\0)", L"ProcessorNameString"),
            .cpu_features = vector_features()};
}

Identity identity() {
    return {.user = name_from(::GetUserNameW),
            .host = name_from([](wchar_t* text, DWORD* size) {
                return ::GetComputerNameExW(ComputerNameDnsFullyQualified, text, size);
            }),
            .home = name_from([](wchar_t* text, DWORD* size) {
                HANDLE token = nullptr;
                ::OpenProcessToken(::GetCurrentProcess(), TOKEN_QUERY, &token);
                return ::GetUserProfileDirectoryW(raw(adopt(token)), text, size);
            })};
}

bool is_executable_file(const fs::path& file) {
    DWORD kind = 0;
    return ::GetBinaryTypeW(file.c_str(), &kind) != 0;
}

fs::path make_private_folder(const std::string& prefix) {
    // All rights for its owner, passed on to what it holds, and none inherited from above.
    SECURITY_ATTRIBUTES owner_only{.nLength = sizeof owner_only};
    if (::ConvertStringSecurityDescriptorToSecurityDescriptorW(
            L"D:P(A;OICI;FA;;;OW)", SDDL_REVISION_1, &owner_only.lpSecurityDescriptor, nullptr) == 0) {
        throw_last_error("cannot describe a private folder");
    }
    const std::unique_ptr<void, decltype(&::LocalFree)> descriptor(owner_only.lpSecurityDescriptor,
                                                                   ::LocalFree);
    for (std::random_device random;;) {
        fs::path folder = full_path(fs::temp_directory_path() / (prefix + std::to_string(random())));
        if (::CreateDirectoryW(folder.c_str(), &owner_only) != 0) {
            return folder;
        }
        if (const DWORD code = ::GetLastError(); code != ERROR_ALREADY_EXISTS) {
            throw_last_error("cannot create " + folder.string(), code);
        }
    }
}

}  // namespace claimgate::os
