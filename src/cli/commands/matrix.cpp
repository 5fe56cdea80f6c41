#include "report/matrix/matrix.hpp"

#include <algorithm>

#include "cli/command.hpp"
#include "cli/common_flags.hpp"
#include "cli/shell.hpp"
#include "host/targets.hpp"
#include "report/console.hpp"

namespace claimgate::cli {
namespace {

constexpr auto matrix_formats = spell<matrix::Format>("format", "md", "html");

// Where the file first differs from `fresh`. Git may turn line ends on checkout, so they do not count.
std::optional<Place> first_stale_line(const fs::path& file, const std::string& fresh) {
    std::string committed = fs::exists(file) ? read_text(file) : "";
    std::erase(committed, '\r');
    if (committed == fresh) {
        return std::nullopt;
    }
    const auto lines = std::count(committed.begin(), std::ranges::mismatch(committed, fresh).in1, '\n');
    return Place{file.string(), static_cast<int>(lines) + 1, 1};
}

class Matrix : public Command {
public:
    void declare(Flags& flags) override {
        tree_.declare(flags);
        flags.choice("--format", matrix_formats, format_,
                     "The default is md, or html for a FILE that ends in .html");
        flags.value("--output,-o", "FILE", output_, "Write here instead of to standard output");
        flags.value("--config", "PATH", config_,
                    "Where the expected failures are (default: TREE/.claimgate)");
        flags.values("--target", "ARCH|FILE", targets_,
                     "Its claims are enforced only on a description (default: the manifest's); repeats");
        flags.value("--check", "FILE", check_, "Write nothing, and fail if this file is out of date");
    }

    int run() override {
        if (output_ && check_) {
            throw Error("--check writes nothing, so it cannot go with --output");
        }
        if (config_ && !fs::exists(*config_)) {
            throw Error({config_->string()}, "no such file or folder");
        }
        const fs::path tree = tree_.get();
        const bool named_html = output_.value_or(check_.value_or("")).extension() == ".html";
        const matrix::Format format =
            format_.value_or(named_html ? matrix::Format::Html : matrix::Format::Markdown);
        matrix::Matrix claims = matrix::read_matrix(tree, config_, format);
        claims.described_archs = described_archs(tree);
        if (claims.rows.empty() && claims.errors.empty()) {
            throw Error({tree.string()}, "there is no case in this folder that could be claimed");
        }
        const std::string text = format == matrix::Format::Html ? to_html(claims) : to_markdown(claims);
        if (output_) {
            FileWriter file(*output_);
            file.write(text);
            file.flush();
        } else if (!check_) {
            std::fwrite(text.data(), 1, text.size(), stdout);
        } else if (const auto place = first_stale_line(*check_, text)) {
            claims.errors.push_back(
                sformat("{}: the matrix is out of date; run {} matrix {} --format {} -o {}{}",
                        place->describe(), typed_program(program_name()), typed_argument(tree.string()),
                        matrix_formats[format], typed_argument(check_->string()),
                        config_ ? " --config " + typed_argument(config_->string()) : ""));
        }
        std::fflush(stdout);
        const Console errors(stderr);
        for (const std::string& error : claims.errors) {
            errors.safe_lines(error, errors.styled(Style::Red, "error: "), "  ");
        }
        return claims.errors.empty() ? exit_passed : exit_failed;
    }

private:
    std::set<std::string> described_archs(const fs::path& tree) const {
        std::vector<std::string> targets = targets_;
        if (const std::optional<Manifest> manifest =
                targets.empty() ? Manifest::of_tree(tree) : std::nullopt) {
            for (const Manifest::Engine& engine : manifest->engines) {
                std::ranges::copy(engine.setup.targets, std::back_inserter(targets));
            }
        }
        std::erase(targets, present_device);
        std::set<std::string> archs;
        std::ranges::transform(targets, std::inserter(archs, archs.end()), arch_of_target);
        return archs;
    }

    TreeArgument tree_;
    std::vector<std::string> targets_;
    std::optional<matrix::Format> format_;
    std::optional<fs::path> config_;
    std::optional<fs::path> output_;
    std::optional<fs::path> check_;
};

const Registration matrix_command({"matrix", "Render the claims as Markdown or as one HTML page",
                                   make<Matrix>, "graphs -o matrix.html"});

}  // namespace
}  // namespace claimgate::cli
