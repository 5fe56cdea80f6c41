#include "numerics/reference/operands.hpp"

#include <atomic>

#include "tensor/layout.hpp"
#include "tensor/stored.hpp"

namespace claimgate::numerics {
namespace {

constexpr std::int64_t elements_at_a_time = 1 << 14;

// Sets `numbers` to the elements that lie `step` apart, from an offset on.
using Load = std::function<void(std::int64_t offset, std::int64_t step, std::span<double> numbers)>;

Load load_constant(double number) {
    return [=](std::int64_t, std::int64_t, std::span<double> numbers) { std::ranges::fill(numbers, number); };
}

Load load_from(const double* buffer, std::int64_t origin) {
    return [=](std::int64_t offset, std::int64_t step, std::span<double> numbers) {
        decode(DataType::Double, reinterpret_cast<const std::byte*>(buffer + (offset - origin)), step,
               numbers);
    };
}

Load load_drawn(const Generator& generator, DataType type) {
    return [&generator, type](std::int64_t offset, std::int64_t step, std::span<double> numbers) {
        for (double& number : numbers) {
            generator(std::exchange(offset, offset + step), {&number, 1});
            number = round_to(type, number);
        }
    };
}

// How far each value moves if it is rounded to that type.
Load load_roundings(const Load& values, DataType type) {
    return [=](std::int64_t offset, std::int64_t step, std::span<double> numbers) {
        values(offset, step, numbers);
        for (double& number : numbers) {
            number = std::isfinite(number) ? std::abs(round_to(type, number) - number) : 0;
        }
    };
}

double meaning_of(const BakedValue& baked, DataType type) {
    double value = baked.number;
    if (baked.is_bit_pattern() && element_size(type) == 1) {
        const auto code = static_cast<std::byte>(static_cast<int>(value));
        decode(type, &code, 1, {&value, 1});
    }
    return value;
}

bool is_integral(const Array& array) {
    return vectorized([values = std::span(array.values)] {
        std::int64_t fractions = 0;
        for (const double x : values) {
            // Adding 2^52 drops the fraction, and unlike nearbyint it is not a call.
            fractions += (std::abs(x) + 0x1p52) - 0x1p52 == std::abs(x) ? 0 : 1;
        }
        return fractions == 0;
    });
}

}  // namespace

struct Operands::Source {
    Dims strides;
    Load values;
    Load errors;  // Empty if all are zero.
    bool is_stored = false;

