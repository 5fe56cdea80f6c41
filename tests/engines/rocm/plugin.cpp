// A hipDNN plugin that accepts every graph of known ops, and computes it with the CPU reference. So a match
// shows that the tensors travelled intact, and nothing about kernels.
//
// Under its name and a colon, it plays nameless, wrong-type, no-handle, old-api, declines, query-fails,
// workspace-fails, build-fails, execute-fails, writes-nothing, wrong, overrun and logs-addresses.
#include <cstring>
#include <map>

#include "graph/batches.hpp"
#include "graph/graph.hpp"
#include "graph/validate.hpp"
#include "numerics/compare.hpp"
#include "numerics/inputs.hpp"
#include "stand_in.hpp"

namespace claimgate::stand_in {
namespace {

struct PluginHandle {
    void* stream = nullptr;
};

struct Launch {
    Graph graph;
    std::map<Uid, void*> pointers;
};

std::string last_error;

struct LiveHandles {
    int count = 0;
    ~LiveHandles() {
        if (count != 0) {
            log("leak: a plugin's handle");
        }
    }
} live_handles;

bool does(std::string_view what) {
    return plays(sformat("{}:{}", plugin_identity().name, what));
}

int status_unless(std::string_view failure) {
    if (does(failure)) {
        last_error = sformat("{} as scripted", failure);
    }
    return does(failure) ? 3 : 0;
}

Graph graph_of(const char* json) {
    return parse_graph(json::Document(json, "graph").root());
}

// It takes any graph whose shapes disagree, as a careless engine would.
bool can_compute(const Graph& graph) {
    try {
        validate(graph);
    } catch (const Error&) {
        return true;
    }
    return !numerics::missing_feature(graph);
}

// On the device, fp4 and fp6 are a stream of bits.
std::size_t device_width(const Tensor& tensor) {
    return tensor.type == DataType::Int4 ? 8 : std::min(bit_width(tensor.type), 8);
}

TensorBytes read(const Tensor& tensor, void* pointer) {
    TensorBytes bytes(tensor.storage_bytes());
    if (tensor.is_runtime_scalar) {
        std::memcpy(bytes.data(), pointer, bytes.size());
        return bytes;
    }
    const std::size_t width = device_width(tensor);
    std::vector<std::uint8_t> stream((bytes.size() * width + 7) / 8 + 1);
    hipMemcpy(stream.data(), pointer, stream.size() - 1, 2);
    for (std::size_t i = 0; i < bytes.size(); ++i) {
        const unsigned pair = stream[i * width / 8] | (stream[i * width / 8 + 1] << 8U);
        bytes.data()[i] = static_cast<std::byte>((pair >> (i * width % 8)) & ((1U << width) - 1));
    }
    return bytes;
}

void write(const Tensor& tensor, const TensorBytes& bytes, void* pointer) {
    const std::size_t width = device_width(tensor);
    std::vector<std::uint8_t> stream((bytes.size() * width + 7) / 8 + 1);
    for (std::size_t i = 0; i < bytes.size(); ++i) {
        const unsigned pair = static_cast<unsigned>(bytes.data()[i]) << (i * width % 8);
        stream[i * width / 8] |= pair & 0xffU;
        stream[i * width / 8 + 1] |= pair >> 8U;
    }
    hipMemcpy(pointer, stream.data(), stream.size() - (does("overrun") ? 0 : 1), 1);
}

void run(void* argument) {
    const std::unique_ptr<Launch> launch(static_cast<Launch*>(argument));
    TensorData inputs;
    for (const Tensor* input : batch_inputs(launch->graph)) {
        inputs[input->uid] = read(*input, launch->pointers.at(input->uid));
    }
    lay_out_batches(launch->graph, views_of(inputs));
    for (const Tensor* input : launch->graph.inputs()) {
        inputs[input->uid] = read(*input, launch->pointers.at(input->uid));
    }
    for (auto& [uid, array] : numerics::compute_reference(launch->graph, inputs)) {
        const Tensor& output = launch->graph.tensor(uid);
        array.values[0] += does("wrong") ? 1 : 0;
        if (!does("writes-nothing")) {
            TensorBytes bytes = read(output, launch->pointers.at(uid));
            store(array, Dims(output.rank(), 0), output, bytes);
            write(output, bytes, launch->pointers.at(uid));
        }
    }
}

}  // namespace
}  // namespace claimgate::stand_in

