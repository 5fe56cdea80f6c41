// The backend's descriptors: set before they are finalized, and read after.
#include <bit>
#include <cstring>

#include "backend.hpp"
#include "base/json.hpp"

namespace claimgate::stand_in {
namespace {

enum Kind {
    NoKind = 0,
    Engine = 1,
    Config = 2,
    Heuristic = 3,
    Plan = 4,
    OperationGraph = 10,
    VariantPack = 11
};
enum Type {
    HandleType = 0,
    Int64 = 3,
    VoidPointer = 6,
    HeuristicMode = 7,
    NumericalNote = 10,
    DescriptorType = 13
};

struct Settable {
    Kind kind;
    Type type;
    Kind refers_to = NoKind;
    bool is_list = false;
};

// All are required.
const std::map<int, Settable> settable{{100, {Heuristic, HeuristicMode}},
                                       {101, {Heuristic, DescriptorType, OperationGraph}},
                                       {200, {Config, DescriptorType, Engine}},
                                       {301, {Plan, DescriptorType, Config}},
                                       {600, {OperationGraph, HandleType}},
                                       {700, {VariantPack, Int64, NoKind, true}},
                                       {701, {VariantPack, VoidPointer, NoKind, true}},
                                       {703, {VariantPack, VoidPointer}},
                                       {1000, {Engine, DescriptorType, OperationGraph}},
                                       {1001, {Engine, Int64}}};

struct Descriptor {
    Kind kind;
    bool is_finalized = false;
    std::map<int, std::vector<std::int64_t>> values;  // By attribute.
    std::shared_ptr<Descriptor> parent;               // The one descriptor that it refers to.
    std::string json;
    std::vector<std::int64_t> ranking;
    std::size_t workspace_size = 0;

    const Descriptor& above(Kind wanted) const { return kind == wanted ? *this : parent->above(wanted); }
    void* pointer(int attribute, std::size_t index = 0) const {
        return std::bit_cast<void*>(values.at(attribute).at(index));
    }
    const Handle& handle() const { return handle_at(above(OperationGraph).pointer(600)); }
    const char* graph() const { return above(OperationGraph).json.c_str(); }
    std::int64_t id() const { return above(Engine).values.at(1001).front(); }

