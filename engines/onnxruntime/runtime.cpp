#include "onnxruntime/runtime.hpp"

#include <algorithm>

#include "base/child.hpp"
#include "base/files.hpp"
#include "os/environment.hpp"
#include "os/system.hpp"
#include "sdk/plugin.hpp"

namespace claimgate::ort {
namespace {

constexpr int oldest_api = 18;

const OrtApiBase& base_of(const os::SharedLibrary& library) {
    auto* const get_base = library.find<const OrtApiBase*()>("OrtGetApiBase");
    if (get_base == nullptr) {
        throw Error(
            sformat("{} is not ONNX Runtime: it does not export OrtGetApiBase", library.file().string()));
    }
    return *get_base();
}

// Release 1.N has version N of the API, and prints a complaint when it is asked for a later one.
int newest_api(std::string_view release) {
    const std::vector<std::string_view> numbers = split(release, '.');
    const auto minor = numbers.size() > 1 && numbers[0] == "1" ? parse_integer(numbers[1]) : std::nullopt;
    return static_cast<int>(std::min<std::int64_t>(minor.value_or(0), ORT_API_VERSION));
}

os::SharedLibrary load(const fs::path& file) {
    const os::SharedLibrary library(file);
    if (const std::string release = base_of(library).GetVersionString(); newest_api(release) < oldest_api) {
        throw Error(sformat("{} is ONNX Runtime {}, but this plugin drives only 1.{} to 1.x",
                            library.file().string(), release, oldest_api));
    }
    return library;
}

// Empty if that Python has no onnxruntime package.
fs::path library_folder_in(const std::string& python) {
    constexpr const char* script =
        "import importlib.util as u; print(u.find_spec('onnxruntime').submodule_search_locations[0])";
    try {
        Child child({{python, "-Xutf8", "-c", script}});
        while (child.may_print_more()) {
            child.receive(os::Milliseconds(1000));
        }
        return child.printed.empty() ? fs::path() : fs::path(trim(child.printed)) / "capi";
    } catch (const std::system_error&) {
        return {};
    }
}

// The search passes over an old release, which may have come with the system.
os::SharedLibrary find_library(const char* path) {
    // A build that uploads telemetry may start to before DisableTelemetryEvents can be called.
    os::set_environment_variable("ORT_DISABLE_TELEMETRY", "1");
    // Left to itself, the CUDA provider lets a half GEMM keep its partial sums in half.
    if (!os::environment_variable("ORT_CUDA_GEMM_OPTIONS")) {
        os::set_environment_variable("ORT_CUDA_GEMM_OPTIONS", "2");
    }
    if (path != nullptr && !fs::is_directory(path)) {
        return load(path);
    }
    std::vector<std::string> failures;
    std::optional<os::SharedLibrary> found;
    const auto try_each = [&](const std::vector<std::string>& names) {
        for (auto name = names.begin(); name != names.end() && !found; ++name) {
            try {
                found = load(*name);
            } catch (const std::runtime_error& failure) {
                failures.emplace_back(failure.what());
            }
        }
        return found.has_value();
    };
    const auto try_in = [&](const fs::path& folder) {
        return try_each(sdk::libraries_in(folder, "onnxruntime"));
    };
    const std::optional<std::string> chosen = os::environment_variable("CLAIMGATE_PYTHON");
    const fs::path own = os::executable_path().parent_path().parent_path() / CLAIMGATE_ONNXRUNTIME_FOLDER;
    if (path != nullptr ? try_in(path)
                        : (chosen && try_in(library_folder_in(*chosen))) ||
                              try_each(os::SharedLibrary::file_names("onnxruntime", {1})) || try_in(own) ||
                              (!chosen && try_in(library_folder_in(os::default_python())))) {
        return *found;
    }
    const std::string python = chosen.value_or(os::default_python());
    throw sdk::Refusal(CLAIMGATE_UNAVAILABLE,
                       path != nullptr ? sformat("ONNX Runtime is not in {} ({})", path, join(failures, "; "))
                                       : sformat("ONNX Runtime is not on the system's library path, nor in "
                                                 "{} ({}). Run `{} -m pip install onnxruntime`, "
                                                 "or name a build with --engine-library",
                                                 own.string(), join(failures, "; "), python));
}

struct Failure {
    OrtErrorCode code;
    std::string message;

