// A stranger's evidence archive.
#include "evidence/inspection.hpp"
#include "support/fuzz.hpp"

namespace claimgate::fuzz {

void feed(std::string_view input) {
    const evidence::Inspection inspection = evidence::inspect(input);
    require(inspection.faults.empty() == inspection.collection.has_value(),
            "only an intact archive is believed");
}

}  // namespace claimgate::fuzz
