#pragma once

#include <set>

#include "tensor/data_type.hpp"

namespace claimgate::importing {

// The numbers that people write in formulas. Training all but never ends on one, so they can be stored.
class FormulaNumbers {
public:
    FormulaNumbers();

    // Adds an extent of the model, and the roots and reciprocals by which attention and means scale with it.
    void add_extent(std::int64_t extent);
    // Ignores the sign, and differences that the type cannot hold.
    bool contains(double number, DataType type) const;

private:
    std::set<double> magnitudes_;
};

}  // namespace claimgate::importing
