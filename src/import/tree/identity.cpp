#include "import/tree/identity.hpp"

#include <algorithm>

#include "base/hash.hpp"
#include "base/json_writer.hpp"

namespace claimgate::importing {
namespace {

bool is_default(const json::Value& value) {
    return value.is_null() || (value.kind() == json::Kind::Boolean && !value.boolean()) ||
           (value.is_array() && value.items().empty());
}

class CanonicalForm {
public:
    CanonicalForm(const json::Value& source, const Graph& graph) : graph_(graph) {
        out_.begin_array();
        for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
            out_.value(data_types[graph.nodes[i].compute_type]);
            write_settings(source["nodes"].items()[i]);
        }
        // Writing a tensor may add its ragged offsets to the list.
        for (std::size_t written = 0; written < order_.size();) {
            write_tensor(graph.tensor(order_[written++]));
        }
        const json::Value* overrides = source.given("is_override_shape_enabled");
        out_.value(overrides != nullptr && !is_default(*overrides));
        if (graph.native != nullptr) {
            write_without_labels(source["native"]);
            out_.value(order_);
        }
        out_.end_array();
    }

    std::string text() { return out_.text(); }
    const std::vector<Uid>& order() const { return order_; }

private:
    std::int64_t position_of(Uid uid) {
        const auto position = std::ranges::find(order_, uid) - order_.begin();
        if (position == std::ssize(order_)) {
            order_.push_back(uid);
        }
        return position;
    }

    void write_without_labels(const json::Value& value) {
        if (value.is_array()) {
            out_.begin_array();
            for (const json::Value& item : value.items()) {
                write_without_labels(item);
            }
            out_.end_array();
        } else if (value.is_object()) {
            std::vector<json::Member> members(value.members().begin(), value.members().end());
            std::erase_if(members, [](const json::Member& member) { return member.key == "label"; });
            std::ranges::sort(members, {}, &json::Member::key);
            out_.begin_object();
            for (const auto& [key, member] : members) {
                out_.key(key);
                write_without_labels(member);
            }
            out_.end_object();
        } else {
            out_.value(value, json::KeyOrder::Sorted);
        }
    }

    void write_settings(const json::Value& object) {
        std::vector<json::Member> members(object.members().begin(), object.members().end());
        std::ranges::sort(members, {}, &json::Member::key);
        out_.begin_object();
        for (const auto& [key, value] : members) {
            if (key != "name" && key != "compute_data_type" && !is_default(value)) {
                out_.key(key);
                write_setting(value, is_port(key));
            }
        }
        out_.end_object();
    }

    void write_setting(const json::Value& value, bool holds_uids) {
        if (value.is_object()) {
            write_settings(value);
        } else if (value.is_array()) {
            out_.begin_array();
            for (const json::Value& item : value.items()) {
                write_setting(item, holds_uids);
            }
            out_.end_array();
        } else if (holds_uids && value.kind() == json::Kind::Integer &&
                   graph_.find_tensor(value.integer()) != nullptr) {
            out_.value(sformat("#{}", position_of(value.integer())));
        } else if (value.kind() == json::Kind::Real) {
            out_.value(double{static_cast<float>(value.number())});  // As engines read it.
        } else {
            out_.value(value);
        }
    }

    void write_tensor(const Tensor& tensor) {
        out_.value(data_types[tensor.type]).value(tensor.dims).value(tensor.strides);
        out_.value(tensor.is_virtual).value(tensor.is_runtime_scalar);
        out_.value(tensor.baked ? std::optional(tensor.baked->number) : std::nullopt);
        if (tensor.ragged_offsets) {
            out_.value(sformat("#{} * {}", position_of(*tensor.ragged_offsets),
                               tensor.ragged_multiplier.value_or(1)));
        }
        out_.value(tensor.alignment.value_or(default_alignment));
        if (tensor.rounds_to_nearest) {
            out_.value("rounds_to_nearest");
        }
    }

    const Graph& graph_;
    json::Writer out_;
    std::vector<Uid> order_;
};

}  // namespace

bool is_port(std::string_view key) {
    return (key.ends_with("_uid") || key.ends_with("_uids")) && key != "axis_tensor_uid";
}

std::string graph_identity(const json::Value& source, const Graph& graph) {
    return sha256(CanonicalForm(source, graph).text());
}

std::vector<Uid> canonical_order(const json::Value& source, const Graph& graph) {
    return CanonicalForm(source, graph).order();
}

}  // namespace claimgate::importing
