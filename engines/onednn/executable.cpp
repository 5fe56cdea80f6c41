#include "onednn/executable.hpp"

#include <new>

#include "base/checked.hpp"
#include "base/overloaded.hpp"
#include "os/system.hpp"

namespace claimgate::onednn {
namespace {

constexpr std::int64_t alignment = 256;
// Below this, asking the system costs more than the memory does.
constexpr std::int64_t bytes_worth_checking = 64 << 20;

// A kernel that runs past its working memory would otherwise fail only now and then, in some later case.
constexpr std::int64_t guard_bytes = 256;
constexpr std::byte guard_pattern{0xA5};

std::int64_t room_for(const Block& block) {
    return block.buffer
               ? 0
               : checked_add(block.temporary_bytes, guard_bytes + alignment - 1) / alignment * alignment;
}

// The address of every block, for one run.
class Addresses {
public:
    Addresses(std::span<const Block> blocks, const sdk::Buffers& buffers) {
        std::int64_t total = 0;
        for (const Block& block : blocks) {
            total = checked_add(total, room_for(block));
        }
        // The kernel would grant the memory, and kill the worker when it is touched.
        if (total > bytes_worth_checking && static_cast<std::uint64_t>(total) > os::available_memory()) {
            throw sdk::Refusal(CLAIMGATE_OUT_OF_MEMORY, sformat("oneDNN needs {} of working memory",
                                                                byte_size(static_cast<double>(total))));
        }
        temporaries_.reset(new (std::align_val_t{alignment}) std::byte[total]);
        std::byte* next = temporaries_.get();
        for (const Block& block : blocks) {
            addresses_.push_back(block.buffer ? buffers[*block.buffer].data : next);
            if (!block.buffer) {
                std::ranges::fill(guards_.emplace_back(next + block.temporary_bytes, guard_bytes),
                                  guard_pattern);
            }
            next += room_for(block);
        }
    }

    void* operator[](Storage storage) const { return addresses_[storage]; }

