// A stranger's evidence archive. Random bytes seldom get past a checksum, so an input that is no archive
// is also tried as the two kinds of member that the receiver parses.
#include "evidence/archive.hpp"
#include "evidence/diagnostics.hpp"
#include "evidence/inspection.hpp"
#include "evidence/rules.hpp"
#include "support/fuzz.hpp"

namespace claimgate::fuzz {

void feed(std::string_view input) {
    using namespace evidence;
    const Inspection inspection = inspect(input);
    require(inspection.collection.has_value() == inspection.faults.empty(), "a refusal names a fault");
    if (looks_like_archive(input)) {
        return;
    }
    const std::string text(input);
    const json::Document document(text, "the input");
    if (document.root().is_object()) {
        for (const SubjectKind subject : {SubjectKind::Engines, SubjectKind::Vmaf}) {
            Row row{.backend = "cpu", .status = 0, .output = text};
            judge({&row, 1}, subject, text);
            require(!row.judgement.note.empty(), "a verdict has a reason");
        }
    }
    read_diagnostics(document.root());
}

}  // namespace claimgate::fuzz
