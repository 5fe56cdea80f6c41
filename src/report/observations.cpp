#include "report/observations.hpp"

#include <chrono>
#include <fstream>

#include "base/json_writer.hpp"
#include "os/system.hpp"

namespace claimgate {
namespace {

void fill(std::optional<std::string>& field, std::initializer_list<const char*> variables) {
    for (const char* name : variables) {
        field = field ? field : os::environment_variable(name);
    }
}

std::optional<std::string> if_known(const std::string& text) {
    return text.empty() ? std::nullopt : std::optional(text);
}

// A run that was killed can leave half a line, which must not swallow our first.
bool ends_mid_line(const fs::path& file) {
    std::error_code ignored;
    if (!fs::is_regular_file(file, ignored)) {
        return false;
    }
    std::ifstream in(file, std::ios::binary);
    return in.seekg(-1, std::ios::end) && in.get() != '\n';
}

}  // namespace

void Provenance::complete_from_environment() {
    fill(commit, {"GITHUB_SHA", "CI_COMMIT_SHA", "GIT_COMMIT", "BUILDKITE_COMMIT", "BUILD_SOURCEVERSION",
                  "CIRCLE_SHA1"});
    fill(run_id, {"GITHUB_RUN_ID", "CI_PIPELINE_ID", "BUILD_TAG", "BUILDKITE_BUILD_ID", "BUILD_BUILDID",
                  "CIRCLE_WORKFLOW_ID", "SLURM_ARRAY_JOB_ID", "SLURM_JOB_ID"});
}

std::string current_timestamp() {
    using namespace std::chrono;
    const auto now = floor<microseconds>(system_clock::now());
    const year_month_day date(floor<days>(now));
    const hh_mm_ss time(now - floor<days>(now));
    return sformat("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:06}Z", static_cast<int>(date.year()),
                   static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                   time.hours().count(), time.minutes().count(), time.seconds().count(),
                   time.subseconds().count());
}

Observer::Observer(const RunInfo& run, Provenance provenance) : provenance_(std::move(provenance)) {
    for (const PluginInfo& plugin : run.plugins) {
        for (const EngineInfo& engine : plugin.engines) {
            plugin_by_engine_.emplace(engine.name, plugin);
        }
    }
}

std::string Observer::line(const Record& record, const std::string& timestamp) const {
    const PluginInfo& plugin = plugin_by_engine_.at(record.engine);
    json::Writer out;
    out.begin_object()
        .field("schema", observation_schema)
        .field("bundle", record.key)
        .field("engine", record.engine);
    out.field("arch", record.target.arch).field("platform", platforms[record.target.platform]);
    out.field("verdict", supports[record.support]).field("enforcement_level", levels[record.level]);
    out.field("rocm_version",
              provenance_.rocm_version ? provenance_.rocm_version : if_known(plugin.rocm_version));
    out.field("commit", provenance_.commit).field("run_id", provenance_.run_id).field("timestamp", timestamp);
    // `held` is about the case's own level, which a described device may not have reached.
    const bool stopped_short =
        record.is_described && record.held == Held::Yes && record.level > Level::Buildable;
    out.field("graph_hash", record.graph_hash)
        .field("held", held_words[stopped_short ? Held::NotRun : record.held]);
    if (record.is_described) {
        out.field("device", "described");
    }
    if (record.outcome == Outcome::ExpectedFailure || record.outcome == Outcome::UnexpectedPass) {
        out.field("outcome", info(record.outcome).id);
    }
    const EngineInfo& engine = *std::ranges::find(plugin.engines, record.engine, &EngineInfo::name);
    return out.field("library_version", if_known(engine.version)).end_object().line();
}

ObservationLog::ObservationLog(const fs::path& file, Observer observer)
    : file_(file, FileWriter::Mode::Append), observer_(std::move(observer)) {
    if (ends_mid_line(file)) {
        file_.write("\n");
    }
}

void ObservationLog::add(const Record& record) {
    if (record.engine.empty()) {
        return;
    }
    // One write for each line, so that a killed run keeps what it saw and no other process cuts in.
    const std::string line = observer_.line(record, current_timestamp());
    file_.write(line);
    file_.flush();
    std::fflush(stdout);
    std::fputs(sformat("{} {}", observation_tag, line).c_str(), stdout);
    std::fflush(stdout);
}

}  // namespace claimgate
