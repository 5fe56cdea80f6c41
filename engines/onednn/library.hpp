#pragma once

#include <string>

#include "onednn/dialect.hpp"

namespace claimgate::onednn {

// A loaded oneDNN of either major version, with its CPU engine. Any call may throw an sdk::Refusal.
class Library {
public:
    // The system's library if `path` is null.
    static std::unique_ptr<Library> load(const char* path, int threads);
    explicit Library(const os::SharedLibrary& file);

    std::string file() const { return file_.file().string(); }
    std::string version() const;
    std::string instruction_set() const;
    int major_version() const { return version_.major; }

    Owned<Layout> layout(const View& view) const;
    // Such as "aBcd8b", or "any" to leave it to the primitive.
    Owned<Layout> tagged_layout(const View& view, std::string_view tag) const;
    bool equal(const Layout* a, const Layout* b) const { return layouts_equal_(a, b) != 0; }
    std::size_t byte_size(const Layout* layout) const { return layout_size_(layout); }

    // Asks oneDNN how it would run a call on tensors laid out like this.
    Descriptor describe(const Call& call, std::span<const Request::Argument> arguments) const;
    std::string implementation(const dnnl_primitive_desc* descriptor) const;
    // Lives as long as the descriptor.
    const Layout* chosen_layout(const dnnl_primitive_desc* descriptor, int argument) const;

    Owned<dnnl_primitive> compile(const dnnl_primitive_desc* descriptor) const {
        return new_primitive_(descriptor);
    }

    struct Memory {
        int argument;
        const Layout* layout;
        void* data;
        bool is_host_scalar;
    };
    // Returns when the primitive has finished.
    void run(const dnnl_primitive* primitive, std::span<const Memory> memories) const;

private:
    Owned<dnnl_primitive_attr> attributes(const Call& call,
                                          std::span<const Request::Argument> arguments) const;
    Descriptor describe_forward(const Request& backward) const;

    os::SharedLibrary file_;
    const dnnl_version_t& version_;
    std::unique_ptr<Dialect> dialect_;

    int (*layouts_equal_)(const Layout*, const Layout*) =
        required<int(const Layout*, const Layout*)>(file_, "dnnl_memory_desc_equal");
    std::size_t (*layout_size_)(const Layout*) =
        required<std::size_t(const Layout*)>(file_, "dnnl_memory_desc_get_size");
    Procedure<const dnnl_primitive_desc*, dnnl_query_t, int, void*> query_{file_,
                                                                           "dnnl_primitive_desc_query"};
    Factory<dnnl_engine, dnnl_engine_kind_t, std::size_t> new_engine_{file_, "dnnl_engine_create",
                                                                      "dnnl_engine_destroy"};
    Factory<dnnl_stream, dnnl_engine*, unsigned> new_stream_{file_, "dnnl_stream_create",
                                                             "dnnl_stream_destroy"};
    Factory<dnnl_primitive_attr> new_attributes_{file_, "dnnl_primitive_attr_create",
                                                 "dnnl_primitive_attr_destroy"};
    Procedure<dnnl_primitive_attr*, dnnl_scratchpad_mode_t> set_scratchpad_mode_{
        file_, "dnnl_primitive_attr_set_scratchpad_mode"};
    Procedure<dnnl_primitive_attr*, dnnl_fpmath_mode_t> set_math_mode_{file_,
                                                                       "dnnl_primitive_attr_set_fpmath_mode"};
    const char* (*tag_name_)(int) = required<const char*(int)>(file_, "dnnl_fmt_tag2str");
    Factory<dnnl_post_ops> new_post_ops_{file_, "dnnl_post_ops_create", "dnnl_post_ops_destroy"};
    Procedure<dnnl_post_ops*, dnnl_alg_kind_t, const Layout*> append_binary_{file_,
                                                                             "dnnl_post_ops_append_binary"};
    Procedure<dnnl_primitive_attr*, const dnnl_post_ops*> set_post_ops_{file_,
                                                                        "dnnl_primitive_attr_set_post_ops"};
    Factory<dnnl_primitive, const dnnl_primitive_desc*> new_primitive_{file_, "dnnl_primitive_create",
                                                                       "dnnl_primitive_destroy"};
    Factory<dnnl_memory, const Layout*, dnnl_engine*, void*> new_memory_{file_, "dnnl_memory_create",
                                                                         "dnnl_memory_destroy"};
    Procedure<const dnnl_primitive*, dnnl_stream*, int, const dnnl_exec_arg_t*> execute_{
        file_, "dnnl_primitive_execute"};
    Procedure<dnnl_stream*> wait_{file_, "dnnl_stream_wait"};

    Owned<dnnl_engine> engine_ = new_engine_(dnnl_cpu, 0);
    Owned<dnnl_stream> stream_ = new_stream_(engine_.get(), dnnl_stream_in_order);
    Owned<dnnl_primitive_attr> plain_attributes_ = attributes({Reorder{}}, {});
};

}  // namespace claimgate::onednn
