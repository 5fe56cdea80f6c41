// The reference itself is engines/opencl, a private plugin whose one engine has the arch "gpu" on a real GPU.
// It is queried with a graph. It builds a graph together with its Settings, takes inputs as an engine does,
// and fills each output's buffer with the values and then the errors of Array::like(output).
#include "verify/gpu_reference.hpp"

#include <algorithm>

#include "base/json_writer.hpp"
#include "catalog/buffer_keys.hpp"
#include "host/plugin.hpp"
#include "host/plugin_files.hpp"
#include "os/shared_library.hpp"
#include "os/system.hpp"

namespace claimgate {
namespace {

struct Reference {
    std::unique_ptr<Plugin> plugin;
    std::string obstacle;  // If there is no plugin.
};

// Loading the OpenCL drivers only to find no GPU takes longer than many whole runs.
bool may_have_gpu() {
    const auto exists = [](const char* node) {
        std::error_code ignored;
        return fs::exists(node, ignored);
    };
    return os::platform() != "linux" ||
           std::ranges::any_of(std::array{"/dev/dri", "/dev/kfd", "/dev/nvidiactl", "/dev/dxg", "/dev/mali0"},
                               exists);
}

Reference start(const VerificationOptions& options) {
    const bool needs_gpu =
        options.mode == VerificationMode::Auto && !os::environment_variable("CLAIMGATE_OPENCL_PLATFORM");
    if (needs_gpu && !may_have_gpu()) {
        return {.obstacle = "this machine has no GPU"};
    }
    const fs::path file =
        shipped_plugin_folder() / "reference" / sformat("opencl{}", os::SharedLibrary::extension());
    if (!fs::exists(file)) {
        return {.obstacle = sformat("{} is missing; building it takes the OpenCL headers", file.string())};
    }
    try {
        auto plugin = std::make_unique<Plugin>(WorkerOptions{
            .open = OpenRequest{.plugin_file = file.string(), .device_index = options.device_index},
            .timeout = std::chrono::duration<double>(options.timeout_seconds)});
        if (needs_gpu && plugin->info().engines.front().arch() != "gpu") {
            return {.obstacle = "OpenCL finds no GPU"};
        }
        return {std::move(plugin)};
    } catch (const PluginNotLoaded& failure) {
        return {.obstacle = failure.reason()};
    }
}

// Started on first use. The options are the same throughout a process.
const Reference& the_reference(const VerificationOptions& options) {
    static const Reference reference = start(options);
    return reference;
}

std::string failure_in(const Answer& answer) {
    const std::string_view printed = trim(answer.output);
    return sformat("the GPU reference failed ({}): {}{}{}", statuses[answer.status], answer.reason,
                   printed.empty() ? "" : "\n", printed);
}

std::string request_text(std::string_view graph_text, const numerics::Settings& settings) {
    // Repeated lines only save work, so the GPU is not told of them.
    const auto& [sdpa, engine, pass, multiplier, gives_usual_errors, repeats] = settings;
    json::Writer out;
    out.begin_object().field("graph", graph_text).field("sdpa", numerics::sdpa_meanings[sdpa]);
    out.field("archs", engine.units != nullptr ? engine.units->archs : "");
    out.field("allowances", allowance_names.of_all(engine.allowances));
    out.field("sums_kept_in", data_types[engine.sums_kept_in.value_or(DataType::Unset)]);
    return out.field("pass", pass_names[pass]).end_object().text();
}

BufferTable lay_out_arrays(const Graph& graph) {
    BufferTable table;
    const auto place = [&](Uid uid, std::uint64_t size) {
        table.places.push_back({uid, table.memory_size, size});
        table.memory_size += (size / buffer_alignment + 1) * buffer_alignment;
    };
    for (const Tensor* input : graph.inputs()) {
        place(input->uid, input->storage_bytes());
    }
    for (const Tensor* output : graph.outputs()) {
        place(output->uid, 2 * sizeof(double) * output->element_count());
    }
    return table;
}

}  // namespace

std::optional<std::string> why_no_gpu_reference(const Case& subject, const VerificationOptions& options) {
    if (subject.metadata.no_gpu_reference) {
        return "the metadata says no_gpu_reference";
    }
    const Reference& reference = the_reference(options);
    if (!reference.plugin) {
        return "there is no GPU reference: " + reference.obstacle;
    }
    const std::string graph = subject.graph_text();
    const Request request{.kind = Request::Kind::Query, .graph = graph, .case_key = subject.key};
    const Answer answer = reference.plugin->ask({&request, 1}).front();
    if (answer.status != Status::Ok) {
        throw GpuReferenceFailed(failure_in(answer));
    }
    const Verdict& verdict = answer.verdicts.front();
    return verdict.status == Status::Ok ? std::nullopt
                                        : std::optional("the GPU reference lacks " + verdict.reason);
}

double gpu_reference_bytes(const Graph& graph) {
    constexpr double bytes_per_element = 3 * 2 * sizeof(double);
    double elements = 0;
    for (const Tensor* output : graph.outputs()) {
        elements += static_cast<double>(output->element_count());
    }
    return bytes_per_element * elements + numerics::tensor_bytes(graph);
}

Arrays compute_gpu_reference(const Case& subject, std::string_view graph_text, const TensorViews& inputs,
                             const numerics::Settings& settings, const VerificationOptions& options) {
    const Reference& reference = the_reference(options);
    if (!reference.plugin) {
        throw Error("there is no GPU reference: " + reference.obstacle);
    }
    BufferTable table = lay_out_arrays(subject.graph);
    const os::SharedMemory memory(table.memory_size);
    table.memory_name = memory.name();
    const std::span places(table.places);
    for (const BufferPlace& place : places.first(subject.graph.inputs().size())) {
        std::ranges::copy(inputs.at(place.uid), &memory.bytes()[place.offset]);
    }

    const std::string text = request_text(graph_text, settings);
    const Request request{
        .kind = Request::Kind::Execute, .graph = text, .buffers = table, .case_key = subject.key};
    const Answer answer =
        reference.plugin->converse(subject.key, [&](const Plugin::Ask& ask) { return ask(request); });
    if (answer.status != Status::Ok) {
        throw GpuReferenceFailed(failure_in(answer));
    }

    Arrays outputs;
    for (const BufferPlace& place : places.subspan(subject.graph.inputs().size())) {
        Array& array = outputs[place.uid] = Array::like(subject.graph.tensor(place.uid));
        const auto* numbers = reinterpret_cast<const double*>(&memory.bytes()[place.offset]);
        std::copy_n(numbers, array.size(), array.values.begin());
        std::copy_n(numbers + array.size(), array.size(), array.errors.begin());
    }
    return outputs;
}

std::string describe_gpu_reference(const VerificationOptions& options) {
    const Reference& reference = the_reference(options);
    if (!reference.plugin) {
        return "none: " + reference.obstacle;
    }
    const EngineInfo& device = reference.plugin->info().engines.front();
    return device.device + (device.arch() == "gpu" ? "" : "; not a real GPU");
}

}  // namespace claimgate
