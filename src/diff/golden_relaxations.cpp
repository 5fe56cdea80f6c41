#include "base/hash.hpp"
#include "diff/json_difference.hpp"
#include "diff/relaxations.hpp"

namespace claimgate {
namespace {

// Pointers are text, whose line ends git may turn.
std::string lines_of(std::string text) {
    std::erase(text, '\r');
    return text;
}

// A checkout may hold the data itself or only its Git LFS pointer, which has the same hash in it.
std::string hash_of_golden_file(const fs::path& file) {
    if (!fs::is_regular_file(file)) {
        return "unreadable";
    }
    if (file.extension() == ".dvc") {
        return sha256(lines_of(read_file(file)));
    }
    if (const std::optional<std::string> pointed_to = hash_in_lfs_pointer(file)) {
        return *pointed_to;
    }
    Hash hash;
    hash.add_file(file);
    return hash.finish();
}

bool is_same_pointer(const Base& base, const fs::path& before, const fs::path& now) {
    const bool both_are_there =
        base.files().kind_of(before) == FileSource::Kind::File && fs::is_regular_file(now);
    return both_are_there ? lines_of(base.files().read(before)) == lines_of(read_file(now))
                          : base.is_same(before, now);
}

// The files of one case's golden data, before and now.
class GoldenComparison {
public:
    GoldenComparison(const Base& base, const GoldenFiles& before, const GoldenFiles& now)
        : base_(base), before_(before), now_(now) {}

    std::vector<std::string> run(const Graph& graph) && {
        const bool has_shared_pointer = compare_pointers(before_.pointer_file(), now_.pointer_file());
        for (const Tensor& tensor : graph.tensors) {
            if (!tensor.is_virtual && !tensor.baked) {
                const fs::path was = before_.file(tensor.uid);
                const fs::path is = now_.file(tensor.uid);
                const bool has_own_pointer =
                    compare_pointers(fs::path(was) += ".dvc", fs::path(is) += ".dvc");
                compare_data(was, is, has_shared_pointer || has_own_pointer);
            }
        }
        if (!has_seen_data_ && before_.declared_path() != now_.declared_path()) {
            found_.push_back(now_.declared_path().empty()
                                 ? "the golden entry is gone"
                                 : "the golden entry is now " + now_.declared_path());
        }
        return std::move(found_);
    }

private:
    bool was_there(const fs::path& file) const { return before_.has_location() && base_.files().has(file); }
    bool is_there(const fs::path& file) const { return now_.has_location() && disk().has(file); }

    void note(const fs::path& was, const fs::path& is) {
        const std::string_view verb = was_there(was) ? "changed" : "is new";
        found_.push_back(is_there(is) ? sformat("the golden file {} {} ({})", is.filename().string(), verb,
                                                state_mark(hash_of_golden_file(is)))
                                      : sformat("the golden file {} is gone", was.filename().string()));
    }

    // Says whether both sides have the pointer.
    bool compare_pointers(const fs::path& was, const fs::path& is) {
        const bool both_have_it = was_there(was) && is_there(is);
        if (both_have_it ? !is_same_pointer(base_, was, is) : was_there(was) || is_there(is)) {
            note(was, is);
        }
        has_seen_data_ = has_seen_data_ || was_there(was) || is_there(is);
        return both_have_it;
    }

    void compare_data(const fs::path& was, const fs::path& is, bool has_pointer) {
        if (was_there(was) && is_there(is)) {
            has_seen_data_ = true;
            if (!base_.is_same(was, is)) {
                note(was, is);
            }
        } else if (!has_pointer && (was_there(was) || (is_there(is) && !base_.is_ignored(is)))) {
            // With a pointer, it was only pulled on one side.
            has_seen_data_ = true;
            note(was, is);
        }
    }

    const Base& base_;
    const GoldenFiles& before_;
    const GoldenFiles& now_;
    std::vector<std::string> found_;
    bool has_seen_data_ = false;
};

}  // namespace

std::vector<std::string> relaxations_in_golden_data(const Base& base, const Case& was, const Case& is) {
    return GoldenComparison(base, was.golden, is.golden).run(is.graph);
}

}  // namespace claimgate
