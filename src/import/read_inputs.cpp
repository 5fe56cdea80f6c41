#include <algorithm>
#include <fstream>
#include <set>

#include "base/json_writer.hpp"
#include "base/unicode.hpp"
#include "catalog/case.hpp"
#include "graph/validate.hpp"
#include "import/import.hpp"
#include "import/logs.hpp"
#include "import/onnx/onnx.hpp"
#include "import/tree/naming.hpp"
#include "logs/lines.hpp"
#include "os/paths.hpp"

namespace claimgate::importing {
namespace {

std::string first_bytes(const fs::path& file) {
    std::string bytes(4096, '\0');
    std::ifstream stream(file, std::ios::binary);
    bytes.resize(stream.read(bytes.data(), std::ssize(bytes)).gcount());
    return bytes;
}

// A model starts with its IR version: field 1, a small integer.
bool starts_like_onnx(std::string_view bytes) {
    return bytes.size() > 2 && bytes[0] == '\x08' && bytes[1] > 0 && bytes[1] < ' ';
}

// Such as "run.log", "run.log.2.gz" or "commands.txt". A folder's other files may be gigabytes of weights.
bool is_named_like_a_log(const fs::path& file) {
    const std::string name = lowercase(file.filename().string()) + '.';
    return std::ranges::any_of(std::array{".log.", ".txt.", ".out.", ".err."},
                               [&](const char* part) { return name.find(part) != std::string::npos; });
}

std::vector<fs::path> sorted_entries(const fs::path& folder) {
    std::vector<fs::path> entries{fs::directory_iterator(folder), {}};
    std::erase_if(entries, [](const fs::path& entry) { return entry.filename().string().starts_with('.'); });
    std::ranges::sort(entries);
    return entries;
}

// What a person would call it: a folder's name for the "model.onnx" in it.
std::string name_of(const fs::path& path) {
    fs::path whole = os::full_path(path);
    whole = whole.has_filename() && whole.filename() != test_model ? whole : whole.parent_path();
    const std::string name = whole.filename().string();
    return fs::is_directory(whole) ? name : name.substr(0, name.find('.'));
}

// With the metadata and the golden data beside it, if it is a bundle.
Candidate graph_file(const fs::path& file) {
    const json::Document document = json::Document::load(file.string());
    Candidate candidate{.graph = std::string(document.text()), .origin = file.filename().string()};
    if (file.extension() != ".json") {
        const Graph graph = parse_graph(document.root());
        try {
            validate(graph);
        } catch (const Error& error) {
            throw Error({file.string()}, error.cause());
        }
        candidate.depth = depth_for(graph, false);
        return candidate;
    }
    const OpenBundle bundle(
        {.folder = file.has_parent_path() ? file.parent_path() : ".", .stem = file.stem().string()});
    const CaseEntry entry = bundle.is_stray() ? CaseEntry{} : bundle.entries().front();
    Case loaded = bundle.load(entry);
    if (entry.metadata != nullptr) {
        candidate.metadata = json::Writer().value(*entry.metadata).text();
    }
    if (loaded.golden.state(loaded.graph) == GoldenFiles::State::Complete) {
        loaded.golden.lay_out_batches(loaded.graph);
        for (const Tensor& tensor : loaded.graph.tensors) {
            if (!tensor.is_virtual && !tensor.baked) {
                const fs::path data = loaded.golden.file(tensor.uid);
                refuse_lfs_pointer(data);
                candidate.golden[tensor.uid] = read_file(data);
                if (std::ssize(candidate.golden[tensor.uid]) != tensor.storage_bytes()) {
                    throw Error({data.string()}, sformat("{} takes {}", tensor.label(),
                                                         counted(tensor.storage_bytes(), "byte")));
                }
            }
        }
    }
    if (!loaded.metadata.expected_rejection) {
        candidate.depth = loaded.metadata.declared_level ? Depth{*loaded.metadata.declared_level}
                                                         : depth_for(loaded.graph, !candidate.golden.empty());
    }
    return candidate;
}

std::string plugin_for(std::string_view kinds) {
    if (glob_matches("*ONNX*", kinds)) {
        return "onnxruntime";
    }
    if (glob_matches("*cuDNN*", kinds)) {
        return "cudnn --target sm_90";
    }
    return glob_matches("*MIOpen*", kinds) || glob_matches("*hipDNN*", kinds) ? "hipdnn" : "onednn";
}

class InputReader {
public:
    explicit InputReader(const ReadOptions& options) : options_(options) {}

