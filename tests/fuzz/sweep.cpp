// A graph; or a template, a NUL byte and a sweep.
#include "base/unicode.hpp"
#include "catalog/case.hpp"
#include "graph/validate.hpp"
#include "support/fuzz.hpp"

namespace claimgate::fuzz {

void feed(std::string_view input) {
    const std::size_t cut = input.find('\0');
    if (cut == std::string_view::npos) {
        validate(parse_graph(json::Document(decode_text(std::string(input)), "graph").root()));
        return;
    }
    scratch_file(sweep_file_name, input.substr(cut + 1));
    const OpenBundle bundle({.folder = scratch_file(template_file_name, input.substr(0, cut)).parent_path()});
    for (const CaseEntry& entry : bundle.entries()) {
        const Case loaded = bundle.load(entry);
        const json::Document sent(loaded.graph_text(), "sent");
        require(parse_graph(sent.root()).tensors.size() == loaded.graph.tensors.size(),
                "an engine can read the graph");
    }
}

}  // namespace claimgate::fuzz
