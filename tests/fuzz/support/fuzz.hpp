#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "base/error.hpp"
#include "base/files.hpp"
#include "os/system.hpp"

namespace claimgate::fuzz {

// Each target defines this. It may throw an Error, which is how bad input is refused, and nothing else.
void feed(std::string_view input);

inline void require(bool holds, const char* what) {
    if (!holds) {
        std::fprintf(stderr, "does not hold: %s\n", what);
        std::abort();
    }
}

// Writes a file in a folder that lasts as long as this process, for readers that take a path.
inline fs::path scratch_file(std::string_view name, std::string_view content) {
    struct Folder {
        fs::path path = fs::temp_directory_path() / sformat("claimgate-fuzz-{}", os::process_id());
        ~Folder() {
            std::error_code ignored;
            fs::remove_all(path, ignored);
        }
    };
    static const Folder folder;
    FileWriter file(folder.path / name);
    file.write(content);
    file.flush();
    return folder.path / name;
}

}  // namespace claimgate::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    try {
        claimgate::fuzz::feed({reinterpret_cast<const char*>(data), size});
    } catch (const claimgate::Error& error) {
        claimgate::fuzz::require(!error.cause().empty(), "a refusal names its cause");
    }
    return 0;
}
