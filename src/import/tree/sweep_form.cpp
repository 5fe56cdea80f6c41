#include "import/tree/sweep_form.hpp"

#include <algorithm>

#include "base/json_writer.hpp"
#include "base/text.hpp"
#include "import/tree/identity.hpp"

namespace claimgate::importing {
namespace {

using json::Value;

bool is_one_of(std::string_view key, std::initializer_list<std::string_view> keys) {
    return std::ranges::find(keys, key) != keys.end();
}

class Splitter {
public:
    SweepForm split(const Value& graph, std::string_view graph_name) {
        form_.begin_object().field("name", graph_name);
        values_.begin_object();
        for (const auto& [key, value] : graph.members()) {
            if (is_one_of(key, {"compute_data_type", "io_data_type", "intermediate_data_type", "native"})) {
                lift(key, value, std::string(key));
            } else if (!is_one_of(key, {"name", "id", "nodes", "tensors"})) {
                form_.field(key, value);
            }
        }
        split_nodes(graph);
        split_tensors(graph["tensors"].items());
        return {form_.end_object().text(), values_.end_object().text()};
    }

private:
    void lift(std::string_view key, const Value& value, const std::string& name,
              std::string_view within = {}) {
        form_.field(key, sformat("${{case.{}{}}}", within, name));
        values_.field(name, value);
    }

    void split_tensors(std::span<const Value> tensors) {
        form_.key("tensors").begin_array();
        values_.key("tensors").begin_array();
        for (const Value& tensor : tensors) {
            form_.begin_object();
            values_.begin_object().field("uid", tensor["uid"]);
            for (const auto& [key, value] : tensor.members()) {
                if (is_one_of(key, {"data_type", "dims", "strides", "value"})) {
                    lift(key, value, std::string(key));
                } else {
                    form_.field(key, value);
                }
            }
            form_.end_object();
            values_.end_object();
        }
        form_.end_array();
        values_.end_array();
    }

    void split_nodes(const Value& graph) {
        compute_type_ = graph.text("compute_data_type");
        const std::span<const Value> nodes = graph["nodes"].items();
        form_.key("nodes").begin_array();
        for (std::size_t i = 0; i < nodes.size(); ++i) {
            split_settings(nodes[i], nodes.size() > 1 ? sformat("n{}_", i) : "");
        }
        form_.end_array();
        if (!attribute_names_.empty()) {
            values_.end_object();
        }
    }

    void split_settings(const Value& object, const std::string& prefix) {
        form_.begin_object();
        for (const auto& [key, value] : object.members()) {
            if (value.is_object()) {
                form_.key(key);
                split_settings(value, prefix);
            } else if (key == "compute_data_type" && value.is_string() && value.string() == compute_type_) {
                form_.field(key, "${case.compute_data_type}");
            } else if (value.is_null() || is_port(key) ||
                       is_one_of(key, {"type", "name", "operation", "conv_mode", "custom_op_id"})) {
                form_.field(key, value);
            } else {
                lift_attribute(key, value, prefix);
            }
        }
        form_.end_object();
    }

    void lift_attribute(std::string_view key, const Value& value, const std::string& prefix) {
        if (attribute_names_.empty()) {
            values_.key("attributes").begin_object();
        }
        std::string name = prefix + std::string(key);
        std::ranges::replace(name, '.', '_');  // In a placeholder, a dot would lead into an object.
        while (std::ranges::find(attribute_names_, name) != attribute_names_.end()) {
            name += '_';
        }
        lift(key, value, attribute_names_.emplace_back(name), "attributes.");
    }

    json::Writer form_;
    json::Writer values_;
    std::string compute_type_;
    std::vector<std::string> attribute_names_;
};

void write_nameless(json::Writer& out, const Value& value) {
    if (value.is_object()) {
        std::vector<json::Member> members(value.members().begin(), value.members().end());
        std::erase_if(members, [](const json::Member& member) { return member.key == "name"; });
        std::ranges::sort(members, {}, &json::Member::key);
        out.begin_object();
        for (const json::Member& member : members) {
            write_nameless(out.key(member.key), member.value);
        }
        out.end_object();
    } else if (value.is_array()) {
        out.begin_array();
        for (const Value& item : value.items()) {
            write_nameless(out, item);
        }
        out.end_array();
    } else {
        out.value(value);
    }
}

}  // namespace

SweepForm sweep_form(const Value& graph, std::string_view graph_name) {
    return Splitter().split(graph, graph_name);
}

std::string topology_of(const Value& graph_template) {
    json::Writer out;
    write_nameless(out, graph_template);
    return out.text();
}

std::string laid_out(const Value& value, const std::string& margin) {
    constexpr std::size_t line_length = 120;
    if (!value.is_object() && !value.is_array()) {
        return json::Writer().value(value).text();
    }
    const std::string inner = margin + "  ";
    std::vector<std::string> parts;
    if (value.is_object()) {
        for (const auto& [key, member] : value.members()) {
            parts.push_back(json::Writer().value(key).text() + ": " + laid_out(member, inner));
        }
    } else {
        for (const Value& item : value.items()) {
            parts.push_back(laid_out(item, inner));
        }
    }
    const std::string_view brackets = value.is_object() ? "{}" : "[]";
    const std::string line = join(parts, ", ");
    if (margin.size() + line.size() < line_length && line.find('\n') == std::string::npos) {
        return brackets[0] + line + brackets[1];
    }
    return sformat("{}\n{}{}\n{}{}", brackets[0], inner, join(parts, ",\n" + inner), margin, brackets[1]);
}

}  // namespace claimgate::importing
