// A oneDNN or MIOpen log, or benchdnn problems. Each graph that comes of it must be fit for a sweep.
#include "catalog/sweep.hpp"
#include "import/level.hpp"
#include "import/logs.hpp"
#include "import/tree/identity.hpp"
#include "import/tree/naming.hpp"
#include "import/tree/sweep_form.hpp"
#include "logs/lines.hpp"
#include "support/fuzz.hpp"

namespace claimgate::fuzz {

void feed(std::string_view input) {
    using namespace importing;
    Findings findings;
    LogReader reader("log", true, findings);
    split_lines(one_block(input), [&](std::string_view line) { reader.add_line(line); });
    reader.finish();
    for (const Candidate& candidate : findings.candidates) {
        const json::Document source(candidate.graph, "graph");
        const Graph graph = parse_graph(source.root());
        depth_for(graph, false);
        const SweepForm form = sweep_form(source.root(), shape_name(graph));
        const json::Document graph_template(form.graph_template, "template");
        const json::Document entry(sformat(R"({{"values": {}}})", form.values), "case");
        json::Arena arena;
        const json::Value expanded = expand_case(graph_template.root(), entry.root(), arena);
        require(graph_identity(expanded, parse_graph(expanded)) == graph_identity(source.root(), graph),
                "a case expands to the graph that it was made of");
    }
}

}  // namespace claimgate::fuzz
