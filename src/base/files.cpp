#include "base/files.hpp"

#include <array>
#include <fstream>

#include "base/error.hpp"
#include "base/temporary.hpp"
#include "base/text.hpp"
#include "base/unicode.hpp"
#include "os/paths.hpp"
#include "os/system.hpp"

namespace claimgate {
namespace {

constexpr std::string_view temporary_suffix = ".partial";

template <class Action>
auto naming(const fs::path& file, std::string_view verb, Action action) {
    try {
        return action();
    } catch (const std::system_error& failure) {
        throw Error({file.string()}, sformat("cannot {}: {}", verb, failure.code().message()));
    }
}

std::uint64_t size_of(const fs::path& file) {
    return naming(file, "read", [&] { return fs::file_size(file); });
}

void read_exactly(const fs::path& file, char* start, std::size_t size) {
    if (!naming(file, "read", [&] { return os::read_start(file, {start, size}); })) {
        throw Error({file.string()}, "cannot read: the file shrank meanwhile");
    }
}

}  // namespace

std::string read_file(const fs::path& file) {
    const std::uint64_t size = size_of(file);
    if (size > max_file_size) {
        throw Error({file.string()}, sformat("the file is {}; the limit is {}",
                                             byte_size(static_cast<double>(size)), byte_size(max_file_size)));
    }
    std::string bytes(size, '\0');
    read_exactly(file, bytes.data(), size);
    return bytes;
}

std::string read_text(const fs::path& file) {
    return decode_text(read_file(file));
}

void read_file_into(const fs::path& file, std::span<std::byte> bytes) {
    if (const std::uint64_t size = size_of(file); size != bytes.size()) {
        throw Error({file.string()},
                    sformat("the file holds {}, not {}", counted(size, "byte"), with_commas(bytes.size())));
    }
    read_exactly(file, reinterpret_cast<char*>(bytes.data()), bytes.size());
}

bool have_same_bytes(const fs::path& a, const fs::path& b) {
    std::ifstream first(a, std::ios::binary);
    std::ifstream second(b, std::ios::binary);
    if (std::error_code ignored; !first || !second) {
        return !fs::exists(fs::symlink_status(a, ignored)) && !fs::exists(fs::symlink_status(b, ignored));
    }
    using Piece = std::array<char, 1 << 15>;
    const auto next = [](std::ifstream& in, Piece& piece) {
        return std::string_view(piece.data(), in.read(piece.data(), std::ssize(piece)).gcount());
    };
    for (Piece ours, theirs; first && second;) {
        if (next(first, ours) != next(second, theirs)) {
            return false;
        }
    }
    return first.eof() && second.eof();
}

void replace_file(const fs::path& file, std::string_view content) {
    naming(file, "write", [&] {
        const fs::file_status old = fs::status(file);
        if (fs::exists(old) && !fs::is_regular_file(old)) {
            os::OutputFile(file, os::OutputFile::Mode::Truncate).write(content);  // Such as /dev/stdout.
            return;
        }
        // A rename would go through, as would root, so the mode has to be read.
        if (fs::exists(old) && (old.permissions() & fs::perms::owner_write) == fs::perms::none) {
            throw Error({file.string()}, "cannot write: the file is read-only");
        }
        const fs::path target = os::real_path(file);
        const TemporaryPath temporary(target.parent_path() / sformat(".{}.{}{}", target.filename().string(),
                                                                     os::process_id(), temporary_suffix));
        {
            os::OutputFile output(temporary.path(), os::OutputFile::Mode::Truncate);
            output.write(content);
            output.sync();
        }
        if (fs::exists(old)) {
            fs::permissions(temporary.path(), old.permissions());
        }
        os::rename_over(temporary.path(), target);
    });
}

void write_whole_folder(const fs::path& folder, const std::function<void(const fs::path& draft)>& fill) {
    // Discovery passes over a name that starts with a dot.
    const TemporaryPath draft(folder.parent_path() / sformat(".{}.{}{}", folder.filename().string(),
                                                             os::process_id(), temporary_suffix));
    create_folder(draft.path());
    fill(draft.path());
    naming(folder, "write", [&] {
        fs::remove_all(folder);
        fs::rename(draft.path(), folder);
    });
}

void remove_leftovers_in(const fs::path& folder, std::string_view name_ending) {
    std::error_code ignored;
    for (const auto& entry : fs::directory_iterator(folder, ignored)) {
        const std::string target = entry.path().stem().stem().string();
        if (entry.path().extension() == temporary_suffix && target.starts_with('.') &&
            target.ends_with(name_ending)) {
            fs::remove(entry.path(), ignored);
        }
    }
}

bool create_folder(const fs::path& folder) {
    return naming(folder, "create the folder", [&] { return fs::create_directories(folder); });
}

bool is_inside(const fs::path& path, const fs::path& folder) {
    const fs::path relative = path.lexically_relative(folder);
    return !relative.empty() && *relative.begin() != "..";
}

std::optional<fs::path> checkout_around(fs::path folder) {
    for (std::error_code ignored; !fs::exists(folder / ".git", ignored); folder = folder.parent_path()) {
        if (!folder.has_relative_path()) {
            return std::nullopt;
        }
    }
    return folder;
}

FileWriter::FileWriter(fs::path file, Mode mode)
    : path_(std::move(file)), file_(naming(path_, "write", [&] {
          if (path_.has_parent_path()) {
              fs::create_directories(path_.parent_path());
          }
          return os::OutputFile(path_, mode);
      })) {}

void FileWriter::write(std::string_view piece) {
    pending_ += piece;
    if (pending_.size() >= 1 << 16) {
        flush();
    }
}

void FileWriter::flush() {
    naming(path_, "write", [&] { file_.write(pending_); });
    pending_.clear();
}

}  // namespace claimgate