    std::vector<StoredBox> parts(const Tensor& tensor, const Box& box) const {
        return is_stored ? stored_parts(tensor, box)
                         : std::vector{StoredBox{box, offset_of(box.first, strides)}};
    }
};

const Operands::Result* Operands::find_result(Uid uid) const {
    for (const Operands* scope = this; scope != nullptr; scope = scope->outer_) {
        if (const auto found = scope->results_.find(uid); found != scope->results_.end()) {
            return &found->second;
        }
    }
    return nullptr;
}

Operands::Source Operands::source_of(Uid uid) const {
    if (const Result* result = find_result(uid)) {
        const Array& array = result->array;
        const std::int64_t origin = offset_of(result->first, array.strides);
        return {array.strides, load_from(array.values.data(), origin),
                load_from(array.errors.data(), origin)};
    }
    const Tensor& input = tensor(uid);
    if (input.baked) {
        // A kernel may take the value as the graph writes it, or as the tensor's type holds it.
        const double value = meaning_of(*input.baked, input.type);
        const double rounded = round_to(input.type, value);
        return {input.strides, load_constant(value),
                rounded == value ? Load() : load_constant(std::abs(rounded - value))};
    }
    if (const auto generator = generated_.find(uid); generator != generated_.end()) {
        return {input.strides, load_drawn(generator->second, input.type)};
    }
    const auto stored = inputs_.find(uid);
    if (stored == inputs_.end()) {
        throw Error(sformat("there is no data for {}", input.label()));
    }
    const DataType type = stored_as_.contains(uid) ? stored_as_.at(uid) : input.type;
    if (type == DataType::Double && input.type != type) {
        return {input.strides, load_from(reinterpret_cast<const double*>(stored->second.data()), 0)};
    }
    if (type == input.type) {
        require_size(input, stored->second);
    }
    const auto load_stored = [bytes = stored->second.data(), type](std::int64_t offset, std::int64_t step,
                                                                   std::span<double> numbers) {
        decode(type, bytes + offset * element_size(type), step, numbers);
    };
    return {input.strides, load_stored, type == input.type ? Load() : load_roundings(load_stored, input.type),
            true};
}

Array Operands::read(Uid uid, const Box& box, const Dims& strides) const {
    const Source source = source_of(uid);
    const std::vector<StoredBox> parts = source.parts(tensor(uid), box.within(tensor(uid).dims));
    const auto load_all = [&](const Load& load) {
        if (!load) {
            return Buffer<double>();
        }
        Buffer<double> numbers(box.size());
        if (size_of(parts) < box.size()) {
            std::ranges::fill(numbers, 0);
        }
        for_each_stored_run(parts, source.strides, box, strides, [&](const StridedRun& run) {
            load(run.first[1], run.step[1], std::span(&numbers[run.first[0]], run.length));
        });
        return numbers;
    };
    return {box.dims, strides, load_all(source.values), load_all(source.errors),
            is_computed(uid) ? find_result(uid)->array.sum_roundings : 0};
}

Array Operands::read(Uid uid, const Box& box) const {
    return read(uid, box, dense_strides(box.dims, tensor(uid).strides));
}

std::vector<Bounded> Operands::read_list(Uid uid, Range elements) const {
    std::vector<Bounded> list;
    list.reserve(elements.size());
    for (const Box& box : boxes_of(tensor(uid).dims, elements)) {
        const Array array = read(uid, box, packed_strides(box.dims));
        for (std::int64_t i = 0; i < array.size(); ++i) {
            list.push_back(element(array, i));
        }
    }
    return list;
}

void Operands::read_each(Uid uid, const std::function<bool(const Array&)>& visit) const {
    const Grid parts = Grid::fitting(tensor(uid).dims, tensor(uid).strides, elements_at_a_time);
    for (std::int64_t i = 0; i < parts.size() && visit(read(uid, parts[i])); ++i) {
    }
}

std::optional<double> Operands::find_value(Uid uid, const std::function<bool(double)>& is_wanted) const {
    std::optional<double> found;
    read_each(uid, [&](const Array& array) {
        if (const double* value = std::ranges::find_if(array.values, is_wanted);
            value != array.values.end()) {
            found = *value;
        }
        return !found;
    });
    return found;
}

Norms Operands::norms(Uid uid) const {
    Norms norms;
    read_each(uid, [&](const Array& array) {
        native_kernels().add_norms(array.values.data(), array.size(), norms);
        return true;
    });
    return norms;
}

Distribution Operands::distribution(Uid uid, bool needs_integral) const {
    constexpr std::int64_t sample_size = 1024;
    const Tensor& whole = tensor(uid);
    const Source source = source_of(uid);
    const std::vector<std::size_t> axes = fastest_first(whole.strides);
    const std::vector<StoredBox> parts = source.parts(whole, Box::whole(whole.dims));
    std::vector<double> sample(std::min(size_of(parts), sample_size));
    const std::int64_t stratum = size_of(parts) / std::ssize(sample);
    auto part = parts.begin();
    for (std::int64_t i = 0, passed = 0; i < std::ssize(sample); ++i) {
        std::int64_t position = i * stratum + Random(0).below(stratum, i) - passed;
        for (; position >= part->box.size(); ++part) {
            position -= part->box.size();
            passed += part->box.size();
        }
        std::int64_t offset = part->offset;
        for (const std::size_t axis : axes) {
            offset += position % part->box.dims[axis] * source.strides[axis];
            position /= part->box.dims[axis];
        }
        source.values(offset, 1, {&sample[i], 1});
    }
    Distribution distribution = Distribution::of(std::move(sample));
    distribution.integral = needs_integral && !is_floating(whole.type) && !is_computed(uid) && !whole.baked;
    if (needs_integral && !distribution.integral) {
        const Grid tiles = Grid::fitting(whole.dims, whole.strides, elements_at_a_time);
        std::atomic<bool> has_fraction = false;
        for_each_task(tiles.size(), [&](std::int64_t number) {
            if (!has_fraction && !is_integral(read(uid, tiles[number]))) {
                has_fraction = true;
            }
        });
        distribution.integral = !has_fraction;
    }
    return distribution;
}

void Operands::keep(Uid uid, const Box& box, const Array& array) {
    Array& whole = results_.at(uid).array;
    place(array, box.first, whole);
    const std::lock_guard lock(mutex_);
    whole.sum_roundings = std::max(whole.sum_roundings, array.sum_roundings);
    whole.has_unbounded = whole.has_unbounded || array.has_unbounded;
}

}  // namespace claimgate::numerics