    const Plugin& plugin() const {
        const auto& plugins = handle().plugins;
        const auto owner = std::ranges::find_if(
            plugins, [&](const Plugin& plugin) { return std::ranges::count(plugin.engines, id()) > 0; });
        demand(owner != plugins.end(), "no plugin has this engine");
        return *owner;
    }
};

// What the caller holds, by the address that it was given.
std::map<void*, std::unique_ptr<std::shared_ptr<Descriptor>>> held;

void* hand_out(std::shared_ptr<Descriptor> descriptor) {
    auto holder = std::make_unique<std::shared_ptr<Descriptor>>(std::move(descriptor));
    void* address = holder.get();
    held[address] = std::move(holder);
    return address;
}

const std::shared_ptr<Descriptor>& descriptor_at(void* address) {
    demand(held.contains(address), "this is no descriptor");
    return *held.at(address);
}

const std::shared_ptr<Descriptor>& finalized_at(void* address, Kind kind) {
    const auto& descriptor = descriptor_at(address);
    demand(descriptor->kind == kind, "a descriptor of the wrong type");
    demand(descriptor->is_finalized, "a descriptor is used before it is finalized", NotFinalized);
    return descriptor;
}

std::vector<std::int64_t> applicable_engines(const Plugin& plugin, const char* graph) {
    const char* version = nullptr;
    plugin.call("hipdnnPluginGetApiVersion", &version);
    const bool is_too_old =
        version[0] == '0' && std::strstr(graph, "\"is_runtime_pass_by_value\":true") != nullptr;
    std::vector<std::int64_t> ids(plugin.engines.size());
    std::uint32_t count = 0;
    if (plugin.handle != nullptr && !is_too_old) {
        plugin.call("hipdnnEnginePluginGetApplicableEngineIds", plugin.handle, graph, ids.data(), &count);
    }
    ids.resize(count);
    return ids;
}

void rank(Descriptor& heuristic) {
    for (const Plugin& plugin : heuristic.handle().plugins) {
        try {
            std::ranges::copy(applicable_engines(plugin, heuristic.graph()),
                              std::back_inserter(heuristic.ranking));
        } catch (const Failure&) {
            if (!plays("backend:hides-failures")) {
                throw;
            }
        }
    }
    int device = 0;
    if (!heuristic.ranking.empty() && (hipStreamGetDevice(heuristic.handle().stream, &device) != 0 ||
                                       plays("backend:no-device-properties"))) {
        throw Failure(InternalError, "no device properties");
    }
}

void finalize(Descriptor& it) {
    demand(!it.is_finalized, "finalized twice");
    for (const auto& [name, rule] : settable) {
        demand(rule.kind != it.kind || it.values.contains(name), sformat("attribute {} is not set", name));
    }
    if (it.kind == Heuristic) {
        demand(it.values.at(100).front() == 0, "only the fallback mode is known", NotSupported);
        rank(it);
    } else if (it.kind == Engine) {
        if (std::ranges::count(applicable_engines(it.plugin(), it.graph()), it.id()) == 0) {
            throw Failure(BadParam, "the engine is not applicable");
        }
    } else if (it.kind == Config || it.kind == Plan) {
        const Plugin& plugin = it.plugin();
        plugin.call("hipdnnEnginePluginGetWorkspaceSize", plugin.handle, it.id(), &it.workspace_size);
        if (it.kind == Plan) {
            plugin.call("hipdnnEnginePluginCreateExecutionContext", plugin.handle, it.graph());
        }
    } else if (it.kind == VariantPack) {
        demand(it.values.at(700).size() == it.values.at(701).size(), "uids and pointers differ in number");
    } else {
        it.handle();
    }
    it.is_finalized = true;
}

void set(Descriptor& it, int name, int type, std::int64_t count, const void* elements) {
    demand(!it.is_finalized, "set after finalizing", NotInitialized);
    demand(settable.contains(name) && settable.at(name).kind == it.kind, "no such attribute", NotSupported);
    const Settable& rule = settable.at(name);
    demand(type == rule.type, sformat("the wrong type for attribute {}", name));
    demand(rule.is_list ? count > 0 : count == 1, sformat("the wrong count for attribute {}", name));
    demand(elements != nullptr, "no elements");
    std::vector<std::int64_t>& values = it.values[name] = std::vector<std::int64_t>(count);
    std::memcpy(values.data(), elements, count * (type == HeuristicMode ? sizeof(int) : sizeof(void*)));
    if (type == DescriptorType) {
        it.parent = finalized_at(it.pointer(name), rule.refers_to);
    }
}

std::int64_t get_ranking(const Descriptor& heuristic, std::int64_t capacity, void** configs) {
    const std::int64_t count = std::ssize(heuristic.ranking);
    demand((capacity == 0) == (configs == nullptr), "the capacity does not fit the array");
    if (configs == nullptr) {
        return count;
    }
    for (std::int64_t i = 0; i < std::min(count, capacity); ++i) {
        Descriptor& config = *descriptor_at(configs[i]);
        demand(config.kind == Config && !config.is_finalized, "results need fresh engine configs");
        config.values[200] = {};
        config.parent = std::make_shared<Descriptor>(
            Descriptor{Engine, true, {{1001, {heuristic.ranking[i]}}}, heuristic.parent});
    }
    return std::min(count, capacity);
}

// Matrix instructions, inputs that are narrowed, and on request Winograd.
std::int64_t get_notes(std::int64_t capacity, std::int32_t* room) {
    if (plays("backend:no-notes")) {
        throw Failure(NotSupported, "attribute 1003 is not supported");
    }
    const std::array notes{0, 1, 5};
    const std::int64_t count = plays("backend:notes-winograd") ? 3 : 2;
    std::copy_n(notes.begin(), std::min(count, capacity), room);
    return count;
}

std::int64_t get(const Descriptor& it, int name, int type, std::int64_t capacity, void* elements) {
    demand(it.is_finalized, "get before finalizing", NotInitialized);
    const auto is = [&](Kind kind, int attribute, Type wanted) {
        return it.kind == kind && name == attribute && type == wanted;
    };
    if (is(Heuristic, 102, DescriptorType)) {
        return get_ranking(it, capacity, static_cast<void**>(elements));
    }
    if (is(Engine, 1003, NumericalNote)) {
        return get_notes(capacity, static_cast<std::int32_t*>(elements));
    }
    demand(capacity == 1 && elements != nullptr, sformat("the wrong count for attribute {}", name));
    if (is(Config, 200, DescriptorType)) {
        *static_cast<void**>(elements) = hand_out(it.parent);
    } else if (is(Engine, 1001, Int64)) {
        *static_cast<std::int64_t*>(elements) = it.id();
    } else {
        demand(is(Plan, 302, Int64), sformat("attribute {} of type {} cannot be read", name, type));
        *static_cast<std::int64_t*>(elements) = static_cast<std::int64_t>(it.workspace_size);
    }
    return 1;
}

bool is_on_device(void* pointer, std::size_t bytes = 1) {
    void* base = nullptr;
    std::size_t size = 0;
    return hipMemGetAddressRange(&base, &size, pointer) == 0 &&
           static_cast<char*>(pointer) + bytes <= static_cast<char*>(base) + size;
}

void execute(const Descriptor& plan, const Descriptor& pack) {
    const json::Document graph(plan.graph(), "graph");
    const std::vector<std::int64_t>& uids = pack.values.at(700);
    std::vector<DeviceBuffer> buffers;
    for (const json::Value& tensor : graph.root()["tensors"].items()) {
        const auto given = std::ranges::find(uids, tensor["uid"].integer());
        demand((given == uids.end()) == tensor["virtual"].boolean(),
               "exactly the real tensors need pointers");
        if (given != uids.end()) {
            void* pointer = pack.pointer(701, given - uids.begin());
            const json::Value* by_value = tensor.given("is_runtime_pass_by_value");
            const json::Value* alignment = tensor.given("alignment");
            demand(is_on_device(pointer) != (by_value != nullptr && by_value->boolean()),
                   "a host pointer where a device pointer is due, or the reverse");
            demand(
                std::bit_cast<std::int64_t>(pointer) % (alignment != nullptr ? alignment->integer() : 16) ==
                    0,
                "a pointer is not aligned");
            buffers.push_back({*given, pointer});
        }
    }
    demand(plan.workspace_size == 0 || is_on_device(pack.pointer(703), plan.workspace_size),
           "the workspace is too small, or not on the device");
    plan.plugin().call("hipdnnEnginePluginExecuteOpGraph", plan.plugin().handle, plan.id(), plan.graph(),
                       buffers.data(), static_cast<std::uint32_t>(buffers.size()));
}

}  // namespace

std::size_t live_descriptors() {
    return held.size();
}

}  // namespace claimgate::stand_in

