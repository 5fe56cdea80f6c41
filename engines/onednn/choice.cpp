#include "onednn/choice.hpp"

#include <algorithm>
#include <array>

#include "sdk/plugin.hpp"

namespace claimgate::onednn {
namespace {

bool is_packed_throughout(const Call& call) {
    const auto is_packed = [](const Operand& operand) {
        return !tag_in(operand, Offer::AllPacked).empty() ||
               operand.view.strides == packed_strides(operand.view.dims);
    };
    return std::ranges::all_of(call.inputs, is_packed) && std::ranges::all_of(call.outputs, is_packed);
}

// "convolution (half, half -> float)".
std::string summary(const Call& call) {
    constexpr auto names =
        std::to_array({"convolution", "matmul", "eltwise", "binary", "select", "normalization", "reduction",
                       "pooling", "softmax", "reorder", "inner product"});
    static_assert(names.size() == std::variant_size_v<Operation>);
    const auto types = [](const std::vector<Operand>& operands) {
        std::vector<std::string_view> words(operands.size());
        std::ranges::transform(operands, words.begin(),
                               [](const Operand& operand) { return data_types[operand.view.type]; });
        return join(words, ", ");
    };
    return sformat("{} ({} -> {})", names[call.operation.index()], types(call.inputs), types(call.outputs));
}

Descriptor ask(const Library& library, const Call& call, std::span<const Request::Argument> arguments) {
    try {
        return library.describe(call, arguments);
    } catch (const sdk::Refusal& refusal) {
        throw sdk::Refusal(refusal.status(), sformat("{}: {}", summary(call), refusal.what()));
    }
}

Choice choose(const Library& library, const Call& call, Offer offer) {
    std::vector<Owned<Layout>> layouts;
    std::vector<Request::Argument> arguments;
    layouts.reserve(call.inputs.size() + call.outputs.size());
    arguments.reserve(layouts.capacity());
    std::vector<const Operand*> tagged;
    const bool is_copy = std::holds_alternative<Reorder>(call.operation) && !call.is_native;
    bool reorders = is_copy;
    for (const auto* side : {&call.inputs, &call.outputs}) {
        for (const Operand& operand : *side) {
            if (const std::string_view tag = tag_in(operand, offer); !tag.empty()) {
                tagged.push_back(&operand);
                layouts.push_back(library.tagged_layout(operand.view, tag));
            } else if (offer == Offer::AllPacked) {
                reorders = reorders || !operand.view.is_packed();
                layouts.push_back(library.layout(operand.view.packed()));
            } else {
                layouts.push_back(library.layout(operand.view));
            }
            arguments.push_back({operand.argument, layouts.back().get()});
        }
    }

    Descriptor descriptor = ask(library, call, arguments);
    for (const Operand* operand : tagged) {
        reorders = reorders || !library.equal(library.chosen_layout(descriptor.get(), operand->argument),
                                              library.layout(operand->view).get());
    }
    if (call.overwritten &&
        !library.equal(library.chosen_layout(descriptor.get(), *call.overwritten),
                       library.chosen_layout(descriptor.get(), call.outputs.front().argument))) {
        sdk::decline("to work in place, oneDNN needs a source and a result of the same type and layout");
    }
    std::string implementation = library.implementation(descriptor.get());
    return {offer, std::move(descriptor), std::move(implementation), is_copy, reorders};
}

Choice choose_freely(const Library& library, const Call& call) {
    if (call.is_native) {
        return choose(library, call, Offer::AsLogged);
    }
    try {
        return choose(library, call, Offer::AnyWeights);
    } catch (const sdk::Refusal& refusal) {
        if (refusal.status() != CLAIMGATE_DECLINED || std::holds_alternative<Reorder>(call.operation) ||
            is_packed_throughout(call)) {
            throw;
        }
    }
    return choose(library, call, Offer::AllPacked);
}

}  // namespace

std::string_view tag_in(const Operand& operand, Offer offer) {
    if (offer == Offer::AsLogged) {
        return operand.layout;
    }
    const bool is_weights = operand.argument == DNNL_ARG_WEIGHTS || operand.argument == DNNL_ARG_DIFF_WEIGHTS;
    return is_weights && offer != Offer::OwnStrides ? "any" : "";
}

Choices choose_freely(const Library& library, const Program& program) {
    Choices choices;
    for (const Step& step : program.steps) {
        if (const auto* call = std::get_if<Call>(&step)) {
            choices.push_back(choose_freely(library, *call));
        }
    }
    return choices;
}

Choices choose_in_place(const Library& library, const Program& program, Choices free) {
    auto choice = free.begin();
    for (const Step& step : program.steps) {
        if (const auto* call = std::get_if<Call>(&step)) {
            if (choice->reorders && choice->offer == Offer::AnyWeights && !choice->is_copy) {
                *choice = choose(library, *call, Offer::OwnStrides);
            }
            ++choice;
        }
    }
    return free;
}

}  // namespace claimgate::onednn
