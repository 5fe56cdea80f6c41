#include "plain/machine.hpp"

#include <algorithm>

#include "numerics/compare/markers.hpp"
#include "tensor/layout.hpp"
#include "tensor/number_format.hpp"

namespace claimgate::plain {
namespace {

double to_tf32(double value) {
    int exponent = 0;
    const double fraction = std::frexp(value, &exponent);
    return std::ldexp(std::nearbyint(std::ldexp(fraction, 11)), exponent - 11);
}

Numbers load(const Tensor& tensor, const TensorBytes& bytes) {
    Numbers numbers;
    for (const std::int64_t offset : element_offsets(tensor.dims, tensor.strides)) {
        decode(tensor.type, &bytes[offset * element_size(tensor.type)], 1, {&numbers.emplace_back(), 1});
    }
    return numbers;
}

TensorBytes store(const Tensor& tensor, Numbers numbers, Fault fault) {
    if (fault == Fault::AllZeros) {
        std::ranges::fill(numbers, 0);
    } else if (fault == Fault::OneElement && numbers.size() > 1) {
        numbers[numbers.size() / 2] = numbers[numbers.size() / 2 - 1];
    } else if (fault == Fault::UnwrittenTail) {
        numbers.pop_back();
    }
    TensorBytes bytes(tensor.storage_bytes());
    numerics::mark_unwritten(tensor.type, numerics::Marker::Largest, bytes);
    const Offsets offsets = element_offsets(tensor.dims, tensor.strides);
    for (std::size_t i = 0; i < numbers.size(); ++i) {
        encode(tensor.type, {&numbers[i], 1}, &bytes[offsets[i] * element_size(tensor.type)], 1);
    }
    return bytes;
}

}  // namespace

double Machine::sum(Numbers terms) const {
    const auto add = [&](double a, double b) {
        if (has(Fault::SumsInHalf) || has(Fault::SumsInBFloat16)) {
            return round_to(has(Fault::SumsInHalf) ? DataType::Half : DataType::BFloat16, a + b);
        }
        return round(a + b);
    };
    if (style.order == Order::Backward) {
        std::ranges::reverse(terms);
    } else if (style.order == Order::Ascending) {
        std::ranges::sort(terms);
    } else if (style.order == Order::SixteenLanes) {
        for (std::size_t i = 16; i < terms.size(); ++i) {
            terms[i % 16] = add(terms[i % 16], terms[i]);
        }
        terms.resize(std::min<std::size_t>(terms.size(), 16));
    }
    while (style.order == Order::Pairwise && terms.size() > 1) {
        for (std::size_t i = 0; i < terms.size(); i += 2) {
            terms[i / 2] = i + 1 < terms.size() ? add(terms[i], terms[i + 1]) : terms[i];
        }
        terms.resize((terms.size() + 1) / 2);
    }
    double total = 0;
    for (const double term : terms) {
        total = add(total, term);
    }
    return total;
}

double Machine::main_sum(Numbers terms) const {
    if (has(Fault::DroppedTap) && !terms.empty()) {
        terms.pop_back();
    }
    return sum(std::move(terms));
}

Numbers Machine::read(Uid uid) const {
    Numbers numbers = tensors.at(uid);
    if (has(Fault::InputsInTf32)) {
        std::ranges::transform(numbers, numbers.begin(), to_tf32);
    } else if (has(Fault::InputsInBFloat16)) {
        std::ranges::transform(numbers, numbers.begin(),
                               [](double x) { return round_to(DataType::BFloat16, x); });
    }
    return numbers;
}

void Machine::write(op::Port port, Numbers numbers) {
    if (!port) {
        return;
    }
    const Tensor& tensor = graph.tensor(*port);
    for (double& number : numbers) {
        number =
            tensor.is_virtual && style.takes_shortcuts ? round(number) : round_to(tensor.type, round(number));
    }
    tensors[*port] = std::move(numbers);
}

std::vector<Style> correct_styles() {
    using enum Order;
    std::vector<Style> styles;
    for (const Order order : {Forward, Backward, SixteenLanes, Pairwise, Ascending}) {
        styles.push_back({order, false});
        styles.push_back({order, true});
    }
    return styles;
}

TensorData run(const Graph& graph, const TensorData& inputs, const Style& style) {
    Machine machine{graph, style};
    for (const auto& [uid, bytes] : inputs) {
        machine.tensors[uid] = load(graph.tensor(uid), bytes);
    }
    for (const Node& node : graph.nodes) {
        machine.node = &node;
        std::visit([&](const auto& op) { compute(op, machine); }, node.op);
    }
    TensorData outputs;
    for (const Tensor* output : graph.outputs()) {
        const bool is_last = output->uid == graph.nodes.back().writes.back();
        outputs[output->uid] =
            store(*output, machine.tensors.at(output->uid), is_last ? style.fault : Fault::None);
    }
    return outputs;
}

}  // namespace claimgate::plain
