#include "onednn/choice.hpp"

#include <algorithm>
#include <array>

#include "sdk/plugin.hpp"

namespace claimgate::onednn {
namespace {

bool is_packed_throughout(const Call& call) {
    const auto is_packed = [](const Operand& operand) {
        return is_left_open(operand, Offer::AllPacked) ||
               operand.view.strides == packed_strides(operand.view.dims);
    };
    return std::ranges::all_of(call.inputs, is_packed) && std::ranges::all_of(call.outputs, is_packed);
}

// "convolution (half, half -> float)".
std::string summary(const Call& call) {
    constexpr auto names = std::to_array({"convolution", "matmul", "eltwise", "binary", "select",
                                          "normalization", "reduction", "pooling", "softmax", "reorder"});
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
    const Operand* weights = nullptr;
    const bool is_copy = std::holds_alternative<Reorder>(call.operation);
    bool reorders = is_copy;
    for (const auto* side : {&call.inputs, &call.outputs}) {
        for (const Operand& operand : *side) {
            if (is_left_open(operand, offer)) {
                weights = &operand;
                layouts.push_back(library.any_layout(operand.view));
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
    if (weights != nullptr && !reorders) {
        reorders = !library.equal(library.chosen_layout(descriptor.get(), weights->argument),
                                  library.layout(weights->view).get());
    }
    std::string implementation = library.implementation(descriptor.get());
    return {offer, std::move(descriptor), std::move(implementation), is_copy, reorders};
}

Choice choose_freely(const Library& library, const Call& call) {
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

bool is_left_open(const Operand& operand, Offer offer) {
    return offer != Offer::OwnStrides &&
           (operand.argument == DNNL_ARG_WEIGHTS || operand.argument == DNNL_ARG_DIFF_WEIGHTS);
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
