#include "import/tree/tree_writes.hpp"

#include <optional>
#include <ranges>

#include "base/json_editor.hpp"
#include "base/text.hpp"
#include "catalog/discovery.hpp"
#include "import/tree/sweep_form.hpp"

namespace claimgate::importing {
namespace {

class Journal {
public:
    void write(const FolderWrite& write) {
        if (fs::exists(write.folder)) {
            write_files(write.folder, write);
            return;
        }
        make_folder(write.folder.parent_path());
        write_whole_folder(write.folder, [&](const fs::path& draft) { write_files(draft, write); });
        changes_.push_back({write.folder});
    }

    void roll_back() const {
        for (const auto& [path, old_content] : std::views::reverse(changes_)) {
            if (old_content) {
                replace_file(path, *old_content);
            } else {
                fs::remove_all(path);
            }
        }
    }

private:
    struct Change {
        fs::path path;
        std::optional<std::string> old_content;  // Nothing if the path is new.
    };

    void make_folder(const fs::path& folder) {
        if (!folder.empty() && !fs::is_directory(folder)) {
            make_folder(folder.parent_path());
            if (fs::create_directory(folder)) {
                changes_.push_back({folder});
            }
        }
    }

    void write_files(const fs::path& folder, const FolderWrite& write) {
        for (const auto& [name, content] : write.files) {
            const fs::path file = folder / name;
            make_folder(file.parent_path());
            Change change{file, fs::exists(file) ? std::optional(read_file(file)) : std::nullopt};
            content ? replace_file(file, *content) : static_cast<void>(fs::remove(file));
            changes_.push_back(std::move(change));
        }
    }

    std::vector<Change> changes_;
};

}  // namespace

void write_all(const std::vector<FolderWrite>& writes) {
    Journal journal;
    try {
        for (const FolderWrite& write : writes) {
            journal.write(write);
        }
    } catch (const fs::filesystem_error& failure) {
        journal.roll_back();
        throw Error({failure.path1().string()}, "cannot write: " + failure.code().message());
    } catch (...) {
        journal.roll_back();
        throw;
    }
    for (const FolderWrite& write : writes) {
        // It fails unless the folder is empty.
        if (std::error_code ignored; !fs::is_symlink(write.folder) && fs::remove(write.folder, ignored) &&
                                     !fs::is_symlink(write.folder.parent_path())) {
            fs::remove(write.folder.parent_path(), ignored);
        }
    }
}

std::string with_cases_removed(const std::string& sweep, const std::set<std::string>& ids) {
    const json::Document document(sweep, "sweep.json");
    const std::string_view whole = document.text();
    std::string text;
    std::size_t end = 0;
    bool has_kept_one = false;
    for (const json::Value& entry : document.root()["cases"].items()) {
        const std::string_view source = entry.source_text();
        const auto start = static_cast<std::size_t>(source.data() - whole.data());
        const bool is_kept = !ids.contains(entry.text("id"));
        // What lies before an entry is the list's opening, or else a comma.
        text += end == 0 || (is_kept && has_kept_one) ? whole.substr(end, start - end) : "";
        text += is_kept ? source : "";
        has_kept_one = has_kept_one || is_kept;
        end = start + source.size();
    }
    return text.append(whole.substr(end));
}

std::string with_cases_added(const std::string& sweep, const std::vector<std::string>& cases) {
    const json::Document document(sweep, "sweep.json");
    const json::Value& list = document.root()["cases"];
    const bool is_empty = list.items().empty();

    const std::string margin = "    ";
    std::string added;
    for (const std::string& entry : cases) {
        added += sformat("{}\n{}{}", is_empty && added.empty() ? "" : ",", margin,
                         laid_out(json::Document(entry, "").root(), margin));
    }
    added += is_empty ? "\n  " : "";
    const bool has_crlf = sweep.find("\r\n") != std::string::npos;
    json::Editor editor(document);
    editor.append(list, has_crlf ? join(split(added, '\n'), "\r\n") : added);
    return editor.text();
}

}  // namespace claimgate::importing
