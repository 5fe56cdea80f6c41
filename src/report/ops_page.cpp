#include "report/ops_page.hpp"

#include <algorithm>

#include "graph/parse_node.hpp"
#include "report/markdown.hpp"

namespace claimgate {
namespace embedded {
extern const std::string_view op_meanings;
}
namespace {

using op::Unused;

std::string in_backticks(const auto& words) {
    return sformat("`{}`", join(words, "`, `"));
}

// The table that describes one form of an op. graph/ops.hpp says what a table does.
class KeyLister {
public:
    explicit KeyLister(std::size_t form) : form_(form) {}

    std::string rows;

    template <class Form>
    Form form(Form /*own*/) const {
        return static_cast<Form>(form_);
    }
    void forbid(bool /*is_so*/, std::string_view /*key*/, const char* /*complaint*/) const {}
    KeyLister& formerly(std::string_view /*key*/) { return *this; }
    KeyLister& ports_on_node() {
        inputs_ = outputs_ = "";
        return *this;
    }
    KeyLister& settings_in(std::string_view group) {
        settings_ = sformat("{}.", group);
        return *this;
    }

    KeyLister& input(std::string_view name, const auto& port, Unused unused = Unused::Null) {
        return add_port(inputs_, name, port, unused, "input");
    }
    KeyLister& output(std::string_view name, const auto& port, Unused unused = Unused::Null) {
        return add_port(outputs_, name, port, unused, "output");
    }
    KeyLister& other_inputs(const op::NamedPorts& /*ports*/, std::initializer_list<std::string_view> usual) {
        std::ranges::for_each(usual, [&](std::string_view name) { input(name, op::Port()); });
        return *this;
    }
    KeyLister& other_outputs(const op::NamedPorts& /*ports*/, std::initializer_list<std::string_view> usual) {
        std::ranges::for_each(usual, [&](std::string_view name) { output(name, op::Port()); });
        return *this;
    }

    KeyLister& setting(std::string_view key, const auto& value, Unused unused = Unused::Null) {
        return add(settings_, key, kind_of(value, unused == Unused::LeftOut ? "optional " : ""));
    }
    KeyLister& choice(std::string_view key, auto /*value*/, const auto& spelling) {
        return add(
            settings_, key,
            key == "operation" ? "a [pointwise mode](#pointwise-modes)" : in_backticks(spelling.words));
    }
    KeyLister& carried(std::string_view key, std::string_view /*json*/, Unused /*unused*/ = Unused::Null) {
        return add(settings_, key, "optional; only hipDNN reads it");
    }

private:
    static std::string kind_of(const Dims& /*value*/, const char* optional) {
        return sformat("{}list of integers", optional);
    }
    static std::string kind_of(std::int64_t /*value*/, const char* optional) {
        return sformat("{}integer", optional);
    }
    static std::string kind_of(std::optional<std::int64_t> /*value*/, const char* /*optional*/) {
        return "optional integer";
    }
    static std::string kind_of(std::optional<float> /*value*/, const char* /*optional*/) {
        return "optional number";
    }
    static std::string kind_of(bool /*value*/, const char* /*optional*/) { return "optional boolean"; }
    static std::string kind_of(DataType /*value*/, const char* /*optional*/) { return "optional data type"; }

    template <class Port>
    KeyLister& add_port(std::string_view group, std::string_view name, const Port& /*port*/, Unused unused,
                        std::string_view side) {
        const bool is_required = std::same_as<Port, Uid> || unused == Unused::Never;
        return add(group, sformat("{}{}", name, port_suffix),
                   sformat("{}{}{}", is_required ? "" : "optional ",
                           std::same_as<Port, std::vector<Uid>> ? "list of each " : "", side));
    }

    KeyLister& add(std::string_view group, std::string_view key, const std::string& kind) {
        rows += markdown::row({sformat("`{}{}`", group, key), kind});
        return *this;
    }

    std::size_t form_;
    std::string inputs_ = "inputs.", outputs_ = "outputs.", settings_;
};

std::string_view meaning_of(std::string_view type) {
    for (const std::string_view section : split(embedded::op_meanings, '#')) {
        if (trim(section.substr(0, section.find('\n'))) == type) {
            return trim(section.substr(section.find('\n')));
        }
    }
    throw Error(sformat("src/report/op_meanings.md has no section on {}", type));
}

template <class Op>
std::string sections_of() {
    std::string text;
    for (std::size_t form = 0; form != Op::types.size(); ++form) {
        KeyLister table(form);
        Op op{};
        op.keys(table);
        text += sformat("\n## {}\n\n{}\n\n{}{}", Op::types.at(form), meaning_of(Op::types.at(form)),
                        markdown::header({"Key", "Holds"}), table.rows);
    }
    return text;
}

template <class... Ops>
std::string sections_of_all(const std::variant<Ops...>& /*any*/) {
    return (sections_of<Ops>() + ...);
}

}  // namespace

std::string ops_page() {
    std::string page = R"(# Ops

This page gives the formula, the shapes and the keys of each op. It is generated by `claimgate manual ops`, and
[Graphs](graphs.md) shows a whole graph. Each heading is a node's `type`. An input or an output holds the `uid` of a tensor,
and an optional key may be `null` or left out. A Python engine gets a node's inputs in the order shown.
)";
    page += sections_of_all(op::Any());
    page += "\n## Pointwise modes\n\nA backward mode takes the gradient, then the forward input.\n\n" +
            markdown::header({"Inputs", "Modes"});
    for (const int inputs : {1, 2, 3}) {
        std::vector<std::string_view> modes;
        std::ranges::copy_if(pointwise_modes.words, std::back_inserter(modes), [&](std::string_view word) {
            return pointwise_signatures[*pointwise_modes.find(word)].inputs == inputs;
        });
        page += markdown::row({std::to_string(inputs), in_backticks(modes)});
    }
    return page + sformat(
                      "\n## Data types\n\n{}. `unset` means the graph's default. An `int4` is "
                      "in two's complement, in the low bits of a byte.\n",
                      in_backticks(data_types.words));
}

}  // namespace claimgate
