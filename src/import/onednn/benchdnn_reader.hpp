#pragma once

#include <functional>
#include <map>
#include <string>

#include "base/files.hpp"

namespace claimgate::importing {

// Reads benchdnn's command lines and batch files, where an option holds until the next --reset.
class BenchdnnReader {
public:
    // Told a driver, and one problem with one value for each option: "conv mb2ic3oc8ih9kh3 dir=FWD_D".
    using Handler = std::function<void(std::string_view driver, const std::string& problem)>;

    // Batch files are looked for beside `file`, whose folder may also name the driver.
    BenchdnnReader(const fs::path& file, Handler handler);

    // Passes over a line of a log that is not benchdnn's. Throws an Error if it is malformed. An empty line
    // ends one that was to be continued.
    void read(std::string_view line);

private:
    using Words = std::vector<std::string>;

    Words words_of_whole_line(std::string_view line);
    bool is_batch_line(const Words& words) const;
    void read_words(const Words& words, const fs::path& folder);
    void read_batch(const fs::path& file);
    void expand(std::string_view descriptor) const;

    fs::path folder_;
    Handler handler_;
    std::string driver_;  // Empty while each descriptor has to tell.
    std::map<std::string, std::string> options_;
    std::string unfinished_;  // Lines that ended in a backslash.
    // A file that begins as a batch file is one, until it shows a command.
    enum class Kind { Unknown, Batch, Log } kind_ = Kind::Unknown;
    bool follows_command_ = false;
    int open_batches_ = 0;
};

}  // namespace claimgate::importing
