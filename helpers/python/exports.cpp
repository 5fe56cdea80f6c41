// What python/claimgate/_library.py calls, through ctypes.
#include <cstdio>

#include "base/json_writer.hpp"
#include "base/version.hpp"
#include "describe.hpp"
#include "host/worker_main.hpp"
#include "os/cpu.hpp"
#include "sdk/plugin.hpp"

using namespace claimgate;

extern "C" {

CLAIMGATE_EXPORT const char* claimgate_version() {
    static const std::string text(version());
    return text.c_str();
}

CLAIMGATE_EXPORT const char* claimgate_instruction_set() {
    static const std::string text = os::instruction_set();
    return text.c_str();
}

// Returns the worker's exit status.
CLAIMGATE_EXPORT int claimgate_serve(const char* mailbox_name, const claimgate_plugin* plugin) {
    try {
        worker_main(mailbox_name, plugin);
        return 0;
    } catch (const std::exception& failure) {
        std::fprintf(stderr, "%s\n", failure.what());
        return 1;
    }
}

// The text lasts until the next call. Of a graph that does not parse, it has only a "fault".
CLAIMGATE_EXPORT const char* claimgate_describe(const char* graph_json) {
    thread_local std::string text;
    try {
        text = python::describe(parse_graph(json::Document(graph_json, "graph").root()));
    } catch (const Error& error) {
        text = json::Writer().begin_object().field("fault", error.cause()).end_object().text();
    }
    return text.c_str();
}

// The same, with a "declined" for a graph that ONNX cannot say.
CLAIMGATE_EXPORT const char* claimgate_to_onnx(const char* graph_json) {
    thread_local std::string text;
    try {
        text = python::describe_as_onnx(sdk::parse(graph_json));
    } catch (const sdk::Refusal& refusal) {
        const char* key = refusal.status() == CLAIMGATE_DECLINED ? "declined" : "fault";
        text = json::Writer().begin_object().field(key, refusal.what()).end_object().text();
    }
    return text.c_str();
}
}
