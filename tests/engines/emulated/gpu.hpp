#pragma once

#include <map>
#include <vector>

#include "emulated/matrix_unit.hpp"
#include "graph/graph.hpp"

namespace claimgate::emulated {

using Numbers = std::vector<double>;

// How the kernels compute. The variable EMULATED holds it as a JSON object, with these names as keys.
struct Style {
    std::string arch;
    std::string operands;  // What floats are multiplied as: tf32, 3xtf32, half or bfloat16.
    // A sum is taken in parts of so many terms, which are rounded to this type, as is their own sum.
    std::size_t part = 0;
    DataType part_type = DataType::Float;
    std::int64_t winograd = 0;                  // The side of its tile of outputs.
    DataType transform_type = DataType::Float;  // Unset for that of the tensors.
    bool reports_winograd = false;
    std::string prescaled;  // Those of "q" and "k" that attention multiplies by its scale, and stores.
    bool truncates = false;
    std::string fault;  // "dropped-term" or "wrong-index".

    static Style from_environment();
};

// One node's view of the device: row-major tensors, and dot products in the style.
struct Gpu {
    const Graph& graph;
    const Style& style;
    std::map<Uid, Numbers> tensors;

    const Dims& dims(Uid uid) const { return graph.tensor(uid).dims; }
    DataType type(Uid uid) const { return graph.tensor(uid).type; }

    // Of operands of that type, added to `sum`. It may change the operands.
    double dot(Numbers& a, Numbers& b, DataType operands, double sum = 0) const;
    // The same, for the sum in which the style's fault lies.
    double main_dot(Numbers& a, Numbers& b, DataType operands, double sum = 0) const;

    double stored(DataType type, double value) const;
    void write(Uid uid, Numbers numbers);
};

void multiply(const op::Matmul& matmul, Gpu& gpu);
void convolve(const op::Convolution& conv, Gpu& gpu);
bool suits_winograd(const op::Convolution& conv, const Gpu& gpu);
void convolve_by_winograd(const op::Convolution& conv, Gpu& gpu);
void attend(const op::Sdpa& sdpa, Gpu& gpu);

}  // namespace claimgate::emulated
