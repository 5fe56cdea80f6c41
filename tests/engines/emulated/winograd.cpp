// Winograd's minimal filtering in two dimensions, with its products on the matrix units.
#include "emulated/gpu.hpp"
#include "tensor/layout.hpp"

namespace claimgate::emulated {
namespace {

using Matrix = std::vector<Numbers>;

// For one axis. It evaluates polynomials at these points and at infinity, and interpolates their product.
struct Transforms {
    Matrix of_image, of_filter, of_sums;

    Transforms(std::int64_t outputs, std::int64_t taps) {
        constexpr std::array points{0.0, 1.0, -1.0, 2.0, -2.0, 0.5, -0.5};
        const auto size = static_cast<std::size_t>(outputs + taps - 1);
        of_sums.assign(outputs, Numbers(size));
        for (std::size_t j = 0; j < size; ++j) {
            const bool is_infinity = j + 1 == size;
            Numbers polynomial(size);  // With a root at each other point.
            polynomial[0] = 1;
            double at_own_point = 1;
            for (std::size_t other = 0; other + 1 < size; ++other) {
                for (std::size_t i = size; other != j && i-- > 0;) {
                    polynomial[i] = (i > 0 ? polynomial[i - 1] : 0) - points.at(other) * polynomial[i];
                }
                at_own_point *= other == j || is_infinity ? 1 : points.at(j) - points.at(other);
            }
            const auto power = [&](std::int64_t exponent, std::int64_t count) {
                return is_infinity ? static_cast<double>(exponent + 1 == count)
                                   : std::pow(points.at(j), exponent);
            };
            of_image.push_back(polynomial);
            of_filter.emplace_back();
            for (std::int64_t tap = 0; tap < taps; ++tap) {
                of_filter.back().push_back(static_cast<float>(power(tap, taps) / at_own_point));
            }
            for (std::int64_t output = 0; output < outputs; ++output) {
                of_sums[output][j] = power(output, outputs);
            }
        }
    }
};

// Multiplies each row of a row-major matrix by the transform, in float, and transposes the result.
Numbers along_rows(const Matrix& transform, const Numbers& numbers) {
    Numbers result;
    for (const Numbers& weights : transform) {
        for (std::size_t first = 0; first < numbers.size(); first += weights.size()) {
            result.push_back(MatrixUnit().add_products(weights, {&numbers[first], weights.size()}, 0));
        }
    }
    return result;
}

class Winograd {
public:
    Winograd(const op::Convolution& conv, Gpu& gpu) : conv_(conv), gpu_(gpu) {}

    void run() {
        std::vector<Numbers> filters;
        const Numbers& weights = gpu_.tensors.at(conv_.w);
        for (auto first = weights.begin(); first != weights.end(); first += w_[2] * w_[3]) {
            filters.push_back(
                transformed(&Transforms::of_filter, {first, first + w_[2] * w_[3]}, operand_type_));
        }
        Numbers y(product(y_));
        const Grid tiles(y_, {1, y_[1], side_, side_});
        for (std::int64_t number = 0; number < tiles.size(); ++number) {
            convolve_tile(tiles[number], filters, y);
        }
        gpu_.write(conv_.y, std::move(y));
    }

private:
    Numbers transformed(Matrix Transforms::* which, const Numbers& numbers, DataType type) const {
        Numbers result = along_rows(down_.*which, along_rows(across_.*which, numbers));
        std::ranges::transform(result, result.begin(), [&](double x) { return round_to(type, x); });
        return result;
    }

    Numbers patch(const Box& tile, std::int64_t channel) const {
        Numbers numbers;
        for (std::int64_t i = 0; i < side_ + w_[2] - 1; ++i) {
            for (std::int64_t j = 0; j < side_ + w_[3] - 1; ++j) {
                const Dims at{tile.first[0], channel, tile.first[2] + i - conv_.pre_padding[0],
                              tile.first[3] + j - conv_.pre_padding[1]};
                numbers.push_back(Box::whole(x_).contains(at)
                                      ? gpu_.tensors.at(conv_.x)[offset_of(at, packed_strides(x_))]
                                      : 0);
            }
        }
        return numbers;
    }

    void convolve_tile(const Box& tile, const std::vector<Numbers>& filters, Numbers& y) const {
        std::vector<Numbers> image(x_[1]);
        for (std::int64_t channel = 0; channel < x_[1]; ++channel) {
            image[channel] = transformed(&Transforms::of_image, patch(tile, channel), operand_type_);
        }
        Numbers left(x_[1]);
        Numbers right(x_[1]);
        for (std::int64_t filter = 0; filter < w_[0]; ++filter) {
            Numbers sums(image.front().size());
            for (std::size_t point = 0; point < sums.size(); ++point) {
                for (std::int64_t channel = 0; channel < x_[1]; ++channel) {
                    left[channel] = image[channel][point];
                    right[channel] = filters[filter * x_[1] + channel][point];
                }
                sums[point] = gpu_.main_dot(left, right, operand_type_);
            }
            const Numbers outputs = transformed(&Transforms::of_sums, sums, DataType::Float);
            for (std::int64_t i = 0; i < tile.dims[2]; ++i) {
                std::copy_n(&outputs[i * side_], tile.dims[3],
                            &y[offset_of({tile.first[0], filter, tile.first[2] + i, tile.first[3]},
                                         packed_strides(y_))]);
            }
        }
    }

    const op::Convolution& conv_;
    Gpu& gpu_;
    const Dims& x_ = gpu_.dims(conv_.x);
    const Dims& w_ = gpu_.dims(conv_.w);
    const Dims& y_ = gpu_.dims(conv_.y);
    std::int64_t side_ = gpu_.style.winograd;
    DataType operand_type_ =
        gpu_.style.transform_type == DataType::Unset ? gpu_.type(conv_.x) : gpu_.style.transform_type;
    Transforms down_{side_, w_[2]};
    Transforms across_{side_, w_[3]};
};

}  // namespace

bool suits_winograd(const op::Convolution& conv, const Gpu& gpu) {
    const Dims& w = gpu.dims(conv.w);
    return gpu.style.winograd > 0 && conv.direction == op::Convolution::Direction::Forward &&
           !conv.flips_filter() && conv.stride == Dims{1, 1} && conv.dilation == Dims{1, 1} &&
           w[1] == gpu.dims(conv.x)[1] && std::max(w[2], w[3]) <= 3;
}

void convolve_by_winograd(const op::Convolution& conv, Gpu& gpu) {
    Winograd(conv, gpu).run();
}

}  // namespace claimgate::emulated
