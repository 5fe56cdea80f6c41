#include "search/shrink/resized_check.hpp"

#include "checks/recorded_check.hpp"
#include "programs/program.hpp"
#include "verify/case_data.hpp"

namespace claimgate::search {

std::optional<Specimen> resized_check(const Specimen& specimen, std::string_view size, std::int64_t value,
                                      const std::optional<std::string>& python) {
    const Case subject = specimen.as_case();
    const TensorData examples = seeded_inputs(subject, {});
    json::Writer request;
    request.begin_object().field("service", "pinned").field("native", subject.source["native"]);
    request.field("size", size).field("value", value).key("uids").begin_array();
    std::vector<std::span<const std::byte>> attachments;
    for (const auto& [uid, bytes] : examples) {
        request.value(uid);
        attachments.emplace_back(bytes);
    }
    try {
        const checks::RecordedCheck check(
            programs::borrow_python(python)->ask(request.end_array(), attachments));
        Specimen resized = Specimen::of(check.as_case());
        resized.name = specimen.name;
        return resized;
    } catch (const Interrupted&) {
        throw;
    } catch (const Error&) {
        return std::nullopt;
    }
}

}  // namespace claimgate::search
