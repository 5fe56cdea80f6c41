#include "verify/kept_failure.hpp"

#include <algorithm>

#include "base/hash.hpp"
#include "base/json_writer.hpp"
#include "verify/case_data.hpp"

namespace claimgate {
namespace {

// NumPy's format 1.0, for row-major float64.
void write_npy(const fs::path& file, const Dims& dims, const Buffer<double>& numbers) {
    constexpr std::string_view magic("\x93NUMPY\x01\x00", 8);
    std::string header =
        sformat("{{'descr': '<f8', 'fortran_order': False, 'shape': ({},)}}", join(dims, ", "));
    header.append(63 - (magic.size() + 2 + header.size()) % 64, ' ').push_back('\n');
    FileWriter writer(file);
    writer.write(sformat("{}{:c}{:c}{}", magic, static_cast<char>(header.size() & 0xff),
                         static_cast<char>(header.size() >> 8), header));
    writer.write(numbers.raw());
    writer.flush();
}

// Readable, and different for every case and engine even where their test names are the same.
std::string folder_name(const Case& subject, const std::string& engine) {
    constexpr std::size_t most_characters = 120;
    std::string name = sformat("{}.{}", subject.test_name, engine);
    std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
    return sformat("{}_{:08x}", name.substr(name.size() - std::min(name.size(), most_characters)),
                   fnv1a(subject.key + '\n' + engine) >> 32);
}

std::string metadata_text(const KeptFailure& failure) {
    const Metadata& metadata = failure.subject.metadata;
    const std::array buffer_keys{std::pair{"aliases", metadata.aliases},
                                 std::pair{"start_offsets", metadata.start_offsets},
                                 std::pair{"live_rows", metadata.live_rows}};
    const bool has_buffer_keys =
        std::ranges::any_of(buffer_keys, [](const auto& key) { return key.second != nullptr; });
    json::Writer writer(json::Layout::Indented);
    writer.begin_object()
        .field("format_version", has_buffer_keys ? 2 : metadata.format_version)
        .field("enforcement_level", "full")
        .field("seed", static_cast<std::int64_t>(metadata.seed))
        .field("no_cpu_reference", metadata.no_cpu_reference)
        .field("sample", metadata.sample)
        .field("generator", "claimgate run --keep-failures")
        .field("reference_source", failure.expects_golden_data ? "golden data" : "claimgate")
        .field("kept_from", failure.subject.key)
        .field("engine", failure.engine)
        .field("failure", failure.reason);
    for (const auto& [key, list] : buffer_keys) {
        if (list != nullptr) {
            writer.field(key, *list);
        }
    }
    if (metadata.inputs != nullptr) {
        writer.field("inputs", *metadata.inputs);
    }
    // Metadata has room for one tolerance, so a configuration's other rules are not carried over.
    if (failure.tolerances.size() == failure.subject.graph.outputs().size()) {
        const numerics::Tolerance& tolerance =
            std::ranges::min_element(failure.tolerances, {}, [](const auto& each) {
                return each.second.absolute;
            })->second;
        writer.key("tolerance")
            .begin_object()
            .field("absolute", tolerance.absolute)
            .field("relative", tolerance.relative)
            .end_object();
    }
    return writer.end_object().line();
}

std::string_view as_text(std::span<const std::byte> bytes) {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// They take several float64 copies of each output, so a large graph goes without.
void write_arrays(const KeptFailure& failure, const fs::path& folder) {
    constexpr std::int64_t most_elements = 1 << 24;
    const Graph& graph = failure.subject.graph;
    const auto is_large = [](const Tensor* output) { return output->element_count() > most_elements; };
    if (failure.subject.metadata.sample || std::ranges::any_of(graph.outputs(), is_large)) {
        return;
    }
    for (const auto& [uid, array] : numerics::collect(graph, failure.expect)) {
        const Tensor& tensor = graph.tensor(uid);
        const auto npy_file = [&](std::string_view what) {
            return folder / sformat("tensor{}.{}.npy", tensor.uid, what);
        };
        const Array wanted = rearranged(array, packed_strides(array.dims));
        write_npy(npy_file("expected"), wanted.dims, wanted.values);
        write_npy(npy_file("actual"), wanted.dims,
                  to_array(tensor, failure.tensors.at(uid), Box::whole(wanted.dims), wanted.strides).values);
        if (!failure.tolerances.contains(uid)) {
            write_npy(npy_file("allowed"), wanted.dims, wanted.errors);
        }
    }
}

}  // namespace

fs::path KeptFailure::save(const fs::path& parent) const {
    if (!subject.metadata.weights_file.empty()) {
        throw Error("that would copy the model's weights");
    }
    fs::path folder = parent / folder_name(subject, engine);
    write_whole_folder(folder, [&](const fs::path& draft) {
        const auto tensor_file = [&](Uid uid) { return draft / sformat("case.tensor{}.bin", uid); };
        replace_file(draft / "case.json", json::Writer(json::Layout::Indented).value(subject.source).line());
        replace_file(draft / "case.meta.json", metadata_text(*this));
        for (const Tensor* input : subject.graph.inputs()) {
            replace_file(tensor_file(input->uid), as_text(tensors.at(input->uid)));
        }
        for (const Tensor* output :
             expects_golden_data ? subject.graph.outputs() : std::vector<const Tensor*>()) {
            replace_file(tensor_file(output->uid),
                         subject.golden.read(subject.graph, std::vector{output}).at(output->uid).raw());
        }
        write_arrays(*this, draft);
    });
    return folder;
}

}  // namespace claimgate