using namespace claimgate;
using namespace claimgate::stand_in;

// NOLINTBEGIN(readability-identifier-naming)
STAND_IN_API int hipdnnPluginGetType(int* type) {
    *type = does("wrong-type") ? 2 : 1;
    return 0;
}

STAND_IN_API int hipdnnPluginGetApiVersion(const char** version) {
    *version = does("old-api") ? "0.0.1" : "1.2.0";
    return 0;
}

STAND_IN_API void hipdnnPluginGetLastErrorString(const char** text) {
    *text = last_error.c_str();
}

STAND_IN_API int hipdnnEnginePluginGetAllEngineIds(std::int64_t* ids, std::uint32_t /*capacity*/,
                                                   std::uint32_t* count) {
    const PluginIdentity identity = plugin_identity();
    std::ranges::transform(identity.engines, ids, engine_id);
    *count = static_cast<std::uint32_t>(identity.engines.size());
    if (does("nameless")) {
        constexpr std::int64_t id = engine_id("ONLY_HASHED");
        ids[0] = id;
    }
    return 0;
}

STAND_IN_API int hipdnnEnginePluginCreate(void** handle) {
    if (!does("no-handle")) {
        *handle = new PluginHandle;
        ++live_handles.count;
    }
    return status_unless("no-handle");
}

STAND_IN_API int hipdnnEnginePluginDestroy(void* handle) {
    delete static_cast<PluginHandle*>(handle);
    --live_handles.count;
    return 0;
}

STAND_IN_API int hipdnnEnginePluginSetStream(void* handle, void* stream) {
    static_cast<PluginHandle*>(handle)->stream = stream;
    return 0;
}

STAND_IN_API int hipdnnEnginePluginGetApplicableEngineIds(void* /*handle*/, const char* json,
                                                          std::int64_t* ids, std::uint32_t* count) {
    if (!does("declines") && can_compute(graph_of(json))) {
        hipdnnEnginePluginGetAllEngineIds(ids, 0, count);
    }
    return status_unless("query-fails");
}

STAND_IN_API int hipdnnEnginePluginGetWorkspaceSize(void* /*handle*/, std::int64_t engine,
                                                    std::size_t* size) {
    *size = engine == engine_id("MIOPEN_ENGINE") ? 1000 : 0;
    return status_unless("workspace-fails");
}

STAND_IN_API int hipdnnEnginePluginCreateExecutionContext(void* /*handle*/, const char* /*json*/) {
    return status_unless("build-fails");
}

STAND_IN_API int hipdnnEnginePluginExecuteOpGraph(void* handle, std::int64_t engine, const char* json,
                                                  DeviceBuffer* buffers, std::uint32_t count) {
    if (does("execute-fails")) {
        return status_unless("execute-fails");
    }
    for (const std::string name : plugin_identity().engines) {
        if (engine_id(name) == engine) {
            log("executed: " + name);
        }
    }
    auto launch = std::make_unique<Launch>(Launch{graph_of(json)});
    for (const DeviceBuffer& buffer : std::span(buffers, count)) {
        launch->pointers[buffer.uid] = buffer.pointer;
        if (does("logs-addresses")) {
            log(sformat("address: {} {}", buffer.uid, reinterpret_cast<std::uintptr_t>(buffer.pointer)));
        }
    }
    return hipLaunchHostFunc(static_cast<PluginHandle*>(handle)->stream, run, launch.release());
}
// NOLINTEND(readability-identifier-naming)