    bool are_guards_intact() const {
        return std::ranges::all_of(guards_, [](std::span<const std::byte> guard) {
            return std::ranges::count(guard, guard_pattern) == guard_bytes;
        });
    }

private:
    struct Free {
        void operator()(std::byte* memory) const { operator delete[](memory, std::align_val_t{alignment}); }
    };
    std::unique_ptr<std::byte, Free> temporaries_;
    std::vector<void*> addresses_;
    std::vector<std::span<std::byte>> guards_;
};

void evaluate(const Formula& formula, const Addresses& addresses) {
    const auto input = [&](std::size_t which, std::int64_t index) {
        return which < formula.inputs.size()
                   ? static_cast<const float*>(addresses[formula.inputs[which].storage])[index]
                   : 0;
    };
    auto* output = static_cast<float*>(addresses[formula.output.storage]);
    const std::int64_t count = formula.output.element_count();
    for (std::int64_t index = 0; index < count; ++index) {
        output[index] = static_cast<float>(formula.value({index, input(0, index), input(1, index)}));
    }
}

// The first of two elements is in the low half of their byte. An int4 fills its own byte, sign and all.
void evaluate(const Repack& repack, const Addresses& addresses) {
    const auto* from = static_cast<const std::uint8_t*>(addresses[repack.from.storage]);
    auto* to = static_cast<std::uint8_t*>(addresses[repack.to.storage]);
    const int offset = repack.from.is_u4 || repack.to.is_u4 ? 8 : 0;
    const int sign = repack.from.type == DataType::Int4 ? 8 : 0;
    const std::int64_t count = repack.from.storage_elements();
    for (std::int64_t index = 0; index < count; ++index) {
        const int shift = index % 2 == 0 ? 0 : 4;
        if (repack.to.has_nibbles) {
            const int nibble = (from[index] + offset) & 0xf;
            to[index / 2] = static_cast<std::uint8_t>((shift == 0 ? 0 : to[index / 2]) | nibble << shift);
        } else {
            const int nibble = ((from[index / 2] >> shift) - offset) & 0xf;
            to[index] = static_cast<std::uint8_t>((nibble ^ sign) - sign);
        }
    }
}

}  // namespace

Executable::Executable(const Library& library, const Program& program, const Choices& choices)
    : library_(library), blocks_(program.blocks) {
    auto choice = choices.begin();
    for (const Step& step : program.steps) {
        std::visit(Overloaded{[&](const Call& call) { add_call(call, *choice++); },
                              [&](const auto& own) { steps_.emplace_back(own); }},
                   step);
    }
}

void Executable::add_call(const Call& call, const Choice& choice) {
    // Where an operand is, and where the primitive is to find it.
    const auto places = [&](const Operand& operand) {
        const Argument own{operand.argument, keep_layout(operand.view), operand.view.storage,
                           operand.view.is_host_scalar};
        Argument used = own;
        if (!tag_in(operand, choice.offer).empty()) {
            used.layout = library_.chosen_layout(choice.descriptor.get(), operand.argument);
            used.storage = library_.equal(own.layout, used.layout) ? own.storage : add_temporary(used.layout);
        } else if (choice.offer == Offer::AllPacked) {
            used.layout = keep_layout(operand.view.packed());
            used.storage = operand.view.is_packed() ? own.storage : add_temporary(used.layout);
        }
        return std::pair(own, used);
    };

    std::vector<Argument> arguments;
    for (const Operand& input : call.inputs) {
        const auto [own, used] = places(input);
        add_copy(own, used, input.view);
        arguments.push_back(used);
    }
    std::vector<std::pair<Argument, Argument>> outputs;
    for (const Operand& output : call.outputs) {
        arguments.push_back(outputs.emplace_back(places(output)).second);
    }
    if (call.addend) {
        add_copy({DNNL_ARG_SRC, keep_layout(*call.addend), call.addend->storage}, outputs.front().second);
    }
    for (Argument& argument : arguments) {
        if (argument.id == call.overwritten) {
            add_copy(argument, outputs.front().second);
            argument.storage = outputs.front().second.storage;
        }
    }
    add_kernel(choice.descriptor, std::move(arguments));
    for (std::size_t i = 0; i < outputs.size(); ++i) {
        add_copy(outputs[i].second, outputs[i].first, call.outputs[i].view);
    }
}

// oneDNN reorders a 4-bit type only to and from floats.
void Executable::add_copy(const Argument& from, const Argument& to, const View& view) {
    if (!view.has_nibbles || from.storage == to.storage) {
        add_copy(from, to);
        return;
    }
    const Layout* floats = keep_layout({view.storage, DataType::Float, view.dims, packed_strides(view.dims)});
    const Argument between{from.id, floats, add_temporary(floats)};
    add_copy(from, between);
    add_copy(between, to);
}

void Executable::add_copy(const Argument& from, const Argument& to) {
    if (from.storage != to.storage) {
        const Request::Argument ends[] = {{DNNL_ARG_SRC, from.layout}, {DNNL_ARG_DST, to.layout}};
        add_kernel(library_.describe({Reorder{}}, ends),
                   {{DNNL_ARG_SRC, from.layout, from.storage}, {DNNL_ARG_DST, to.layout, to.storage}});
    }
}

void Executable::add_kernel(std::shared_ptr<dnnl_primitive_desc> descriptor,
                            std::vector<Argument> arguments) {
    for (const int argument : {DNNL_ARG_SCRATCHPAD, DNNL_ARG_WORKSPACE}) {
        const Layout* layout = library_.chosen_layout(descriptor.get(), argument);
        if (library_.byte_size(layout) > 0) {
            arguments.push_back({argument, layout, add_temporary(layout)});
        }
    }
    Owned<dnnl_primitive> primitive = library_.compile(descriptor.get());
    steps_.emplace_back(Kernel{std::move(descriptor), std::move(primitive), std::move(arguments)});
}

const Layout* Executable::keep_layout(const View& view) {
    return layouts_.emplace_back(library_.layout(view)).get();
}

Storage Executable::add_temporary(const Layout* layout) {
    blocks_.push_back({.temporary_bytes = static_cast<std::int64_t>(library_.byte_size(layout))});
    return blocks_.size() - 1;
}

void Executable::run(const sdk::Buffers& buffers) const {
    const Addresses addresses(blocks_, buffers);
    const auto launch = [&](const Kernel& kernel) {
        std::vector<Library::Memory> memories;
        memories.reserve(kernel.arguments.size());
        for (const Argument& argument : kernel.arguments) {
            memories.push_back(
                {argument.id, argument.layout, addresses[argument.storage], argument.is_host_scalar});
        }
        library_.run(kernel.primitive.get(), memories);
    };
    for (const auto& step : steps_) {
        std::visit(Overloaded{launch, [&](const auto& own) { evaluate(own, addresses); }}, step);
    }
    if (!addresses.are_guards_intact()) {
        throw sdk::Refusal(CLAIMGATE_ERROR, "oneDNN wrote past the end of its working memory");
    }
}

}  // namespace claimgate::onednn
