#include "onednn/library.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "onednn/instruction_set.hpp"
#include "os/cpu.hpp"
#include "sdk/plugin.hpp"

namespace claimgate::onednn {
namespace {

os::SharedLibrary system_library() {
    try {
        return sdk::first_library_of(os::SharedLibrary::file_names("dnnl", {3, 2}));
    } catch (const Error& failures) {
        throw sdk::Refusal(CLAIMGATE_UNAVAILABLE, sformat("oneDNN is not on the system's library path ({}). "
                                                          "Install it, or name a build with --engine-library",
                                                          failures.what()));
    }
}

std::unique_ptr<Dialect> dialect_of(const os::SharedLibrary& file, const dnnl_version_t& version) {
    if (version.major == 2 && version.minor >= 6) {
        return dialect_2(file);
    }
    if (version.major == 3) {
        return dialect_3(file, version.minor);
    }
    throw Error(sformat("{} is oneDNN {}.{}, but this plugin drives only 2.6 to 3.x", file.file().string(),
                        version.major, version.minor));
}

bool is_quantisation(const Operand& operand) {
    return (operand.argument & (scales_of | zero_points_of)) != 0;
}

void decline_excess_axes(const View& view) {
    if (view.rank() > DNNL_MAX_NDIMS) {
        sdk::decline(sformat("oneDNN takes at most {} axes, not {}", DNNL_MAX_NDIMS, view.rank()));
    }
}

}  // namespace

std::unique_ptr<Library> Library::load(const char* path, int threads) {
    const std::vector<std::string> in_folder = sdk::libraries_in(path != nullptr ? path : "", "dnnl");
    const os::SharedLibrary file =
        path != nullptr ? os::SharedLibrary(in_folder.empty() ? path : in_folder.front()) : system_library();
    // oneDNN has no setting of its own: it takes what its OpenMP runtime offers.
    if (auto* set_threads = file.find<void(int)>("omp_set_num_threads")) {
        set_threads(threads);
    }
    auto library = std::make_unique<Library>(file);
    // Cases seldom repeat, so a cache would only hold on to their code.
    Procedure<int>(file, "dnnl_set_primitive_cache_capacity")(0);
    return library;
}

Library::Library(const os::SharedLibrary& file)
    : file_(file),
      version_(*required<const dnnl_version_t*()>(file, "dnnl_version")()),
      dialect_(dialect_of(file, version_)) {}

std::string Library::version() const {
    return sformat("{}.{}.{}", version_.major, version_.minor, version_.patch);
}

std::string Library::instruction_set() const {
    return instruction_set_name(os::processor_family(), version_.major,
                                required<int()>(file_, "dnnl_get_effective_cpu_isa")());
}

Owned<Layout> Library::layout(const View& view) const {
    decline_excess_axes(view);
    return dialect_->layout(view);
}

// Each release numbers its tags in its own way, but with no gaps.
Owned<Layout> Library::tagged_layout(const View& view, std::string_view tag) const {
    decline_excess_axes(view);
    for (int number = dnnl_format_tag_any;; ++number) {
        const std::string_view name = tag_name_(number);
        if (name == tag) {
            return dialect_->tagged_layout(view, number);
        }
        if (name == "format_tag_last" || name.starts_with("unknown")) {
            sdk::decline(sformat("this oneDNN has no format tag {}", tag));
        }
    }
}

Owned<dnnl_primitive_attr> Library::attributes(const Call& call,
                                               std::span<const Request::Argument> arguments) const {
    Owned<dnnl_primitive_attr> made = new_attributes_();
    // Otherwise oneDNN allocates a primitive's working memory as soon as it is compiled.
    set_scratchpad_mode_(made.get(), dnnl_scratchpad_mode_user);
    if (call.math_mode_takes_integers) {
        const char* name = or_decline(file_, "dnnl_primitive_attr_set_fpmath_mode_v2");
        Procedure<dnnl_primitive_attr*, dnnl_fpmath_mode_t, int>(file_, name)(made.get(), call.math_mode, 1);
    } else if (call.math_mode != dnnl_fpmath_mode_strict) {
        set_math_mode_(made.get(), call.math_mode);
    }
    for (const Operand& operand : call.inputs) {
        if (is_quantisation(operand)) {
            dialect_->set_quantisation(made.get(), operand);
        }
    }
    const std::vector<PostOp>& post_ops = call.post_ops;
    const Owned<dnnl_post_ops> chain = new_post_ops_();
    for (std::size_t index = 0; index < post_ops.size(); ++index) {
        if (const auto* binary = std::get_if<Binary>(&post_ops[index])) {
            append_binary_(
                chain.get(), code_of(*binary),
                std::ranges::find(arguments, post_op_argument(index), &Request::Argument::id)->layout);
        } else if (const auto* sum = std::get_if<Sum>(&post_ops[index])) {
            dialect_->append_sum(chain.get(), *sum);
        } else {
            dialect_->append_eltwise(chain.get(), std::get<Eltwise>(post_ops[index]));
        }
    }
    set_post_ops_(made.get(), chain.get());
    return made;
}

Descriptor Library::describe_forward(const Request& backward) const {
    const Layout* source =
        backward[DNNL_ARG_SRC] != nullptr ? backward[DNNL_ARG_SRC] : backward[DNNL_ARG_DIFF_SRC];
    const bool resizes = std::holds_alternative<Pooling>(backward.operation);
    const Request::Argument arguments[] = {{DNNL_ARG_SRC, source},
                                           {DNNL_ARG_DST, resizes ? backward[DNNL_ARG_DIFF_DST] : source},
                                           {DNNL_ARG_VARIANCE, backward[DNNL_ARG_VARIANCE]}};
    return dialect_->describe(
        {backward.operation, dnnl_forward_training, arguments, backward.engine, backward.attributes});
}

Descriptor Library::describe(const Call& call, std::span<const Request::Argument> arguments) const {
    Request request{call.operation, call.pass, arguments, engine_.get(), plain_attributes_.get()};
    std::optional<Owned<dnnl_primitive_attr>> fused;
    if (!call.post_ops.empty() || call.is_native || std::ranges::any_of(call.inputs, is_quantisation)) {
        request.attributes = fused.emplace(attributes(call, arguments)).get();
    }
    // A backward sum of products takes nothing from the forward one, which need not even exist for its types.
    std::optional<Descriptor> forward;
    if (!request.is_forward() && !std::holds_alternative<Convolution>(call.operation) &&
        !std::holds_alternative<InnerProduct>(call.operation)) {
        request.forward_hint = forward.emplace(describe_forward(request)).get();
    }
    return dialect_->describe(request);
}

std::string Library::implementation(const dnnl_primitive_desc* descriptor) const {
    const char* name = nullptr;
    query_(descriptor, dnnl_query_impl_info_str, 0, static_cast<void*>(&name));
    return name;
}

const Layout* Library::chosen_layout(const dnnl_primitive_desc* descriptor, int argument) const {
    const Layout* chosen = nullptr;
    query_(descriptor, dnnl_query_exec_arg_md, dialect_->argument_number(argument),
           static_cast<void*>(&chosen));
    return chosen;
}

void Library::run(const dnnl_primitive* primitive, std::span<const Memory> memories) const {
    std::vector<Owned<dnnl_memory>> wrappers;
    std::vector<dnnl_exec_arg_t> arguments;
    for (const Memory& memory : memories) {
        using Scalars = Factory<dnnl_memory, const Layout*, void*>;
        wrappers.push_back(memory.is_host_scalar ? Scalars(file_, "dnnl_memory_create_host_scalar",
                                                           "dnnl_memory_destroy")(memory.layout, memory.data)
                                                 : new_memory_(memory.layout, engine_.get(), memory.data));
        arguments.push_back({dialect_->argument_number(memory.argument), wrappers.back().get()});
    }
    execute_(primitive, stream_.get(), static_cast<int>(arguments.size()), arguments.data());
    wait_(stream_.get());
}

}  // namespace claimgate::onednn
