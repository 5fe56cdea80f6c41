#include <algorithm>

#include "cli/command.hpp"
#include "cli/common_flags.hpp"
#include "cli/shell.hpp"
#include "host/fleet.hpp"
#include "import/tree/naming.hpp"
#include "os/paths.hpp"
#include "project/starter.hpp"
#include "report/console.hpp"

namespace claimgate::cli {
namespace {

class Init : public Command {
public:
    void declare(Flags& flags) override {
        flags.values("model", "MODEL", paths_, "An ONNX file, or a PyTorch program's .py").required();
        declare_sizes(flags, sizes_);
        flags.value("--python", "PATH", python_, "The interpreter that has the runtimes (default: python3)")
            .environment("CLAIMGATE_PYTHON");
    }

    int run() override {
        const fs::path manifest = manifest_file_name;
        if (fs::exists(manifest)) {
            throw Error({manifest.string()},
                        "there is a project here already; add a [[model]] to this file instead");
        }
        const std::vector<project::StarterModel> models = read_models();
        const std::vector<project::Runtime> runtimes = find_runtimes();
        const project::Starter starter = project::starter_for(models, sizes_, runtimes);
        const fs::path top = checkout_around(fs::current_path()).value_or(fs::current_path());
        const std::string workflow_text =
            project::workflow_for(fs::current_path().lexically_relative(top), runtimes);

        replace_file(manifest, starter.manifest);
        console_.line(sformat("Wrote {}, with {}.", manifest.string(), counted(models.size(), "model")));
        const fs::path workflow = fs::proximate(top / ".github" / "workflows" / "claimgate.yml");
        if (fs::exists(workflow)) {
            console_.safe_lines(sformat("Left {} as it is.", workflow.string()));
        } else {
            create_folder(workflow.parent_path());
            replace_file(workflow, workflow_text);
            console_.safe_lines(sformat("Wrote {}. It needs the repository variable CLAIMGATE_WHEEL_URL.",
                                        workflow.string()));
        }
        print_sizes("These sizes are guesses. Change them to the ones that you serve:", starter.guessed);
        print_sizes("These sizes are still needed. Add them to the manifest:", starter.needed);
        console_.line("Next, make the cases and claim what works:");
        console_.safe_lines(typed_program(program_name()) + " sync --claim", "  ");
        return exit_passed;
    }

private:
    static bool is_program(const fs::path& path) { return path.extension() == ".py"; }

    std::vector<project::StarterModel> read_models() const {
        sizes_.combinations();  // Only to report a fault in a formula.
        importing::OnnxReader reader(python_);
        std::vector<project::StarterModel> models;
        std::set<std::string> names;
        std::set<std::string> symbols;
        for (const fs::path& path : paths_) {
            if (!fs::is_regular_file(path)) {
                throw Error({path.string()}, "no such file");
            }
            const fs::path folder = os::full_path(path).parent_path();
            // Many a model is the "model.onnx" of a folder that has its name.
            const bool is_named_by_folder = path.stem() == "model" && paths_.size() > 1;
            const std::string stem =
                importing::plain_name((is_named_by_folder ? folder.filename() : path.stem()).string())
                    .substr(0, 60);
            std::string name = stem;
            for (int attempt = 2; !names.insert(lowercase(name)).second; ++attempt) {
                name = sformat("{}_{}", stem, attempt);
            }
            models.push_back({name, (fs::proximate(folder) / path.filename()).lexically_normal(),
                              is_program(path) ? std::vector<importing::Symbol>() : reader.symbols_of(path)});
            std::ranges::transform(models.back().symbols, std::inserter(symbols, symbols.end()),
                                   &importing::Symbol::name);
        }
        for (const auto& [name, dimension] : sizes_.dimensions) {
            if (!symbols.contains(name)) {
                throw Error(dimension.place,
                            unknown_word("dimension", name,
                                         std::vector<std::string_view>(symbols.begin(), symbols.end())));
            }
        }
        return models;
    }

    // Those of `wanted` that load, or else the first.
    void add_runtimes(const std::vector<project::Runtime>& wanted,
                      std::vector<project::Runtime>& found) const {
        const std::size_t earlier = found.size();
        for (project::Runtime runtime : wanted) {
            try {
                const Fleet fleet({.articles = {runtime.plugin}, .python = python_});
                runtime.version = fleet.plugins().front()->info().library_version;
                console_.safe_lines(sformat("Found {} {}.", runtime.package, runtime.version));
                found.push_back(runtime);
            } catch (const Interrupted&) {
                throw;
            } catch (const Error&) {
                console_.safe_lines(
                    sformat("Found no {0} that loads; `claimgate engines --plugin {1}` says why.",
                            runtime.package, runtime.plugin));
            }
        }
        if (found.size() == earlier) {
            found.push_back(wanted.front());
            console_.line(console_.styled(
                Style::Yellow, sformat("Run `pip install {}` before you go on.", wanted.front().package)));
        }
    }

    std::vector<project::Runtime> find_runtimes() const {
        std::vector<project::Runtime> found;
        if (!std::ranges::all_of(paths_, is_program)) {
            add_runtimes({{"onnxruntime", "onnxruntime"}, {"openvino", "openvino"}}, found);
        }
        if (std::ranges::any_of(paths_, is_program)) {
            add_runtimes({{"pytorch", "torch"}}, found);
        }
        return found;
    }

    void print_sizes(std::string_view heading, const std::vector<std::string>& lines) const {
        if (!lines.empty()) {
            console_.line(console_.styled(Style::Yellow, heading));
            console_.safe_lines(join(lines, "\n"), "  ", "  ");
        }
    }

    std::vector<fs::path> paths_;
    Sizes sizes_;
    std::optional<std::string> python_;
    const Console console_{stdout};
};

const Registration init_command({"init",
                                 "Start a project: write a manifest for these models, and a GitHub workflow",
                                 make<Init>, "model.onnx"});

}  // namespace
}  // namespace claimgate::cli
