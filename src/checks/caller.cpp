#include "checks/caller.hpp"

#include "checks/recorded_check.hpp"
#include "verify/verifier.hpp"

namespace claimgate::checks {
namespace {

json::Writer request_to(std::string_view verb) {
    json::Writer request;
    request.begin_object().field("do", verb);
    return request;
}

// All the buffers go to the caller and come back, with the guards between them.
Answer execute(importing::PythonHelper& caller, const BufferTable& table) {
    json::Writer request = request_to("execute");
    request.field("guard_size", table.guard_size).key("places").begin_array();
    std::uint64_t end = 0;
    for (const BufferPlace& place : table.places) {
        request.begin_object()
            .field("uid", place.uid)
            .field("offset", place.offset)
            .field("size", place.size)
            .end_object();
        end = std::max(end, place.offset + place.size + table.guard_size);
    }
    const os::SharedMemory memory(table.memory_name, table.memory_size);
    const std::array<std::span<const std::byte>, 1> buffers{memory.bytes().first(end)};
    const importing::PythonHelper::Reply reply = caller.ask(request.end_array(), buffers);
    if (reply.attachments.empty()) {
        return {Status::Error, reply.document.root().text("failure")};
    }
    std::ranges::copy(reply.attachments.front(), memory.bytes().begin());
    return {Status::Ok};
}

// The first conversation has the verdict, and any later one only tries a cause for it.
Answer converse(importing::PythonHelper& caller, const Plugin::Talk& talk) {
    Answer last = talk([&](const Request& step) {
        return step.kind == Request::Kind::Execute ? execute(caller, step.buffers) : Answer{Status::Ok};
    });
    json::Writer request = request_to("release");
    caller.ask(request);
    return last;
}

void judge(importing::PythonHelper& caller, json::Writer& verdict) {
    json::Writer request = request_to("begin");
    const importing::PythonHelper::Reply reply = caller.ask(request);
    const RecordedCheck check(reply);
    if (const std::string tree = reply.document.root().text("pin"); !tree.empty()) {
        verdict.field("is_newly_pinned", check.pin(from_hex(tree)));
    }
    Case subject = check.as_case();
    const std::string text = subject.graph_text();
    json::Writer building = request_to("build");
    caller.ask(building.field("graph", text));

    const Engine engine{.plugin = nullptr,
                        .index = 0,
                        .info = EngineInfo{"CALLER", reply.document.root().text("arch")},
                        .caller = [&](const Plugin::Talk& talk) { return converse(caller, talk); }};
    const VerificationOptions options;
    // As for PyTorch's own engines: cuDNN and MIOpen may choose Winograd or FFT, and nothing says when.
    const bool exact_on_integers = kernel_of(subject.graph)->device != "cuda";
    const Verification result =
        Verifier(subject, text, options, true).verify(engine, {}, exact_on_integers, false);
    write_verdict(verdict, result.outcome.value_or(Outcome::Passed),
                  std::string(trim(result.execution.reason + '\n' + result.reason)), result.checks);
}

}  // namespace

void judge_for_caller() {
    const auto caller = std::make_shared<importing::PythonHelper>(os::link_to_parent());
    programs::use_only(caller);
    json::Writer verdict = request_to("end");
    try {
        judge(*caller, verdict);
    } catch (const Interrupted&) {
        return;
    } catch (const Error& error) {
        verdict.field("error", error.cause());
    }
    caller->ask(verdict);
}

}  // namespace claimgate::checks
