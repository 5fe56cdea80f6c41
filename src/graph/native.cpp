#include "graph/native.hpp"

#include "graph/native_binding.hpp"

namespace claimgate {

namespace native {

const Tensor& Bindings::add(const json::Value& uid, bool is_written) {
    const Tensor* tensor = graph_.find_tensor(uid.integer());
    if (tensor == nullptr || tensor->is_virtual || tensor->baked) {
        uid.fail(sformat("no tensor with a buffer has the uid {}", uid.integer()));
    }
    if (graph_.is_output(*tensor) != is_written) {
        uid.fail(sformat("{} is not an {} of the graph", tensor->label(), is_written ? "output" : "input"));
    }
    bound_.insert(tensor->uid);
    return *tensor;
}

void Bindings::require_every_output(const json::Value& form) const {
    for (const Tensor* output : graph_.outputs()) {
        if (!bound_.contains(output->uid)) {
            form.fail(sformat("nothing in this form writes {}", output->label()));
        }
    }
}

void require_known_keys(const json::Value& object, std::initializer_list<std::string_view> keys) {
    for (const json::Member& member : object.members()) {
        if (std::ranges::find(keys, member.key) == keys.end()) {
            throw Error(member.place(), unknown_word("key", member.key, keys));
        }
    }
}

std::span<const json::Value> items_under(const json::Value& object, std::string_view key) {
    return object.given(key) != nullptr ? object[key].items() : std::span<const json::Value>();
}

Dims parse_extents(const json::Value& list) {
    Dims extents = list.integers();
    try {
        if (std::ranges::any_of(extents, [](std::int64_t extent) { return extent < 0; })) {
            throw Error("none may be negative");
        }
        constexpr int widest_element = 128;
        checked_multiply(product(extents), widest_element);
    } catch (const Error& error) {
        list.fail(error.cause());
    }
    return extents;
}

}  // namespace native

Native parse_native(const json::Value& source, const Graph& graph) {
    Native forms;
    for (const auto& [kind, form] : source.members()) {
        if (form.is_null()) {
            continue;
        }
        if (kind == "onnx") {
            forms.onnx = native::parse_onnx(form, &graph);
        } else if (kind == "onednn") {
            forms.onednn = native::parse_onednn(form, graph);
        } else if (kind == "not_as_logged") {
            forms.not_as_logged = form.string();
        } else {
            forms.has_unknown_kind = true;
        }
    }
    return forms;
}

}  // namespace claimgate
