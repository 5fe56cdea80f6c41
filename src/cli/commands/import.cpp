#include "import/import.hpp"

#include "cli/command.hpp"
#include "cli/common_flags.hpp"
#include "cli/import_target.hpp"
#include "report/progress.hpp"

namespace claimgate::cli {
namespace {

using namespace importing;

class Import : public Command {
public:
    void declare(Flags& flags) override {
        flags
            .values("input", "INPUT", paths_,
                    "An ONNX model, a folder of ONNX test cases, a oneDNN, MIOpen or cuDNN log, benchdnn "
                    "problems, "
                    "or a hipDNN graph")
            .required();
        target_.declare(flags);
        declare_sizes(flags, options_.sizes);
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
        Progress progress(stderr);
        options_.on_progress = [&](double share, const std::string& file) {
            progress.show(share, "reading " + file);
        };
        std::vector<Input> inputs = read_inputs(paths_, options_);
        progress.hide();
        return target_.add(std::move(inputs));
    }

private:
    std::vector<fs::path> paths_;
    std::optional<fs::path> inputs_;
    ReadOptions options_;
    ImportTarget target_;
};

const Registration import_command({"import", "Add the graphs of models, logs and graph files to a tree",
                                   make<Import>, "model.onnx --dim batch=1 --into graphs"});

}  // namespace
}  // namespace claimgate::cli
