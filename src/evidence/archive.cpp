#include "evidence/archive.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <set>

#include <archive.h>
#include <archive_entry.h>

#include "base/error.hpp"
#include "os/system.hpp"

namespace claimgate::evidence {
namespace {

using Handle = std::unique_ptr<archive, int (*)(archive*)>;
using Entry = std::unique_ptr<archive_entry, void (*)(archive_entry*)>;

constexpr std::size_t max_name_length = 128;

// A warning counts too: libarchive reports a zip's bad checksum as one.
la_ssize_t checked(const Handle& handle, la_ssize_t result, std::string_view trouble) {
    if (result < 0) {
        const char* cause = archive_error_string(handle.get());
        throw Error(sformat("{}: {}", trouble, trim(cause != nullptr ? cause : "it is damaged")));
    }
    return result;
}

la_ssize_t append_to_string(archive* /*writer*/, void* target, const void* bytes, std::size_t size) {
    static_cast<std::string*>(target)->append(static_cast<const char*>(bytes), size);
    return static_cast<la_ssize_t>(size);
}

bool is_plain_name(std::string_view name) {
    return !name.empty() && name.size() <= max_name_length && !name.starts_with('.') &&
           !name.ends_with('.') && std::ranges::all_of(name, is_plain_character);
}

class Unpacker {
public:
    explicit Unpacker(std::string_view bytes) {
        archive_read_support_filter_gzip(reader_.get());
        archive_read_support_format_tar(reader_.get());
        archive_read_support_format_zip_seekable(reader_.get());
        check(archive_read_open_memory(reader_.get(), bytes.data(), bytes.size()));
        if (archive_filter_count(reader_.get()) > 2) {
            throw Error("the archive is compressed more than once");
        }
    }

    Archive read_all() {
        archive_entry* entry = nullptr;
        for (std::uint64_t count = 1; check(archive_read_next_header(reader_.get(), &entry)) != ARCHIVE_EOF;
             ++count) {
            if (count > max_members) {
                throw Error(sformat("the archive has more than {}", counted(max_members, "member")));
            }
            read(entry);
        }
        return std::move(archive_);
    }

private:
    la_ssize_t check(la_ssize_t result) const {
        return checked(reader_, result, "the archive cannot be read");
    }

    [[noreturn]] void refuse(std::string_view cause) const {
        throw Error(sformat("the member \"{}\" {}", printable(path_.substr(0, 2 * max_name_length)), cause));
    }

    void read(archive_entry* entry) {
        const char* path = archive_entry_pathname(entry);
        path_ = path != nullptr ? path : "";
        if (archive_entry_symlink(entry) != nullptr || archive_entry_hardlink(entry) != nullptr ||
            archive_entry_filetype(entry) == AE_IFLNK) {
            refuse("is a link");
        }
        // Packing the folder again with tar or zip adds an entry for the folder, and maybe a "./".
        const bool is_folder = archive_entry_filetype(entry) == AE_IFDIR && archive_entry_size(entry) == 0;
        if (!is_folder && archive_entry_filetype(entry) != AE_IFREG) {
            refuse("is not a plain file");
        }
        std::string_view name = path_;
        name.remove_prefix(name.starts_with("./") ? 2 : 0);
        name.remove_suffix(is_folder && name.ends_with('/') ? 1 : 0);
        const std::vector<std::string_view> parts = split(name, '/');
        if (parts.size() != (is_folder ? 1 : 2) || !std::ranges::all_of(parts, is_plain_name)) {
            refuse("has an unsafe name; only FOLDER/FILE, in letters, digits, `_`, `-` and `.`, is read");
        }
        if (!archive_.folder.empty() && archive_.folder != parts.front()) {
            refuse("lies outside the folder of the others");
        }
        archive_.folder = parts.front();
        // On Windows and macOS, names that differ only in case are one file.
        if (!seen_.insert(lowercase(name)).second) {
            refuse("appears twice");
        }
        if (!is_folder) {
            archive_.members.emplace(parts.back(), read_content(archive_entry_size(entry)));
        }
    }

    std::string read_content(std::uint64_t declared_size) {
        const std::uint64_t limit = path_.ends_with(".jsonl") ? max_jsonl_size : max_member_size;
        const auto require_room = [&](std::uint64_t size) {
            if (size > limit) {
                refuse("is larger than its limit of " + byte_size(static_cast<double>(limit)));
            }
            if (total_ + size > max_total_size) {
                refuse("takes the archive past its limit of " + byte_size(max_total_size));
            }
        };
        require_room(declared_size);
        std::string content;
        std::array<char, 1 << 16> buffer{};
        while (const auto count = check(archive_read_data(reader_.get(), buffer.data(), buffer.size()))) {
            require_room(content.size() + count);  // A zip may hold more than it declares.
            content.append(buffer.data(), count);
        }
        total_ += content.size();
        return content;
    }

    Handle reader_{archive_read_new(), archive_read_free};
    Archive archive_;
    std::string path_;
    std::set<std::string> seen_;
    std::uint64_t total_ = 0;
};

}  // namespace

Format default_format() {
    return os::platform() == "windows" ? Format::Zip : Format::TarGz;
}

bool is_plain_character(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
           c == '-' || c == '.';
}

bool looks_like_archive(std::string_view start) {
    return start.starts_with("\x1f\x8b") || start.starts_with("PK\x03\x04");
}

std::string pack(const Archive& archive, Format format) {
    std::string bytes;
    const Handle writer(archive_write_new(), archive_write_free);
    const auto check = [&](la_ssize_t result) { checked(writer, result, "cannot pack the archive"); };
    if (format == Format::Zip) {
        check(archive_write_set_format_zip(writer.get()));
    } else {
        check(archive_write_set_format_pax_restricted(writer.get()));
        check(archive_write_add_filter_gzip(writer.get()));
        check(archive_write_set_options(writer.get(), "gzip:!timestamp"));
    }
    check(archive_write_set_bytes_in_last_block(writer.get(), 1));
    check(archive_write_open(writer.get(), &bytes, nullptr, append_to_string, nullptr));
    for (const auto& [name, content] : archive.members) {
        const Entry entry(archive_entry_new(), archive_entry_free);
        archive_entry_set_pathname(entry.get(), sformat("{}/{}", archive.folder, name).c_str());
        archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
        archive_entry_set_size(entry.get(), std::ssize(content));
        check(archive_write_header(writer.get(), entry.get()));
        check(archive_write_data(writer.get(), content.data(), content.size()));
    }
    check(archive_write_close(writer.get()));
    return bytes;
}

Archive unpack(std::string_view bytes) {
    if (!looks_like_archive(bytes)) {
        throw Error("this is neither a tar.gz nor a zip archive");
    }
    return Unpacker(bytes).read_all();
}

}  // namespace claimgate::evidence
