#include "catalog/sweep.hpp"

#include <algorithm>
#include <optional>

namespace claimgate {
namespace {

using json::Member;
using json::Value;

std::optional<std::string_view> placeholder_path(std::string_view text) {
    constexpr std::string_view opening = "${case.";
    if (text.starts_with(opening) && text.ends_with('}')) {
        return text.substr(opening.size(), text.size() - opening.size() - 1);
    }
    return std::nullopt;
}

const Value* follow(const Value* from, std::string_view path) {
    while (from != nullptr && from->is_object()) {
        const std::size_t dot = path.find('.');
        from = from->find(path.substr(0, dot));
        if (dot == std::string_view::npos) {
            return from;
        }
        path.remove_prefix(dot + 1);
    }
    return nullptr;
}

std::span<const Value> items_of(const Value* array) {
    return array != nullptr ? array->items() : std::span<const Value>{};
}

class TensorsByUid {
public:
    explicit TensorsByUid(std::span<const Value> tensors) {
        sorted_.reserve(tensors.size());
        for (const Value& tensor : tensors) {
            sorted_.emplace_back(tensor["uid"].integer(), &tensor);
        }
        std::ranges::sort(sorted_);
    }

    // The first that has it.
    const Value* find(std::int64_t uid) const {
        const auto found = std::ranges::lower_bound(sorted_, uid, {}, &Entry::first);
        return found != sorted_.end() && found->first == uid ? found->second : nullptr;
    }

private:
    using Entry = std::pair<std::int64_t, const Value*>;
    std::vector<Entry> sorted_;
};

class Expander {
public:
    Expander(const Value& entry, json::Arena& arena, std::vector<const Value*>* used)
        : entry_(entry),
          values_(entry.given("values")),
          tensor_values_(items_of(follow(values_, "tensors"))),
          patches_(items_of(entry.given("tensor_patches"))),
          arena_(arena),
          used_(used) {
        members_.reserve(32);
        items_.reserve(16);
    }

    Value expand_graph(const Value& graph) {
        const Value& tensors = graph["tensors"];
        const Value expanded = map_members(graph, [&](const Value& value) {
            if (&value == &tensors && value.is_array()) {
                return map_items(value, [&](const Value& tensor) { return expand_tensor(tensor); });
            }
            return expand(value, nullptr);
        });
        check_uids(TensorsByUid(expanded["tensors"].items()));
        return expanded;
    }

private:
    struct TensorScope {
        std::int64_t uid;
        const Value* values;
    };

    void check_uids(const TensorsByUid& tensors) const {
        for (const Value& given : tensor_values_) {
            if (const Value& uid = given["uid"]; values_by_uid_.find(uid.integer()) != &given) {
                uid.fail(sformat("the uid {} appears twice in values.tensors", uid.integer()));
            }
        }
        for (const auto list : {tensor_values_, patches_}) {
            for (const Value& given : list) {
                if (const Value& uid = given["uid"]; tensors.find(uid.integer()) == nullptr) {
                    uid.fail(sformat("the template has no tensor with the uid {}", uid.integer()));
                }
            }
        }
    }

    Value expand_tensor(const Value& tensor) {
        const std::int64_t uid = expand(tensor["uid"], nullptr).integer();
        const TensorScope scope{uid, values_by_uid_.find(uid)};
        Value expanded = expand(tensor, &scope);
        for (const Value& patch : patches_) {
            if (patch["uid"].integer() == uid) {
                expanded = patched(expanded, patch);
            }
        }
        return expanded;
    }

    Value expand(const Value& value, const TensorScope* scope) {
        const auto recurse = [&](const Value& part) { return expand(part, scope); };
        if (value.is_object()) {
            return map_members(value, recurse);
        }
        if (value.is_array()) {
            return map_items(value, recurse);
        }
        const auto path = value.is_string() ? placeholder_path(value.string()) : std::nullopt;
        return path ? resolve(*path, scope) : value;
    }

    const Value& resolve(std::string_view path, const TensorScope* scope) const {
        const Value* found = scope != nullptr ? follow(scope->values, path) : nullptr;
        if (found == nullptr && scope != nullptr &&
            (path == "dims" || path == "strides" || path == "data_type")) {
            (scope->values != nullptr ? *scope->values : entry_)
                .fail(sformat("values.tensors gives no \"{}\" for the uid {}", path, scope->uid));
        }
        found = found != nullptr ? found : follow(values_, path);
        if (found == nullptr) {
            (values_ != nullptr ? *values_ : entry_)
                .fail(sformat("the template needs a value for \"{}\"", path));
        }
        if (used_ != nullptr) {
            used_->push_back(found);
        }
        return *found;
    }

    Value patched(const Value& tensor, const Value& patch) {
        std::vector<Member> members(tensor.members().begin(), tensor.members().end());
        const auto remove = [&](std::string_view key) {
            std::erase_if(members, [&](const Member& member) { return member.key == key; });
        };
        if (const Value* set = patch.given("set")) {
            for (const Member& member : set->members()) {
                remove(member.key);
                members.push_back(member);
            }
        }
        for (const Value& key : items_of(patch.given("remove"))) {
            remove(key.string());
        }
        return arena_.object(members, tensor);
    }

    // Parts are gathered on stacks that all depths share, to spare an allocation for each container.
    template <class Change>
    Value map_members(const Value& object, Change change) {
        const std::size_t start = members_.size();
        for (const Member& member : object.members()) {
            const Value changed = change(member.value);
            members_.push_back({member.key, changed});
        }
        const Value result = arena_.object(std::span(members_).subspan(start), object);
        members_.resize(start);
        return result;
    }

    template <class Change>
    Value map_items(const Value& array, Change change) {
        const std::size_t start = items_.size();
        for (const Value& item : array.items()) {
            const Value changed = change(item);
            items_.push_back(changed);
        }
        const Value result = arena_.array(std::span(items_).subspan(start), array);
        items_.resize(start);
        return result;
    }

    const Value& entry_;
    const Value* values_;
    std::span<const Value> tensor_values_;
    TensorsByUid values_by_uid_{tensor_values_};
    std::span<const Value> patches_;
    json::Arena& arena_;
    std::vector<const Value*>* used_;
    std::vector<Member> members_;
    std::vector<Value> items_;
};

}  // namespace

Value expand_case(const Value& graph_template, const Value& entry, json::Arena& arena,
                  std::vector<const Value*>* used) {
    return Expander(entry, arena, used).expand_graph(graph_template);
}

}  // namespace claimgate
