#pragma once

#include "onednn/choice.hpp"
#include "sdk/plugin.hpp"

namespace claimgate::onednn {

// A program with its primitives compiled, and the reorders that its choices need. It holds no memory for
// tensors: temporaries exist only while it runs.
class Executable {
public:
    Executable(const Library& library, const Program& program, const Choices& choices);
    void run(const sdk::Buffers& buffers) const;

private:
    struct Argument {
        int id;
        const Layout* layout;
        Storage storage;
        bool is_host_scalar = false;
    };
    struct Kernel {
        std::shared_ptr<dnnl_primitive_desc> descriptor;
        Owned<dnnl_primitive> primitive;
        std::vector<Argument> arguments;
    };

    void add_call(const Call& call, const Choice& choice);
    void add_copy(const Argument& from, const Argument& to);
    void add_copy(const Argument& from, const Argument& to, const View& view);
    void add_kernel(std::shared_ptr<dnnl_primitive_desc> descriptor, std::vector<Argument> arguments);
    const Layout* keep_layout(const View& view);
    Storage add_temporary(const Layout* layout);

    const Library& library_;
    std::vector<Block> blocks_;
    std::vector<Owned<Layout>> layouts_;
    std::vector<std::variant<Kernel, Formula, Repack>> steps_;
};

}  // namespace claimgate::onednn
