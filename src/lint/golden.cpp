#include "lint/golden.hpp"

#include <algorithm>
#include <fstream>

#include "graph/native.hpp"
#include "numerics/compare.hpp"
#include "numerics/reference.hpp"
#include "tensor/number_format.hpp"

namespace claimgate::lint {
namespace {

// Strides can leave gaps, which may hold anything.
bool is_element(const Tensor& tensor, std::int64_t offset) {
    std::vector<std::pair<std::int64_t, std::int64_t>> axes;
    for (std::size_t axis = 0; axis < tensor.rank(); ++axis) {
        if (tensor.strides[axis] > 0) {
            axes.emplace_back(tensor.strides[axis], tensor.dims[axis]);
        }
    }
    std::ranges::sort(axes, std::greater{});
    for (const auto& [stride, extent] : axes) {
        offset -= std::min(offset / stride, extent - 1) * stride;
    }
    return offset == 0;
}

// A piece at a time, since a file may be larger than memory.
std::optional<std::int64_t> first_nan(const Tensor& tensor, const fs::path& file) {
    constexpr std::int64_t piece = 1 << 14;
    const std::int64_t total = tensor.storage_elements();
    const std::int64_t width = element_size(tensor.type);
    std::ifstream in(file, std::ios::binary);
    std::vector<char> bytes;
    std::vector<double> values;
    for (std::int64_t start = 0; start < total; start += piece) {
        values.resize(std::min(piece, total - start));
        bytes.resize(values.size() * width);
        if (!in.read(bytes.data(), std::ssize(bytes))) {
            throw Error({file.string()}, "cannot read the file");
        }
        decode(tensor.type, reinterpret_cast<const std::byte*>(bytes.data()), 1, values);
        for (std::int64_t i = 0; i < std::ssize(values); ++i) {
            if (std::isnan(values[i]) && is_element(tensor, start + i)) {
                return start + i;
            }
        }
    }
    return std::nullopt;
}

// A NaN in an input is there on purpose, and among batches it marks padding. Any other must come from the
// inputs.
void check_nans(const Graph& graph, const GoldenFiles& golden, std::vector<Problem>& problems) {
    for (const Tensor* output : graph.outputs()) {
        const fs::path file = golden.file(output->uid);
        const auto nan =
            is_floating(output->type) && !output->batches ? first_nan(*output, file) : std::nullopt;
        if (nan && !numerics::accounts_for_nan(graph, golden.read(graph, graph.inputs()), output->uid)) {
            problems.push_back({Rule::GoldenNan, Place{file.string()},
                                sformat("{} holds NaN at element {}, which the inputs do not account for",
                                        output->label(), *nan)});
        }
    }
}

void check_file(const Tensor& tensor, const fs::path& file, bool may_be_missing,
                std::vector<Problem>& problems) {
    const Place place{file.string()};
    std::error_code missing;
    const std::uintmax_t size = fs::file_size(file, missing);
    if (missing && !may_be_missing) {
        problems.push_back(
            {Rule::GoldenPartial, place,
             sformat("the file of {} is missing, but others of its case are there", tensor.label())});
    } else if (hash_in_lfs_pointer(file)) {
        problems.push_back({Rule::GoldenSize, place, "this is a Git LFS pointer, and not the data"});
    } else if (!missing && std::cmp_not_equal(size, tensor.storage_bytes())) {
        problems.push_back({Rule::GoldenSize, place,
                            sformat("the file holds {}, but {} takes {}", counted(size, "byte"),
                                    tensor.label(), with_commas(tensor.storage_bytes()))});
    }
}

}  // namespace

std::vector<Problem> check_golden_files(Graph graph, const GoldenFiles& golden) {
    using enum GoldenFiles::State;
    const GoldenFiles::State state = golden.state(graph);
    std::vector<Problem> problems;
    if (state == None || state == NotPulled) {
        return problems;
    }
    const auto check_each = [&](bool ragged) {
        for (const Tensor& tensor : graph.tensors) {
            if (!tensor.is_virtual && !tensor.baked && tensor.ragged_offsets.has_value() == ragged) {
                check_file(tensor, golden.file(tensor.uid), state == InputsOnly, problems);
            }
        }
    };
    check_each(false);
    if (problems.empty()) {
        golden.lay_out_batches(graph);
        check_each(true);
    }
    if (state == Complete && problems.empty()) {
        check_nans(graph, golden, problems);
    }
    return problems;
}

std::optional<std::string> why_no_oracle(const Graph& graph, const GoldenFiles& golden,
                                         const Metadata& metadata) {
    const bool is_a_program =
        graph.is_only_native() && graph.native->program() != nullptr && !metadata.no_cpu_reference;
    const auto missing = is_a_program ? std::nullopt : numerics::missing_feature(graph);
    if (!missing && !(metadata.no_cpu_reference && metadata.no_gpu_reference)) {
        return std::nullopt;
    }
    if (const auto state = golden.state(graph);
        state != GoldenFiles::State::None && state != GoldenFiles::State::InputsOnly) {
        return std::nullopt;
    }
    return "it has no golden outputs, and " +
           (missing ? "the reference lacks " + *missing : "its metadata rules out both references");
}

}  // namespace claimgate::lint