    bool says(std::string_view words) const { return message.find(words) != std::string::npos; }
};

Failure take(const OrtApi& api, OrtStatus* status) {
    const Owned<OrtStatus> owned(status, api.ReleaseStatus);
    return {api.GetErrorCode(status), std::string(trim(api.GetErrorMessage(status)))};
}

[[noreturn]] void fail(const Failure& failure) {
    const bool lacks_memory = failure.says("bad_alloc") || failure.says("bad allocation") ||
                              failure.says("Failed to allocate memory") || failure.says("out of memory");
    throw sdk::Refusal(lacks_memory ? CLAIMGATE_OUT_OF_MEMORY : CLAIMGATE_ERROR, failure.message);
}

// Most refusals share the code ORT_FAIL with real failures, and only their words tell them apart. Should
// those change, the answer is an error: never a wrong decline.
std::optional<std::string> reason_to_decline(const Failure& failure) {
    if (failure.says("fallback to CPU EP has been explicitly disabled")) {
        return "the provider would hand a node to the CPU provider";
    }
    if (failure.says("Pad should be smaller than kernel")) {
        return "ONNX Runtime's pooling needs padding that is smaller than the window";
    }
    if (failure.says("official released onnx opset versions")) {
        return "this ONNX Runtime is too old for the opset that the graph needs";
    }
    if (failure.says("Unsupported model IR version") || failure.says("is not a registered function/op") ||
        failure.says("No Op registered for")) {
        return failure.message;
    }
    const bool operator_lacks_type = failure.says("Type Error: Type '") && failure.says("of input parameter");
    if (failure.code == ORT_NOT_IMPLEMENTED || operator_lacks_type) {
        return failure.message;
    }
    return std::nullopt;
}

}  // namespace

Runtime::Runtime(const char* path)
    : library_(find_library(path)),
      version_(base_of(library_).GetVersionString()),
      api_version_(newest_api(version_)),
      api_(base_of(library_).GetApi(api_version_)) {
    if (api_ == nullptr) {
        throw Error(sformat("{} lacks version {} of the API", library_.file().string(), api_version_));
    }
    environment_ = make(api_->ReleaseEnv, api_->CreateEnv, ORT_LOGGING_LEVEL_ERROR, "claimgate");
    check(api_->DisableTelemetryEvents(environment()));
}

void Runtime::check(OrtStatus* status) const {
    if (status != nullptr) {
        fail(take(*api_, status));
    }
}

Owned<OrtValue> Runtime::tensor(int element_type, const std::vector<std::int64_t>& dims, void* data,
                                std::size_t size) const {
    const auto host =
        make(api_->ReleaseMemoryInfo, api_->CreateCpuMemoryInfo, OrtDeviceAllocator, OrtMemTypeDefault);
    return make(api_->ReleaseValue, api_->CreateTensorWithDataAsOrtValue, host.get(), data, size, dims.data(),
                dims.size(), static_cast<ONNXTensorElementDataType>(element_type));
}

const void* Runtime::elements_of(OrtValue& tensor, const Dims& dims) const {
    const auto shape = make(api_->ReleaseTensorTypeAndShapeInfo, api_->GetTensorTypeAndShape, &tensor);
    std::size_t rank = 0;
    check(api_->GetDimensionsCount(shape.get(), &rank));
    Dims own(rank);
    check(api_->GetDimensions(shape.get(), own.data(), rank));
    if (own != dims) {
        throw Error(sformat("an output has the dims {}, not {}", describe(own), describe(dims)));
    }
    void* elements = nullptr;
    check(api_->GetTensorMutableData(&tensor, &elements));
    return elements;
}

Owned<OrtSession> Runtime::session(std::string_view model, const OrtSessionOptions& options) const {
    OrtSession* made = nullptr;
    OrtStatus* status =
        api_->CreateSessionFromArray(environment(), model.data(), model.size(), &options, &made);
    if (status == nullptr) {
        return {made, api_->ReleaseSession};
    }
    const Failure failure = take(*api_, status);
    if (const std::optional<std::string> reason = reason_to_decline(failure)) {
        sdk::decline(*reason);
    }
    if (failure.code == ORT_INVALID_GRAPH || failure.says("ShapeInferenceError")) {
        throw sdk::Refusal(CLAIMGATE_INVALID_GRAPH, failure.message);
    }
    fail(failure);
}

}  // namespace claimgate::ort
