#pragma once

#include "hipdnn/libraries.hpp"

// hipDNN's C API. The numbers are those of its headers.
namespace claimgate::hipdnn {

enum class Status {
    Success = 0,
    BadParam = 2,
    NotSupported = 8,
    AllocFailed = 10,
    HostAllocationFailed = 11,
    DeviceAllocationFailed = 12
};

enum class DescriptorType { Engine = 1, Config = 2, Heuristic = 3, Plan = 4, VariantPack = 11 };

enum class ElementType {
    Handle = 0,
    Int64 = 3,
    Pointer = 6,
    HeuristicMode = 7,
    NumericalNote = 10,
    Descriptor = 13
};

template <class Element>
struct Attribute {
    int name;
    ElementType type;
};

namespace attribute {
inline constexpr Attribute<int> heuristic_mode{100, ElementType::HeuristicMode};
inline constexpr Attribute<void*> heuristic_graph{101, ElementType::Descriptor};
inline constexpr Attribute<void*> heuristic_results{102, ElementType::Descriptor};
inline constexpr Attribute<void*> config_engine{200, ElementType::Descriptor};
inline constexpr Attribute<void*> plan_config{301, ElementType::Descriptor};
inline constexpr Attribute<std::int64_t> plan_workspace_size{302, ElementType::Int64};
inline constexpr Attribute<void*> graph_handle{600, ElementType::Handle};
inline constexpr Attribute<std::int64_t> pack_uids{700, ElementType::Int64};
inline constexpr Attribute<void*> pack_pointers{701, ElementType::Pointer};
inline constexpr Attribute<void*> pack_workspace{703, ElementType::Pointer};
inline constexpr Attribute<void*> engine_graph{1000, ElementType::Descriptor};
inline constexpr Attribute<std::int64_t> engine_id{1001, ElementType::Int64};
inline constexpr Attribute<std::int32_t> engine_numerical_notes{1003, ElementType::NumericalNote};
}  // namespace attribute

// What a status means for support depends on the call. Unless its caller knows better, it is no answer.
class BackendFailure : public sdk::Refusal {
public:
    BackendFailure(Status code, const std::string& reason);
    Status code() const { return code_; }

private:
    Status code_;
};

struct ListedEngine {
    std::int64_t id = 0;
    std::string name;
};

using Descriptor = std::unique_ptr<void, std::function<void(void*)>>;

// The backend with one handle open. Everything throws BackendFailure.
class Backend {
public:
    // Loads the one plugin, or hipDNN's default plugins if that is null.
    Backend(const os::SharedLibrary& library, const char* plugin, void* stream);

    std::string version() const;
    // Why a plugin did not load, which hipDNN does not count as a failure. Empty if all did.
    const std::string& loading_error() const { return loading_error_; }
    std::vector<fs::path> plugin_files() const;
    std::vector<ListedEngine> engines() const;

    // The descriptor of a graph, finalized.
    Descriptor graph(std::string_view json) const;
    Descriptor create(DescriptorType type) const;
    Descriptor adopt(void* descriptor) const { return {descriptor, destroy_descriptor_}; }
    // `step` names the work that this starts, for the message if it fails.
    void finalize(const Descriptor& descriptor, std::string_view step) const;
    void execute(const Descriptor& plan, const Descriptor& variant_pack) const;

    template <class Element>
    void set(const Descriptor& descriptor, Attribute<Element> attribute,
             const std::type_identity_t<std::vector<Element>>& elements) const {
        check(set_attribute_(descriptor.get(), attribute.name, attribute.type, std::ssize(elements),
                             static_cast<const void*>(elements.data())),
              sformat("set attribute {}", attribute.name));
    }

    // Gives how many elements it filled, or with no room, how many there are.
    template <class Element>
    std::int64_t get(const Descriptor& descriptor, Attribute<Element> attribute,
                     std::type_identity_t<std::span<Element>> room) const {
        std::int64_t count = 0;
        check(get_attribute_(descriptor.get(), attribute.name, attribute.type, std::ssize(room), &count,
                             static_cast<void*>(room.data())),
              sformat("get attribute {}", attribute.name));
        return count;
    }

    template <class Element>
    Element get(const Descriptor& descriptor, Attribute<Element> attribute) const {
        Element element{};
        get(descriptor, attribute, {&element, 1});
        return element;
    }

private:
    void check(Status status, std::string_view step) const;
    std::string take_last_error() const;

    os::SharedLibrary library_;
    Export<const char*(Status)> status_name_{library_, "hipdnnGetErrorString"};
    Export<void(char*, std::size_t)> last_error_{library_, "hipdnnGetLastErrorString"};
    Export<Status(void**, const char*, std::size_t)> graph_from_json_{
        library_, "hipdnnBackendCreateAndDeserializeJsonGraph_ext"};
    Export<Status(DescriptorType, void**)> create_descriptor_{library_, "hipdnnBackendCreateDescriptor"};
    Export<Status(void*)> destroy_descriptor_{library_, "hipdnnBackendDestroyDescriptor"};
    Export<Status(void*, int, ElementType, std::int64_t, const void*)> set_attribute_{
        library_, "hipdnnBackendSetAttribute"};
    Export<Status(void*, int, ElementType, std::int64_t, std::int64_t*, void*)> get_attribute_{
        library_, "hipdnnBackendGetAttribute"};
    Export<Status(void*)> finalize_{library_, "hipdnnBackendFinalize"};
    Export<Status(void*, void*, void*)> execute_{library_, "hipdnnBackendExecute"};

    Descriptor handle_;
    std::string loading_error_;
};

}  // namespace claimgate::hipdnn
