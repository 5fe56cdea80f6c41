// Checks the emulated matrix units against results of real GPUs. Its argument is the folder model_validation
// of Khattak and Mikaitis's MATLAB-tensor-core. There, each line of the four files of a GPU and a type is one
// sample.

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/text.hpp"
#include "emulated/matrix_unit.hpp"

namespace claimgate::emulated {
namespace {

namespace fs = std::filesystem;

// Each word is the bits of a float.
std::vector<double> floats_in_line(std::istream& file, int base) {
    std::string line;
    std::getline(file, line);
    std::istringstream words(line);
    std::vector<double> numbers;
    for (std::string word; words >> word;) {
        numbers.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(std::stoul(word, nullptr, base))));
    }
    return numbers;
}

std::string agreement(const fs::path& folder, std::string_view gpu, std::string_view type,
                      const MatrixUnit& unit) {
    const auto open = [&](char operand, std::string_view its_type) {
        return std::ifstream(folder / sformat("{}_{}_{}.txt", operand, gpu, its_type));
    };
    std::array files{open('a', type), open('b', type), open('c', "fp32"), open('d', "fp32")};
    // Those samples were taken with an instruction that does not read c.
    const bool starts_from_zero = gpu == "H100" && bit_width(unit.operands) == 8;
    int samples = 0;
    int same = 0;
    for (std::vector<double> a; !(a = floats_in_line(files[0], 16)).empty(); ++samples) {
        const double c = floats_in_line(files[2], 2).at(0);
        const double d = unit.add_products(a, floats_in_line(files[1], 16), starts_from_zero ? 0 : c);
        same += d == floats_in_line(files[3], 2).at(0) ? 1 : 0;
    }
    return sformat("{} of {}", with_commas(same), with_commas(samples));
}

void report(const fs::path& root) {
    using enum DataType;
    std::puts("| GPU | Arch | Operands | Samples with the same bits |\n|---|---|---|--:|");
    for (const auto& [gpu, arch] : {std::pair("V100", "sm_70"),
                                    {"A100", "sm_80"},
                                    {"Ada", "sm_89"},
                                    {"H100", "sm_90"},
                                    {"B200", "sm_100"}}) {
        for (const auto& [name, type] : {std::pair("fp16", Half),
                                         {"bf16", BFloat16},
                                         {"tf32", Float},
                                         {"E4M3", Fp8E4M3},
                                         {"E5M2", Fp8E5M2}}) {
            if (const fs::path folder = root / gpu / name; fs::exists(folder)) {
                const std::string result = agreement(folder, gpu, name, MatrixUnit::of(arch, type));
                std::puts(sformat("| {} | `{}` | {} | {} |", gpu, arch, name, result).c_str());
            }
        }
    }
}

}  // namespace
}  // namespace claimgate::emulated

int main(int count, char** arguments) try {
    if (count != 2 || !std::filesystem::is_directory(arguments[1])) {
        throw std::runtime_error("usage: hardware_samples MODEL_VALIDATION_FOLDER");
    }
    claimgate::emulated::report(arguments[1]);
    return 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
}