using namespace claimgate;
using namespace claimgate::stand_in;

// NOLINTBEGIN(readability-identifier-naming)
STAND_IN_API int hipdnnBackendCreateAndDeserializeJsonGraph_ext(void** made, const char* text,
                                                                std::size_t size) {
    return guarded([&] {
        if (plays("backend:graph-too-new")) {
            throw Failure(NotSupported, "the graph needs a newer plugin API");
        }
        const std::string json(text, size);
        read_graph(json);
        *made = hand_out(std::make_shared<Descriptor>(Descriptor{.kind = OperationGraph, .json = json}));
    });
}

STAND_IN_API int hipdnnBackendCreateDescriptor(int kind, void** made) {
    return guarded([&] {
        demand((kind >= Engine && kind <= Plan) || kind == VariantPack, "no such descriptor type");
        *made = hand_out(std::make_shared<Descriptor>(Descriptor{static_cast<Kind>(kind)}));
    });
}

STAND_IN_API int hipdnnBackendDestroyDescriptor(void* descriptor) {
    return guarded([&] { demand(held.erase(descriptor) == 1, "this is no descriptor"); });
}

STAND_IN_API int hipdnnBackendSetAttribute(void* descriptor, int name, int type, std::int64_t count,
                                           const void* elements) {
    return guarded([&] { set(*descriptor_at(descriptor), name, type, count, elements); });
}

STAND_IN_API int hipdnnBackendGetAttribute(void* descriptor, int name, int type, std::int64_t capacity,
                                           std::int64_t* count, void* elements) {
    return guarded([&] { *count = get(*descriptor_at(descriptor), name, type, capacity, elements); });
}

STAND_IN_API int hipdnnBackendFinalize(void* descriptor) {
    return guarded([&] { finalize(*descriptor_at(descriptor)); });
}

STAND_IN_API int hipdnnBackendExecute(void* handle, void* plan, void* pack) {
    return guarded([&] {
        handle_at(handle);
        execute(*finalized_at(plan, Plan), *finalized_at(pack, VariantPack));
    });
}
// NOLINTEND(readability-identifier-naming)
