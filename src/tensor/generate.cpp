#include "tensor/generate.hpp"

#include <algorithm>

#include "tensor/array.hpp"
#include "tensor/layout.hpp"
#include "tensor/number_format.hpp"
#include "tensor/vectorized.hpp"

namespace claimgate {
namespace {

Generator constant(double value) {
    return [=](std::int64_t, std::span<double> values) { std::ranges::fill(values, value); };
}

}  // namespace

Generator uniform_generator(DataType type, const UniformFill& fill, const Random& random) {
    const NumberFormat& format = format_of(type);
    const double low = std::clamp(fill.low, format.lowest, format.largest);
    const double high = std::clamp(fill.high, format.lowest, format.largest);
    if (!is_floating(type)) {
        const double least = std::trunc(low);
        const double choices = std::trunc(high) - least + 1;
        return [=](std::int64_t first, std::span<double> values) {
            vectorized([=] {
                for (std::int64_t i = 0; i < std::ssize(values); ++i) {
                    values[i] = least + std::floor(choices * random.fraction(first + i));
                }
            });
        };
    }
    // Some kernels read a subnormal as zero, so one is drawn only where the fill asks for little else.
    const bool avoids_subnormals = !format.saturates && high - low > 1024 * format.smallest_normal;
    const double least = avoids_subnormals ? format.smallest_normal : 0;
    return [=](std::int64_t first, std::span<double> values) {
        vectorized([=] {
            for (std::int64_t i = 0; i < std::ssize(values); ++i) {
                const double drawn = low + (high - low) * random.fraction(first + i);
                values[i] = std::abs(drawn) < least ? std::copysign(least, drawn) : drawn;
            }
        });
    };
}

void generate(const Tensor& tensor, const Generator& generator, std::span<std::byte> bytes) {
    for_each_span(tensor.storage_elements(), [&](std::int64_t first, std::int64_t count) {
        std::array<double, StridedRun::max_length> room;
        for (const std::int64_t end = first + count; first < end; first += std::ssize(room)) {
            const std::span values =
                std::span(room).first(std::min<std::int64_t>(std::ssize(room), end - first));
            generator(first, values);
            encode(tensor.type, values, &bytes[first * element_size(tensor.type)], 1);
        }
    });
}

void generate_by_index(const Tensor& tensor, const GeneratorByIndex& generator, std::span<std::byte> bytes) {
    if (tensor.storage_elements() != tensor.live_element_count()) {
        std::ranges::fill(bytes, std::byte{0});
    }
    const Dims row_major = packed_strides(tensor.dims);
    const Grid tiles = Grid::fitting(tensor.dims, tensor.strides, 1 << 15);
    for_each_task(tiles.size(), [&](std::int64_t number) {
        const Box box = tiles[number];
        const std::int64_t origin = offset_of(box.first, row_major);
        Array array{box.dims, dense_strides(box.dims, tensor.strides), Buffer<double>(box.size())};
        for_each_run(box.dims, {array.strides, row_major}, [&](const StridedRun& run) {
            generator(origin + run.first[1], run.step[1], std::span(&array.values[run.first[0]], run.length));
        });
        store(array, box.first, tensor, bytes);
    });
}

void check_suits(const Tensor& tensor, const ListFill& fill) {
    const std::int64_t count = tensor.element_count();
    const std::int64_t given = std::ssize(fill.values);
    if (given > count || (given < count && !fill.repeats)) {
        throw Error(sformat("{} has {}, but its fill lists {}", tensor.label(), counted(count, "element"),
                            counted(given, "value")));
    }
    for (const double value : fill.values) {
        if (!is_floating(tensor.type) && round_to(tensor.type, value) != value) {
            throw Error(sformat("{} is {}, which cannot hold its fill's value {}", tensor.label(),
                                data_types[tensor.type], value));
        }
    }
}

void generate(const Tensor& tensor, const ListFill& fill, std::span<std::byte> bytes) {
    check_suits(tensor, fill);
    if (fill.values.size() == 1) {
        return generate(tensor, constant(fill.values.front()), bytes);
    }
    const auto repeat_list = [&](std::int64_t first, std::int64_t step, std::span<double> values) {
        for (std::int64_t i = 0; i < std::ssize(values); ++i) {
            values[i] = fill.values[(first + i * step) % std::ssize(fill.values)];
        }
    };
    generate_by_index(tensor, repeat_list, bytes);
}

void generate(const Tensor& tensor, const BakedValue& baked, std::span<std::byte> bytes) {
    if (!baked.is_bit_pattern() || element_size(tensor.type) != 1) {
        return generate(tensor, constant(baked.number), bytes);
    }
    std::ranges::fill(bytes, static_cast<std::byte>(static_cast<int>(baked.number)));
}

void draw_input(const Tensor& input, std::uint64_t seed, const Fill& fill, std::span<std::byte> bytes) {
    if (input.view) {
        return;
    }
    if (input.baked) {
        generate(input, *input.baked, bytes);
    } else if (const Dims& pinned = input.pinned_values; !pinned.empty()) {
        generate(input, ListFill{{pinned.begin(), pinned.end()}}, bytes);
    } else if (const auto* list = std::get_if<ListFill>(&fill.recipe)) {
        generate(input, *list, bytes);
    } else {
        const Random random = fill.seed ? Random(*fill.seed) : Random(seed).branch(input.uid);
        generate(input, uniform_generator(input.type, std::get<UniformFill>(fill.recipe), random), bytes);
    }
}

}  // namespace claimgate