    Input read(const fs::path& path) {
        findings_ = {};
        kinds_.clear();
        if (std::error_code ignored; path != "-" && !fs::exists(path, ignored)) {
            throw Error({path.string()}, "no such file or folder");
        }
        const bool is_folder = path != "-" && fs::is_directory(path);
        is_folder ? read_folder(path) : read_file(path);
        const std::string shown = path == "-" ? "standard input" : path.string();
        if (kinds_.empty()) {
            throw Error(
                {shown},
                is_folder
                    ? "the folder holds no ONNX model or test case, and no .log, .txt, .out "
                      "or .err file with a line to import"
                    : "this is no ONNX model or hipDNN graph, and has no line of a oneDNN "
                      "verbose log, no benchdnn problem, no MIOpenDriver command and no graph of cuDNN's");
        }
        const std::string kinds = join(kinds_, " and ");
        return {sformat("{}: {}", shown, kinds), plain_name(path == "-" ? "" : name_of(path)),
                std::move(findings_), plugin_for(kinds)};
    }

    void check_dims_were_used() const {
        for (const auto& [name, dimension] : options_.sizes.dimensions) {
            if (!onnx_.bound_dims.contains(name) && !options_.sizes.is_read(name)) {
                throw Error(
                    sformat("--dim {}={}: no model has an input with a symbolic dimension of that name", name,
                            join(dimension.values, ",")));
            }
        }
    }

private:
    void read_folder(const fs::path& folder) {
        for (const fs::path& entry : sorted_entries(folder)) {
            if (fs::is_directory(fs::symlink_status(entry))) {
                read_folder(entry);
            } else if (entry.extension() == ".onnx") {
                read_model(entry, "ONNX models");
            } else if (is_named_like_a_log(entry) && fs::is_regular_file(entry)) {
                read_log(entry);
            }
        }
    }

    void read_file(const fs::path& file) {
        // A pipe can be read only once, and only a log makes sense in one.
        const std::string start = file != "-" && fs::is_regular_file(file) ? first_bytes(file) : "";
        if (starts_like_onnx(start)) {
            read_model(file, "an ONNX model");
            return;
        }
        const bool is_json = trim(decode_text(start)).starts_with('{');
        const std::string text = is_json ? read_text(file) : "";
        if (text.find("\"nodes\"") == std::string::npos ||
            text.find("\"cudnn_frontend_version\"") != std::string::npos) {
            read_log(file);
        }
        if (is_json && kinds_.empty()) {
            findings_.candidates.push_back(graph_file(file));
            findings_.count({1});
            kinds_.insert("a hipDNN graph");
        }
    }

    void read_log(const fs::path& file) {
        LogReader reader(file == "-" ? "standard input" : file.string(), options_.skip_malformed_lines,
                         findings_);
        read_lines(file, {[&](std::string_view line) { reader.add_line(line); }});
        reader.finish();
        kinds_.insert(reader.kinds().begin(), reader.kinds().end());
    }

    void read_model(const fs::path& file, std::string_view kind) {
        const bool is_test = onnx_.read_test(file, name_of(file), findings_);
        if (!is_test) {
            onnx_.read_model(file, options_.sizes.combinations(), options_, findings_);
        }
        kinds_.insert(is_test ? "ONNX test cases" : kind);
    }

    const ReadOptions& options_;
    OnnxReader onnx_{options_.python};
    Findings findings_;
    std::set<std::string_view> kinds_;
};

}  // namespace

std::vector<Input> read_inputs(const std::vector<fs::path>& paths, const ReadOptions& options) {
    InputReader reader(options);
    std::vector<Input> inputs;
    inputs.reserve(paths.size());
    for (const fs::path& path : paths) {
        inputs.push_back(reader.read(path));
    }
    reader.check_dims_were_used();
    return inputs;
}

}  // namespace claimgate::importing
