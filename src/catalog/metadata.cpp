#include "catalog/metadata.hpp"

namespace claimgate {
namespace {

double tolerance_part(const json::Value& tolerance, std::string_view key) {
    const json::Value* part = tolerance.given(key);
    if (part != nullptr && part->number() < 0) {
        part->fail("a tolerance must not be negative");
    }
    return part != nullptr ? part->number() : 0;
}

}  // namespace

Metadata parse_metadata(const json::Value* source) {
    Metadata metadata;
    if (source == nullptr) {
        return metadata;
    }
    if (const json::Value* version = source->given("format_version")) {
        if (version->integer() != 1 && version->integer() != 2) {
            version->fail(sformat("format_version {} is not known; 1 and 2 are", version->integer()));
        }
        metadata.format_version = static_cast<int>(version->integer());
    }
    if (const json::Value* level = source->find("enforcement_level")) {
        metadata.declared_level = level->word(levels);
    }
    if (const json::Value* seed = source->given("seed")) {
        metadata.seed = static_cast<std::uint64_t>(seed->integer());
    }
    if (const json::Value* tolerance = source->given("tolerance")) {
        if (tolerance->given("absolute") == nullptr && tolerance->given("relative") == nullptr) {
            tolerance->fail(R"(a tolerance needs "absolute", "relative" or both)");
        }
        metadata.tolerance = {tolerance_part(*tolerance, "absolute"), tolerance_part(*tolerance, "relative")};
    }
    if (const json::Value* memory = source->given("minimum_vram_mb")) {
        metadata.minimum_vram_mb = memory->integer();
    }
    metadata.gpu_architecture = source->text("gpu_architecture");
    metadata.weights_file = source->text("weights_file");
    metadata.inputs_file = source->text("inputs_file");
    if (const json::Value* origin = source->given("imported_from");
        origin != nullptr && origin->is_string()) {
        metadata.imported_from = origin->string();
    }
    metadata.passes = passes_in(source->given("passes"));
    metadata.sample = source->flag("sample");
    metadata.inputs = source->given("inputs");
    metadata.aliases = source->given("aliases");
    metadata.start_offsets = source->given("start_offsets");
    metadata.live_rows = source->given("live_rows");
    metadata.expected_rejection = source->flag("expected_rejection");
    metadata.no_cpu_reference = source->flag("no_cpu_reference");
    metadata.no_gpu_reference = source->flag("no_gpu_reference");
    return metadata;
}

}  // namespace claimgate
