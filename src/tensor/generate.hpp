#pragma once

#include <functional>
#include <span>

#include "tensor/buffer.hpp"
#include "tensor/fills.hpp"
#include "tensor/random.hpp"

// Filling a tensor's buffer, on all cores.
namespace claimgate {

// Sets `values` to the elements of a buffer from the offset `first` on. It can be asked for any range again.
using Generator = std::function<void(std::int64_t first, std::span<double> values)>;

Generator uniform_generator(DataType type, const UniformFill& fill, const Random& random);

// Gaps are filled too.
void generate(const Tensor& tensor, const Generator& generator, std::span<std::byte> bytes);
// Sets `values` to the elements whose places in row-major order are first, first + step, and so on.
using GeneratorByIndex = std::function<void(std::int64_t first, std::int64_t step, std::span<double> values)>;
// Gaps are zero.
void generate_by_index(const Tensor& tensor, const GeneratorByIndex& generator, std::span<std::byte> bytes);

// Both throw an Error if the list does not suit the tensor.
void check_suits(const Tensor& tensor, const ListFill& fill);
void generate(const Tensor& tensor, const ListFill& fill, std::span<std::byte> bytes);
void generate(const Tensor& tensor, const BakedValue& baked, std::span<std::byte> bytes);

// An input of a graph, by a fill that has a recipe.
void draw_input(const Tensor& input, std::uint64_t seed, const Fill& fill, std::span<std::byte> bytes);

}  // namespace claimgate
