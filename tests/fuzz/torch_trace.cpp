// A call as the recorder of `trace` writes it.
#include "import/torch/torch.hpp"
#include "support/fuzz.hpp"

namespace claimgate::fuzz {

void feed(std::string_view input) {
    importing::Findings findings;
    importing::add_torch_call(json::Document(std::string(input), "trace").root(), 1, findings);
    require(findings.candidates.empty() || findings.left_out.empty(),
            "a call is expressed whole, or left out");
}

}  // namespace claimgate::fuzz
