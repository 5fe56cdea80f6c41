// Stands in for libFuzzer: feeds a target each file of a folder, once.
#include <cstdint>
#include <cstdio>

#include "base/files.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

int main(int argc, char** argv) try {
    int replayed = 0;
    for (const auto& entry : claimgate::fs::directory_iterator(argc == 2 ? argv[1] : "")) {
        std::fprintf(stderr, "%s\n", entry.path().string().c_str());
        const std::string input = claimgate::read_file(entry.path());
        LLVMFuzzerTestOneInput(reinterpret_cast<const std::uint8_t*>(input.data()), input.size());
        ++replayed;
    }
    return replayed > 0 ? 0 : 1;
} catch (const std::exception& failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 1;
}
