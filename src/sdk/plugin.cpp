#include "sdk/plugin.hpp"

#include <cstring>

struct claimgate_session {
    const claimgate_host& host;
    std::unique_ptr<claimgate::sdk::Session> body;
};

struct claimgate_plan {
    std::unique_ptr<claimgate::sdk::Plan> body;
};

namespace claimgate::sdk {
namespace {

Opener opener = nullptr;

template <class Call>
Verdict attempt(Call call) {
    try {
        call();
        return {};
    } catch (const Refusal& refusal) {
        return {.status = refusal.status(), .reason = refusal.what()};
    } catch (const std::bad_alloc&) {
        return {.status = CLAIMGATE_OUT_OF_MEMORY};
    } catch (const std::exception& failure) {
        return {.status = CLAIMGATE_ERROR, .reason = failure.what()};
    }
}

template <class Call>
claimgate_status guarded(const claimgate_host& host, Call call) {
    const Verdict result = attempt(call);
    if (!result.reason.empty()) {
        host.explain(&host, result.reason.c_str());
    }
    return result.status;
}

claimgate_status open_session(const claimgate_host* host, const claimgate_open_options* options,
                              claimgate_session** out_session) {
    return guarded(*host, [&] { *out_session = new claimgate_session{*host, opener(*host, *options)}; });
}

claimgate_status query(claimgate_session* session, const char* graph_json, size_t graph_size) {
    return guarded(session->host, [&] {
        for (const Verdict& verdict : session->body->query({graph_json, graph_size})) {
            const claimgate_verdict given{sizeof given,
                                          verdict.engine,
                                          verdict.status,
                                          verdict.reason.c_str(),
                                          verdict.implementation.c_str(),
                                          verdict.arithmetic};
            session->host.give_verdict(&session->host, &given);
        }
    });
}

claimgate_status build(claimgate_session* session, uint32_t engine, const char* graph_json, size_t graph_size,
                       claimgate_plan** out_plan) {
    return guarded(session->host, [&] {
        *out_plan = new claimgate_plan{session->body->build(engine, {graph_json, graph_size})};
    });
}

claimgate_status execute(claimgate_session* session, claimgate_plan* plan,
                         const claimgate_buffer* const* buffers, size_t buffer_count) {
    return guarded(session->host, [&] {
        plan->body->execute(Buffers({buffers, buffer_count}));
        const claimgate_host& host = session->host;
        if (plan->body->own_time && host.struct_size > offsetof(claimgate_host, report_time)) {
            host.report_time(&host, plan->body->own_time->count());
        }
    });
}

}  // namespace

void decline(const std::string& reason) {
    throw Refusal(CLAIMGATE_DECLINED, reason);
}

Graph parse(std::string_view graph_json) {
    try {
        return parse_graph(json::Document(std::string(graph_json), "graph").root());
    } catch (const Error& error) {
        throw Refusal(CLAIMGATE_INVALID_GRAPH, error.cause());
    }
}

Verdict verdict_of(std::uint32_t engine, const std::function<std::string()>& choose_implementation) {
    std::string implementation;
    Verdict verdict = attempt([&] { implementation = choose_implementation(); });
    verdict.engine = engine;
    verdict.implementation = std::move(implementation);
    return verdict;
}

std::vector<std::pair<std::string, std::string>> engine_options_in(const claimgate_open_options& options) {
    std::vector<std::pair<std::string, std::string>> found;
    if (options.struct_size > offsetof(claimgate_open_options, engine_options)) {
        for (const char* const* each = options.engine_options; each != nullptr && *each != nullptr; ++each) {
            const std::string_view option = *each;
            found.emplace_back(option.substr(0, option.find('=')), option.substr(option.find('=') + 1));
        }
    }
    return found;
}

bool is_wanted(std::string_view engine, const claimgate_open_options& options) {
    if (options.struct_size <= offsetof(claimgate_open_options, only_engines) ||
        options.only_engines == nullptr) {
        return true;
    }
    const char* const* name = options.only_engines;
    while (*name != nullptr && *name != engine) {
        ++name;
    }
    return *name != nullptr;
}

std::string gpu_name(int device_index) {
    return sformat("gpu:{}", device_index);
}

std::vector<std::string> libraries_in(const std::filesystem::path& folder, const std::string& stem) {
    std::vector<std::string> files;
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
        const std::string name = entry.path().filename().string();
        if (glob_matches("lib" + stem + ".so*", name) || glob_matches("lib" + stem + ".*dylib", name) ||
            name == stem + ".dll") {
            files.push_back(entry.path().string());
        }
    }
    std::ranges::sort(files);
    return files;
}

os::SharedLibrary first_library_of(const std::vector<std::string>& names) {
    std::vector<std::string> failures;
    for (const std::string& name : names) {
        try {
            return os::SharedLibrary(name);
        } catch (const std::runtime_error& failure) {
            failures.emplace_back(failure.what());
        }
    }
    throw Error(join(failures, "; "));
}

claimgate_buffer with_all_fields(const claimgate_buffer& buffer) {
    claimgate_buffer whole{};
    std::memcpy(&whole, &buffer, std::min(buffer.struct_size, sizeof whole));
    return whole;
}

const claimgate_buffer& Buffers::operator[](Uid uid) const {
    for (const claimgate_buffer* buffer : all_) {
        if (buffer->uid == uid) {
            return *buffer;
        }
    }
    throw Error(sformat("no buffer was given for the uid {}", uid));
}

const claimgate_plugin* plugin_table(std::uint32_t host_abi_version, const char* name, Opener open,
                                     const char* foreign_symbol) {
    opener = open;
    static const claimgate_plugin table{
        .struct_size = sizeof table,
        .abi_version = CLAIMGATE_ABI_VERSION,
        .name = name,
        .version = CLAIMGATE_VERSION,
        .foreign_symbol = foreign_symbol,
        .open = open_session,
        .close = [](claimgate_session* session) { delete session; },
        .query = query,
        .build = build,
        .execute = execute,
        .destroy = [](claimgate_session*, claimgate_plan* plan) { delete plan; }};
    return host_abi_version >= CLAIMGATE_ABI_VERSION ? &table : nullptr;
}

}  // namespace claimgate::sdk
