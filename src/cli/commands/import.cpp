#include "import/import.hpp"

#include <algorithm>

#include "cli/command.hpp"
#include "cli/import_target.hpp"
#include "host/plugin_files.hpp"

namespace claimgate::cli {
namespace {

using namespace importing;

// Of those that ship, oneDNN's is the one that needs no special hardware and takes the most graphs.
std::string_view suggested_plugin() {
    const std::vector<fs::path> shipped = plugins_in(shipped_plugin_folder());
    return std::ranges::find(shipped, "onednn", &fs::path::stem) != shipped.end() ? "onednn" : "example";
}

class Import : public Command {
public:
    void declare(Flags& flags) override {
        flags
            .values("input", "INPUT", paths_,
                    "An ONNX model, a folder of ONNX test cases, a oneDNN or MIOpen log, benchdnn problems, "
                    "or a hipDNN graph")
            .required();
        target_.declare(flags);
        flags.call_each("--dim", "NAME=N,...", "The extents of a model's symbolic dimension; repeats",
                        [this](const std::string& word) { take_dim(word); });
        flags.value("--inputs", "FILE", inputs_,
                    "An .npz of real inputs for the whole model, by their names");
        flags.toggle("--seeded-weights", options_.seeds_weights,
                     "Draw a whole model's weights, so that its case needs no file");
        flags.value("--python", "PATH", options_.python, "The interpreter that reads ONNX (default: python3)")
            .environment("CLAIMGATE_PYTHON");
        flags.toggle("--skip-malformed", options_.skip_malformed_lines,
                     "Count the lines of a log that make no sense, instead of stopping at the first");
    }

    int run() override {
        options_.inputs = inputs_.value_or("");
        return target_.add(read_inputs(paths_, options_), sformat("--plugin {}", suggested_plugin()));
    }

private:
    void take_dim(const std::string& word) {
        const std::size_t equals = word.rfind('=');
        const std::string_view list =
            equals != std::string::npos ? std::string_view(word).substr(equals + 1) : "";
        const auto is_extent = [](std::string_view extent) {
            return parse_integer(extent).value_or(-1) >= 0;
        };
        if (equals == 0 || list.empty() || !std::ranges::all_of(split(list, ','), is_extent)) {
            throw Error(
                sformat("\"{}\" must be a name, = and whole numbers, such as batch=8 or batch=1,2,8", word));
        }
        for (const std::string_view extent : split(list, ',')) {
            options_.dims[word.substr(0, equals)].push_back(*parse_integer(extent));
        }
    }

    std::vector<fs::path> paths_;
    std::optional<fs::path> inputs_;
    ReadOptions options_;
    ImportTarget target_;
};

const Registration import_command({"import", "Add the graphs of models, logs and graph files to a tree",
                                   make<Import>, "model.onnx --dim batch=1 --into graphs"});

}  // namespace
}  // namespace claimgate::cli
