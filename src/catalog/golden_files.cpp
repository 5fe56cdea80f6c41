#include "catalog/golden_files.hpp"

#include <algorithm>

#include "graph/batches.hpp"
#include "tensor/generate.hpp"

namespace claimgate {
namespace {

bool needs_file(const Tensor& tensor) {
    return !tensor.is_virtual && !tensor.baked;
}

}  // namespace

std::optional<std::string> hash_in_lfs_pointer(const fs::path& file) {
    constexpr std::uintmax_t longest_pointer = 1024;
    constexpr std::string_view before_hash = "\noid sha256:";
    constexpr std::size_t hash_digits = 64;
    std::error_code missing;
    const std::string text = fs::file_size(file, missing) <= longest_pointer ? read_file(file) : "";
    const std::size_t at = text.find(before_hash);
    if (!text.starts_with("version https://git-lfs.github.com/spec/") || at == std::string::npos) {
        return std::nullopt;
    }
    return text.substr(at + before_hash.size(), hash_digits);
}

void refuse_lfs_pointer(const fs::path& file) {
    if (hash_in_lfs_pointer(file)) {
        throw Error({file.string()}, "this is a Git LFS pointer, and not the data; run `git lfs pull`");
    }
}

GoldenFiles::GoldenFiles(const Bundle& bundle, const json::Value* entry) {
    if (entry == nullptr) {
        folder_ = bundle.folder;
        prefix_ = bundle.stem + '.';
    } else if (const json::Value* golden = entry->given("golden")) {
        const json::Value& written = (*golden)["path"];
        const fs::path path = fs::path(written.string()).lexically_normal();
        if (path.empty() || path.has_root_path() || *path.begin() == "..") {
            written.fail("golden.path must lead to a place inside the sweep's folder");
        }
        folder_ = (bundle.folder / path).parent_path();
        declared_path_ = path.generic_string();
    }
}

fs::path GoldenFiles::file(Uid uid) const {
    return folder_ / sformat("{}tensor{}.bin", prefix_, uid);
}

std::vector<fs::path> GoldenFiles::missing_files(const Graph& graph) const {
    std::vector<fs::path> missing;
    for (const Tensor& tensor : graph.tensors) {
        if (needs_file(tensor) && !fs::exists(file(tensor.uid))) {
            missing.push_back(file(tensor.uid));
        }
    }
    return missing;
}

void GoldenFiles::read(const Graph& graph, const TensorSpans& buffers) const {
    for (const auto& [uid, bytes] : buffers) {
        if (const Tensor& tensor = graph.tensor(uid); tensor.baked) {
            generate(tensor, *tensor.baked, bytes);
        } else {
            refuse_lfs_pointer(file(uid));
            read_file_into(file(uid), bytes);
        }
    }
}

TensorData GoldenFiles::read(const Graph& graph, const std::vector<const Tensor*>& tensors) const {
    TensorData data = allocate(tensors);
    read(graph, spans_of(data));
    return data;
}

void GoldenFiles::require_none(const Graph& graph) const {
    if (state(graph) != State::None) {
        throw Error({folder_.string()},
                    "a case with expected_rejection is never run, so it cannot have golden data");
    }
}

void GoldenFiles::lay_out_batches(Graph& graph) const {
    const TensorData stored = read(graph, batch_inputs(graph));
    claimgate::lay_out_batches(graph, views_of(stored));
}

GoldenFiles::State GoldenFiles::state(const Graph& graph) const {
    if (!has_location()) {
        return State::None;
    }
    const std::vector<fs::path> missing = missing_files(graph);
    const bool has_pointer = fs::exists(pointer_file()) || std::ranges::any_of(missing, [](fs::path file) {
                                 return fs::exists(file += ".dvc");
                             });
    if (std::ssize(missing) == std::ranges::count_if(graph.tensors, needs_file)) {
        return has_pointer || !declared_path_.empty() || fs::exists(provenance_file()) ? State::NotPulled
                                                                                       : State::None;
    }
    if (missing.empty()) {
        return State::Complete;
    }
    const auto outputs = graph.outputs();
    const bool just_outputs_missing =
        std::ranges::equal(missing, outputs, {}, {}, [&](const Tensor* output) { return file(output->uid); });
    return just_outputs_missing && !has_pointer ? State::InputsOnly : State::Partial;
}

}  // namespace claimgate
