#include "host/hosted_plugin.hpp"

#include <algorithm>
#include <cstring>
#include <map>

#include "base/error.hpp"
#include "claims/sidecar.hpp"
#include "host/abi_structs.hpp"
#include "host/plugin_files.hpp"
#include "host/protocol.hpp"
#include "os/shared_library.hpp"

namespace claimgate {
namespace {

std::string text_of(const char* text) {
    return text != nullptr ? std::string(text, ::strnlen(text, protocol::max_text)) : std::string();
}

std::vector<const char*> ended_by_null(const std::vector<std::string>& words) {
    std::vector<const char*> list(words.size() + 1);
    std::ranges::transform(words, list.begin(), &std::string::c_str);
    return list;
}

// Nothing if the library is not one of our plugins at all.
std::optional<claimgate_plugin> table_of(const os::SharedLibrary& library) {
    const auto entry = library.find<decltype(claimgate_get_plugin)>("claimgate_get_plugin");
    if (entry == nullptr) {
        return std::nullopt;
    }
    const claimgate_plugin* table = entry(CLAIMGATE_ABI_VERSION);
    if (table == nullptr || table->abi_version != CLAIMGATE_ABI_VERSION) {
        throw Error(sformat("it does not offer version {} of the plugin ABI", CLAIMGATE_ABI_VERSION));
    }
    if (table->struct_size < first_size<claimgate_plugin>) {
        throw Error(sformat("its table's struct_size is {}, not {} or more", table->struct_size,
                            first_size<claimgate_plugin>));
    }
    if (table->open == nullptr || table->close == nullptr || table->query == nullptr ||
        table->build == nullptr || table->execute == nullptr || table->destroy == nullptr) {
        throw Error("its table lacks a function; all six are required");
    }
    return in_our_layout(table);
}

claimgate_plugin bridge_for(const os::SharedLibrary& foreign) {
    for (const fs::path& file : plugins_in(shipped_plugin_folder())) {
        const auto table = table_of(os::SharedLibrary(file));
        if (table && table->foreign_symbol != nullptr &&
            foreign.address_of(table->foreign_symbol) != nullptr) {
            return *table;
        }
    }
    throw Error(std::string(is_no_plugin));
}

}  // namespace

HostedPlugin::HostedPlugin(const claimgate_plugin* table)
    : table_(table != nullptr ? std::optional(in_our_layout(table)) : std::nullopt) {
    static constexpr auto owner = [](const claimgate_host* host) {
        return static_cast<const Host*>(host)->owner;
    };
    host_.owner = this;
    host_.struct_size = sizeof(claimgate_host);
    host_.explain = [](const claimgate_host* host, const char* reason) { owner(host)->explain(reason); };
    host_.describe_session = [](const claimgate_host* host, auto* info) {
        owner(host)->describe_session(info);
    };
    host_.add_engine = [](const claimgate_host* host, auto* info) { owner(host)->add_engine(info); };
    host_.give_verdict = [](const claimgate_host* host, auto* verdict) {
        owner(host)->give_verdict(verdict);
    };
    host_.report_time = [](const claimgate_host* host, double seconds) { owner(host)->report_time(seconds); };
}

HostedPlugin::~HostedPlugin() {
    if (is_open_) {
        table_->close(session_);
    }
}

void HostedPlugin::load(const OpenRequest& request, claimgate_open_options& options) {
    if (!table_) {
        const os::SharedLibrary library(request.plugin_file);
        table_ = table_of(library);
        if (!table_) {
            table_ = bridge_for(library);
            options.foreign_plugin = request.plugin_file.c_str();
        }
    }
    info_ = {.file = request.plugin_file, .name = text_of(table_->name), .version = text_of(table_->version)};
}

OpenAnswer HostedPlugin::open(const OpenRequest& request) {
    const std::vector<const char*> only_engines = ended_by_null(request.only_engines);
    const std::vector<const char*> engine_options = ended_by_null(request.engine_options);
    claimgate_open_options options{
        .struct_size = sizeof options,
        .device_index = request.device_index,
        .threads = request.threads,
        .library_path = request.library_path.empty() ? nullptr : request.library_path.c_str(),
        .only_engines = request.only_engines.empty() ? nullptr : only_engines.data(),
        .test_engine = request.test_engine.empty() ? nullptr : request.test_engine.c_str(),
        .engine_options = request.engine_options.empty() ? nullptr : engine_options.data(),
        .target = request.target.empty() ? nullptr : request.target.c_str()};
    try {
        load(request, options);
    } catch (const std::exception& failure) {
        return {Status::Error, text_of(failure.what())};
    }
    const Status status = checked(table_->open(&host_, &options, &session_));
    is_open_ = status == Status::Ok;
    if (is_open_) {
        check_engines();
    }
    if (is_open_ && !request.engine_options.empty() && info_.settings.empty()) {
        return {Status::Error, "it takes no options, but was given " + join(request.engine_options, ", ")};
    }
    if (is_open_ && !request.target.empty() &&
        !std::ranges::all_of(info_.engines, &EngineInfo::is_described)) {
        return {Status::Error, "it cannot answer for a GPU that is only described, so it takes no --target"};
    }
    for (EngineInfo& engine : info_.engines) {
        engine.version = engine.version.empty() ? info_.library_version : engine.version;
    }
    return breach_.empty() ? OpenAnswer{status, answer_.reason, show_only(request.only_engines)}
                           : OpenAnswer{Status::Error, breach_};
}

PluginInfo HostedPlugin::show_only(const std::vector<std::string>& names) {
    PluginInfo shown = info_;
    shown.engines.clear();
    for (std::uint32_t index = 0; index < info_.engines.size(); ++index) {
        const EngineInfo& engine = info_.engines[index];
        if (names.empty() || std::ranges::count(names, engine.name) > 0) {
            shown.engines.push_back(engine);
            shown_.push_back(index);
        } else {
            shown.left_out.push_back(engine.name);
        }
    }
    return shown;
}

void HostedPlugin::check_engines() {
    if (info_.engines.empty()) {
        breach("open succeeded without adding an engine");
    }
    for (const EngineInfo& engine : info_.engines) {
        // The sidecar reader refuses such names, so claims written with them could not be read back.
        for (const std::string& name : {engine.name, engine.arch()}) {
            if (!is_exact_name(name) || printable(name) != name) {
                breach(sformat("\"{}\" cannot be the name of an engine or an arch", name));
            }
        }
        if (std::ranges::count(info_.engines, engine.name, &EngineInfo::name) > 1) {
            breach(sformat("two engines are named {}", engine.name));
        }
    }
}

Answer HostedPlugin::answer(const Request& request) {
    answer_ = {};
    breach_.clear();
    const std::string graph(request.graph);
    answer_.status = request.kind == Request::Kind::Query ? query(graph) : build_and_run(request, graph);
    if (!breach_.empty()) {
        return {Status::Error, breach_};
    }
    if (answer_.status != Status::Ok) {
        answer_.verdicts.clear();
    }
    return std::move(answer_);
}

Status HostedPlugin::query(const std::string& graph) {
    is_in_query_ = true;
    const Status status = checked(table_->query(session_, graph.c_str(), graph.size()));
    is_in_query_ = false;
    for (Verdict& verdict : answer_.verdicts) {
        verdict.engine =
            static_cast<std::uint32_t>(std::ranges::find(shown_, verdict.engine) - shown_.begin());
    }
    std::erase_if(answer_.verdicts, [&](const Verdict& verdict) { return verdict.engine == shown_.size(); });
    // Silence is not a decline.
    if (status == Status::Ok && answer_.verdicts.size() != shown_.size()) {
        breach(sformat("query gave {} for {}", counted(answer_.verdicts.size(), "verdict"),
                       counted(shown_.size(), "engine")));
    }
    return status;
}

Status HostedPlugin::build_and_run(const Request& request, const std::string& graph) {
    Status status = Status::Ok;
    if (!plan_ && request.kind != Request::Kind::Release) {
        claimgate_plan* plan = nullptr;
        status =
            checked(table_->build(session_, shown_.at(request.engine), graph.c_str(), graph.size(), &plan));
        plan_ = status == Status::Ok ? std::optional(plan) : std::nullopt;
    }
    if (plan_ && request.kind == Request::Kind::Execute) {
        status = execute(*plan_, request.buffers, request.runs);
    }
    if (plan_ && (request.kind != Request::Kind::Execute || status != Status::Ok)) {
        table_->destroy(session_, *std::exchange(plan_, std::nullopt));
        tensors_.remove_if(
            [](const os::SharedMemory& memory) { return memory.bytes().size() != reused_memory_size; });
    }
    return status;
}

Status HostedPlugin::execute(claimgate_plan* plan, const BufferTable& table, std::uint32_t runs) {
    auto memory = std::ranges::find(tensors_, table.memory_name, &os::SharedMemory::name);
    try {
        if (memory == tensors_.end()) {
            memory = tensors_.emplace(memory, table.memory_name, table.memory_size);
        }
    } catch (const std::system_error& failure) {
        explain(failure.what());
        return Status::OutOfMemory;
    }
    std::map<std::int64_t, claimgate_buffer> buffers;
    std::vector<const claimgate_buffer*> pointers;
    pointers.reserve(table.places.size());
    for (const BufferPlace& place : table.places) {
        buffers[place.uid] = {.struct_size = sizeof(claimgate_buffer),
                              .uid = place.uid,
                              .data = &memory->bytes()[place.offset],
                              .size = place.size,
                              .guard_size = place.is_view ? 0 : table.guard_size,
                              .owner = place.is_view ? &buffers[place.owner] : nullptr,
                              .start_offset = place.start_offset};
        pointers.push_back(&buffers[place.uid]);
    }
    Status status = Status::Ok;
    auto quickest = std::chrono::nanoseconds::max();
    for (std::uint32_t run = 0; run < runs && status == Status::Ok; ++run) {
        reported_time_.reset();
        const auto start = std::chrono::steady_clock::now();
        status = checked(table_->execute(session_, plan, pointers.data(), pointers.size()));
        quickest = std::min(quickest, reported_time_.value_or(std::chrono::steady_clock::now() - start));
    }
    answer_.nanoseconds = quickest.count();
    return status;
}

Status HostedPlugin::checked(claimgate_status status) {
    static_assert(static_cast<int>(Status::Error) == CLAIMGATE_ERROR);
    if (status < CLAIMGATE_OK || status > CLAIMGATE_ERROR) {
        breach(sformat("{} is not a claimgate_status", status));
        return Status::Error;
    }
    return static_cast<Status>(status);
}

void HostedPlugin::breach(const std::string& what) {
    if (breach_.empty()) {
        breach_ = text_of(("the plugin breaks the ABI: " + what).c_str());
    }
}

void HostedPlugin::explain(const char* reason) {
    answer_.reason = text_of(reason);
}

void HostedPlugin::report_time(double seconds) {
    constexpr double longest = 1e9;
    if (seconds >= 0 && seconds < longest) {
        reported_time_ = std::chrono::round<std::chrono::nanoseconds>(std::chrono::duration<double>(seconds));
    } else {
        breach(sformat("report_time was given {}", seconds));
    }
}

template <class Struct>
std::optional<Struct> HostedPlugin::received(std::string_view callback, bool is_its_time,
                                             const Struct* given) {
    if (!is_its_time) {
        breach(sformat("{} was called at the wrong time", callback));
    } else if (given == nullptr) {
        breach(sformat("{} was given NULL", callback));
    } else if (given->struct_size < first_size<Struct>) {
        breach(sformat("{} was given a struct_size of {}, not {} or more", callback, given->struct_size,
                       first_size<Struct>));
    } else if (breach_.empty()) {
        return in_our_layout(given);
    }
    return std::nullopt;
}

void HostedPlugin::describe_session(const claimgate_session_info* given) {
    if (const auto info = received("describe_session", !is_open_, given)) {
        info_.library_file = text_of(info->library_file);
        info_.library_version = text_of(info->library_version);
        info_.rocm_version = text_of(info->rocm_version);
        info_.max_workers = info->max_workers;
        info_.settings = text_of(info->settings);
    }
}

void HostedPlugin::add_engine(const claimgate_engine_info* given) {
    const auto info = received("add_engine", !is_open_, given);
    if (!info) {
        return;
    }
    if (info_.engines.size() == protocol::max_engines) {
        breach(sformat("a plugin may have at most {} engines", protocol::max_engines));
    } else {
        info_.engines.push_back(
            {text_of(info->name), text_of(info->arch), text_of(info->device), info->memory_bytes,
             (info->arithmetic & CLAIMGATE_INEXACT_ON_INTEGERS) == 0, info->takes, text_of(info->version),
             (info->device_traits & CLAIMGATE_DEVICE_IS_DESCRIBED) != 0, text_of(info->description)});
    }
}

void HostedPlugin::give_verdict(const claimgate_verdict* given) {
    const auto verdict = received("give_verdict", is_in_query_, given);
    if (!verdict) {
        return;
    }
    if (verdict->engine >= info_.engines.size()) {
        breach(sformat("a verdict is for engine {}, which does not exist", verdict->engine));
    } else if (std::ranges::count(answer_.verdicts, verdict->engine, &Verdict::engine) > 0) {
        breach(sformat("{} got two verdicts", info_.engines[verdict->engine].name));
    } else {
        answer_.verdicts.push_back({verdict->engine, checked(verdict->status), text_of(verdict->reason),
                                    text_of(verdict->implementation),
                                    (verdict->arithmetic & CLAIMGATE_INEXACT_ON_INTEGERS) == 0});
    }
}

}  // namespace claimgate
