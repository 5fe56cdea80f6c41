// A sidecar, read in both shapes.
#include "claims/sidecar.hpp"

#include "support/fuzz.hpp"

namespace claimgate::fuzz {

void feed(std::string_view input) {
    for (const std::string_view name : {"support.json", "A.support.json"}) {
        bool is_sound = true;
        const Sidecar sidecar(scratch_file(name, input),
                              [&](Sidecar::Fault, const Error&) { is_sound = false; });
        if (!is_sound) {
            continue;
        }
        Claims more = sidecar.claims();
        more.add({name == "support.json" ? "a" : "", "ALPHA", {"gfx1", Platform::Windows}});
        const auto read_back = [&](const std::string& text) {
            return Sidecar(scratch_file(name, text),
                           [](Sidecar::Fault, const Error& error) { require(false, error.what()); })
                .claims();
        };
        require(read_back(sidecar.canonical_text()) == sidecar.claims(),
                "the canonical form keeps every claim");
        require(read_back(sidecar.updated_text(more)) == more, "an update keeps every claim");
    }
}

}  // namespace claimgate::fuzz
