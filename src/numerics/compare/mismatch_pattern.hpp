#pragma once

#include <array>
#include <span>

#include "tensor/array.hpp"
#include "tensor/number_format.hpp"

namespace claimgate::numerics {

// Where an output's wrong elements lie, and what they have in common.
class MismatchPattern {
public:
    struct Wrong {
        std::int64_t offset;  // In the tile's array.
        double actual;
        double allowed;
    };

    // The factor that best takes expected values to actual ones, be they right or wrong.
    struct Fit {
        double expected_squares = 0;
        double products = 0;  // Of each expected value and its error.
        double error_squares = 0;
        std::int64_t count = 0;

        void add(double expected, double actual);
        void add(const Fit& other);
    };

    explicit MismatchPattern(const Dims& dims);

    // The order of tiles makes no difference.
    void add(const Box& tile, const Array& expected, std::span<const Wrong> elements, const Fit& fit);

    // "only columns 16 to 18". Empty if no axis tells right from wrong.
    std::string places() const;
    // "all are 2 times the expected value". Empty if nothing is plain.
    std::string values() const;
    bool all_are_nearer_zero() const { return nearer_zero_ == count_; }
    // A few lines. Empty if all is wrong, or the tensor is tiny.
    std::string map() const;

private:
    // The numbers that explain every element so far, each within its allowed error.
    struct Candidates {
        double least = -infinity;
        double most = infinity;

        void narrow_to(double middle, double radius);
        // Whether some remain, and the one that would change nothing is not among them.
        bool remain_apart_from(double neutral) const {
            return least <= most && std::isfinite(least + most) && (neutral < least || neutral > most);
        }
    };

    struct Axis {
        std::int64_t first = std::numeric_limits<std::int64_t>::max();
        std::int64_t last = -1;
        std::vector<bool> is_wrong;                // Empty if the axis is too long.
        std::array<std::int64_t, 2> neighbours{};  // How often the value belongs one place before, or after.
    };

    void look_at_neighbours(const Array& expected, std::span<const std::int64_t> in_tile,
                            const Wrong& element);
    std::string factor() const;
    std::string on_axis(std::size_t axis, const std::string& indices) const;
    std::int64_t cell_size(std::size_t side) const;

    Dims dims_;
    std::vector<Axis> axes_;
    std::array<std::optional<std::size_t>, 2> map_axes_;  // Down, and across.
    std::vector<std::int64_t> cells_;                     // How many are wrong in each.
    std::int64_t count_ = 0;
    std::int64_t zeros_ = 0;
    std::int64_t not_finite_ = 0;
    std::int64_t nearer_zero_ = 0;
    std::int64_t looked_around_ = 0;
    Fit fit_;
    Candidates factors_, offsets_;
};

}  // namespace claimgate::numerics
