#include "emulated/gpu.hpp"

#include "os/system.hpp"

namespace claimgate::emulated {
namespace {

constexpr int tf32_bits = 11;

// Each operand is its tf32 part and the rest. Three of the four products are taken, a block at a time.
double dot_of_three_tf32(const MatrixUnit& unit, const Numbers& a, const Numbers& b, double sum) {
    Numbers left;
    Numbers right;
    const auto part = [](double x, bool is_low) {
        return truncated(is_low ? x - truncated(x, tf32_bits) : x, tf32_bits);
    };
    for (std::size_t first = 0; first < a.size(); first += unit.block) {
        for (const auto& [a_is_low, b_is_low] : {std::pair(true, false), {false, true}, {false, false}}) {
            for (std::size_t i = first; i < first + unit.block; ++i) {
                left.push_back(i < a.size() ? part(a[i], a_is_low) : 0);
                right.push_back(i < a.size() ? part(b[i], b_is_low) : 0);
            }
        }
    }
    return unit.add_products(left, right, sum);
}

}  // namespace

Style Style::from_environment() {
    const json::Document document(os::environment_variable("EMULATED").value_or("{}"), "EMULATED");
    const json::Value& root = document.root();
    const auto text = [&](const char* key, std::string_view otherwise = {}) {
        return std::string(root.given(key) != nullptr ? root[key].string() : otherwise);
    };
    const auto number = [&](const char* key) { return root.given(key) != nullptr ? root[key].integer() : 0; };
    const auto flag = [&](const char* key) { return root.given(key) != nullptr && root[key].boolean(); };
    const auto type = [&](const char* key) {
        return root.given(key) != nullptr ? root[key].word(data_types) : DataType::Float;
    };
    return {text("arch", "sm_90"),
            text("operands"),
            static_cast<std::size_t>(number("part")),
            type("part_type"),
            number("winograd"),
            type("transform_type"),
            flag("reports_winograd"),
            text("prescaled"),
            flag("truncates"),
            text("fault")};
}

double Gpu::dot(Numbers& a, Numbers& b, DataType operands, double sum) const {
    const bool is_plain_float = operands == DataType::Float && style.operands.empty();
    if (operands == DataType::Float && style.operands == "3xtf32") {
        return dot_of_three_tf32(MatrixUnit::of(style.arch, operands), a, b, sum);
    }
    if (operands == DataType::Float && !is_plain_float) {
        operands = data_types.find(style.operands).value_or(operands);
        for (Numbers* numbers : {&a, &b}) {
            for (double& x : *numbers) {
                x = operands == DataType::Float ? truncated(x, tf32_bits) : round_to(operands, x);
            }
        }
    }
    const MatrixUnit unit = is_plain_float ? MatrixUnit() : MatrixUnit::of(style.arch, operands);
    if (style.part == 0) {
        return unit.add_products(a, b, sum);
    }
    for (std::size_t first = 0; first < a.size(); first += style.part) {
        const std::size_t count = std::min(style.part, a.size() - first);
        const double part = unit.add_products({&a[first], count}, {&b[first], count}, 0);
        sum = round_to(style.part_type, sum + round_to(style.part_type, part));
    }
    return sum;
}

double Gpu::main_dot(Numbers& a, Numbers& b, DataType operands, double sum) const {
    if (style.fault == "dropped-term" && !a.empty()) {
        a.back() = 0;
    } else if (style.fault == "wrong-index" && a.size() > 1) {
        a.back() = a[a.size() - 2];
    }
    return dot(a, b, operands, sum);
}

double Gpu::stored(DataType type, double value) const {
    value = static_cast<float>(value);
    return round_to(
        type, style.truncates && has_16_bits(type) ? truncated(value, format_of(type).precision) : value);
}

void Gpu::write(Uid uid, Numbers numbers) {
    for (double& number : numbers) {
        number = stored(type(uid), number);
    }
    tensors[uid] = std::move(numbers);
}

}  // namespace claimgate::emulated
