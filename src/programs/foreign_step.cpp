#include "programs/noise.hpp"
#include "programs/step.hpp"
#include "tensor/number_format.hpp"

namespace claimgate::programs {
namespace {

// Only Python reads such a value, so it has had no noise.
bool is_complex(const Data& data) {
    return data.type == onnx::Type::Complex64 || data.type == onnx::Type::Complex128;
}

Buffer<double> errors_of_rounding(const Data& result) {
    const Buffer<double> numbers = result.numbers();
    Buffer<double> errors = errors_of_storing(result);
    for (std::int64_t i = 0; i < std::ssize(errors); ++i) {
        errors[i] = round_to(onnx::data_type_of(result.type), numbers[i]) == numbers[i] ? 0 : errors[i];
    }
    return errors;
}

// Nothing is known of the op's steps. So each element may be off by some roundings of itself and of a usual
// one. An op that is not elementwise may also sum along an axis or compute positions on one, and may round
// its steps to the result's type.
Buffer<double> errors_of_any_op(const Data& result, std::span<const Data> inputs) {
    constexpr double roundings_of_a_function = 16;
    std::int64_t longest_axis = 0;
    std::int64_t terms = 0;
    for (const Data& input : inputs) {
        if (input.dims != result.dims && product(input.dims) > 1) {
            longest_axis = std::max(longest_axis, std::ranges::max(input.dims));
            terms = std::max(terms, product(input.dims) / std::max<std::int64_t>(product(result.dims), 1));
        }
    }
    const Buffer<double> numbers = result.numbers();
    // Such as a mask or positions. Its least noise would be vast once it is multiplied by a mask's -3e38.
    if (std::ranges::all_of(numbers, [](double number) {
            return number == std::round(number) && std::abs(number) < 0x1p24;
        })) {
        return errors_of_rounding(result);
    }
    double squares = 0;
    for (const double number : numbers) {
        squares += std::isfinite(number) ? number * number : 0;
    }
    const double usual = std::sqrt(squares / static_cast<double>(numbers.size()));
    const NumberFormat& own = format_of(onnx::data_type_of(result.type));
    const double roundoff =
        std::min(own.roundoff, format_of(DataType::Float).roundoff) *
        (roundings_of_a_function + static_cast<double>(longest_axis) / 8 + 2 * std::sqrt(terms));
    Buffer<double> errors = errors_of_storing(result);
    for (std::int64_t i = 0; i < std::ssize(errors); ++i) {
        const double size = std::abs(numbers[i]);
        const double of_steps = roundoff * (size + usual) + (longest_axis > 0 ? 2 * own.roundoff * usual : 0);
        errors[i] = size <= own.largest ? errors[i] + of_steps : infinity;
    }
    return errors;
}

}  // namespace

Step foreign_step(importing::PythonHelper& python, std::string_view package, std::string node,
                  bool is_exact) {
    return [&python, package, computes = !is_exact, encoded = std::move(node)](std::span<const Data> inputs,
                                                                               bool wants_errors) {
        json::Writer request;
        request.begin_object().field("service", package).field("do", "evaluate");
        request.field("widens", computes || std::ranges::any_of(inputs, &Data::is_widened));
        std::vector<std::span<const std::byte>> attachments{std::as_bytes(std::span(encoded))};
        request.key("inputs").begin_array();
        for (const Data& input : inputs) {
            request.begin_object().field("type", onnx::types[input.type]).field("dims", input.dims);
            request.field("is_widened", input.is_widened).field("is_opaque", input.is_opaque).end_object();
            attachments.push_back(input.bytes);
        }
        importing::PythonHelper::Reply reply = python.ask(request.end_array(), attachments);

        std::vector<Result> results;
        for (const json::Value& described : reply.document.root()["results"].items()) {
            const Data like{described["type"].word(onnx::types), described["dims"].integers(),
                            described.flag("is_widened"), described.flag("is_opaque")};
            Result result{like.with_bytes(std::move(reply.attachments.at(results.size())))};
            if (wants_errors && (computes || std::ranges::any_of(inputs, is_complex)) && like.is_real()) {
                result.errors = errors_of_any_op(result.data, inputs);
            }
            results.push_back(std::move(result));
        }
        return results;
    };
}

}  // namespace claimgate::programs
