#pragma once

#include <string>

#include "base/files.hpp"
#include "catalog/bundle.hpp"
#include "graph/graph.hpp"
#include "tensor/buffer.hpp"

namespace claimgate {

// The SHA-256 of the data, if the file only stands in for that, as it does in a clone made without Git LFS.
std::optional<std::string> hash_in_lfs_pointer(const fs::path& file);
// Throws an Error if it does.
void refuse_lfs_pointer(const fs::path& file);

// Where a case's stored tensors are, if it has any.
class GoldenFiles {
public:
    enum class State {
        None,        // The case never had data.
        NotPulled,   // It has, by a DVC pointer, a `golden` entry or its provenance, but no file is here.
        InputsOnly,  // Every input and no output.
        Complete,
        Partial,
    };

    GoldenFiles() = default;
    // `entry` is the sweep's entry for the case, or null for a single graph. Touches no file.
    GoldenFiles(const Bundle& bundle, const json::Value* entry);

    // False for a sweep case with no `golden` entry.
    bool has_location() const { return !folder_.empty(); }
    fs::path file(Uid uid) const;
    // The DVC file that stands for all of them. Each may have its own instead, with `.dvc` after its name.
    fs::path pointer_file() const { return folder_ / (prefix_ + "tensors.dvc"); }
    // What `golden write` says of the files. A name that ends in .json would be taken for a graph.
    fs::path provenance_file() const { return folder_ / (prefix_ + "tensors.provenance"); }
    // Whether DVC keeps this tensor's file.
    bool has_pointer_for(Uid uid) const {
        return fs::exists(pointer_file()) || fs::exists(file(uid) += ".dvc");
    }
    // What a sweep's entry gives as the place. Empty if there is none.
    const std::string& declared_path() const { return declared_path_; }

    // Looks for the files without opening them. Virtual tensors and baked scalars need none.
    State state(const Graph& graph) const;
    std::vector<fs::path> missing_files(const Graph& graph) const;
    // Throws an Error if there is any, for a case that is never run.
    void require_none(const Graph& graph) const;

    // These throw an Error if a file has the wrong size, or is a Git LFS pointer. A baked scalar has its
    // value from the graph.
    void read(const Graph& graph, const TensorSpans& buffers) const;
    TensorData read(const Graph& graph, const std::vector<const Tensor*>& tensors) const;
    // By the stored offsets and lengths. Only then are the sizes of ragged tensors known.
    void lay_out_batches(Graph& graph) const;

private:
    fs::path folder_;
    std::string prefix_;
    std::string declared_path_;
};

}  // namespace claimgate
