#include "numerics/compare/mismatch_pattern.hpp"

#include <algorithm>

#include "base/checked.hpp"
#include "tensor/layout.hpp"

namespace claimgate::numerics {
namespace {

constexpr std::int64_t longest_listed_axis = 1 << 20;
constexpr std::array<std::int64_t, 2> map_size{4, 64};
constexpr std::size_t looks_in_each_tile = 256;
// Fewer elements fit some rule by chance.
constexpr std::int64_t least_for_a_rule = 3;
constexpr std::size_t most_ranges = 3;
constexpr std::size_t longest_period = 64;

// Each as "5" or "16 to 18". It stops once there are too many.
std::vector<std::string> ranges_in(const std::vector<bool>& marks) {
    std::vector<std::string> ranges;
    auto first = std::find(marks.begin(), marks.end(), true);
    while (first != marks.end() && ranges.size() <= most_ranges) {
        const auto end = std::find(first, marks.end(), false);
        const std::string start = with_commas(first - marks.begin());
        ranges.push_back(end - first == 1 ? start
                                          : sformat("{} to {}", start, with_commas(end - marks.begin() - 1)));
        first = std::find(end, marks.end(), true);
    }
    return ranges;
}

std::string describe_marks(const std::vector<bool>& marks) {
    const std::vector<std::string> ranges = ranges_in(marks);
    for (std::size_t period = 2; ranges.size() > 1 && period <= std::min(longest_period, marks.size() / 2);
         ++period) {
        const auto repeat = marks.begin() + static_cast<std::ptrdiff_t>(period);
        if (std::equal(repeat, marks.end(), marks.begin())) {
            const std::vector<std::string> residues = ranges_in({marks.begin(), repeat});
            return residues.size() > most_ranges ? "" : sformat("{} modulo {}", join(residues, ", "), period);
        }
    }
    return ranges.size() > most_ranges ? "" : join(ranges, ", ");
}

// The shortest number within `radius` of another.
std::string simplest(double middle, double radius) {
    constexpr int most_digits = 9;
    std::string text;
    for (int digits = 1; digits <= most_digits; ++digits) {
        const double rounded = parse_number(sformat("{:.{}g}", middle, digits)).value_or(0);
        text = sformat("{}", rounded);
        if (std::abs(rounded - middle) <= radius) {
            break;
        }
    }
    return text;
}

}  // namespace

void MismatchPattern::Candidates::narrow_to(double middle, double radius) {
    const bool is_known = std::isfinite(middle) && std::isfinite(radius);
    least = is_known ? std::max(least, middle - radius) : infinity;
    most = is_known ? std::min(most, middle + radius) : -infinity;
}

void MismatchPattern::Fit::add(double expected, double actual) {
    if (const double error = actual - expected; std::isfinite(error)) {
        add({expected * expected, expected * error, error * error, 1});
    }
}

void MismatchPattern::Fit::add(const Fit& other) {
    expected_squares += other.expected_squares;
    products += other.products;
    error_squares += other.error_squares;
    count += other.count;
}

MismatchPattern::MismatchPattern(const Dims& dims)
    : dims_(dims), axes_(dims.size()), cells_(map_size[0] * map_size[1]) {
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
        axes_[axis].is_wrong.resize(dims[axis] <= longest_listed_axis ? dims[axis] : 0);
        if (dims[axis] > 1) {
            map_axes_ = {map_axes_[1], axis};
        }
    }
}

std::int64_t MismatchPattern::cell_size(std::size_t side) const {
    return map_axes_[side] ? divide_up(dims_[*map_axes_[side]], map_size[side]) : 1;
}

void MismatchPattern::add(const Box& tile, const Array& expected, std::span<const Wrong> elements,
                          const Fit& fit) {
    fit_.add(fit);
    const std::array cell_sizes{cell_size(0), cell_size(1)};
    Dims in_tile(dims_.size());
    for (const Wrong& element : elements) {
        for (std::size_t i = 0; i < dims_.size(); ++i) {
            in_tile[i] = tile.dims[i] == 1 ? 0 : element.offset / expected.strides[i] % tile.dims[i];
            const std::int64_t index = tile.first[i] + in_tile[i];
            Axis& axis = axes_[i];
            axis.first = std::min(axis.first, index);
            axis.last = std::max(axis.last, index);
            if (!axis.is_wrong.empty()) {
                axis.is_wrong[index] = true;
            }
        }
        const auto cell = [&](std::size_t side) {
            const std::optional<std::size_t> axis = map_axes_[side];
            return axis ? (tile.first[*axis] + in_tile[*axis]) / cell_sizes[side] : 0;
        };
        ++cells_[cell(0) * map_size[1] + cell(1)];

        const double wanted = expected.values[element.offset];
        const double factor = element.actual / wanted;
        ++count_;
        zeros_ += element.actual == 0 ? 1 : 0;
        nearer_zero_ += factor >= 0 && factor < 1 ? 1 : 0;
        not_finite_ += std::isfinite(element.actual) ? 0 : 1;
        // The wrong result was rounded too, and may be the larger.
        const double slack =
            2 * element.allowed * std::max(1.0, std::isfinite(factor) ? std::abs(factor) : 1);
        factors_.narrow_to(factor, slack / std::abs(wanted));
        offsets_.narrow_to(element.actual - wanted, slack);
        if (&element - elements.data() < static_cast<std::ptrdiff_t>(looks_in_each_tile)) {
            look_at_neighbours(expected, in_tile, element);
        }
    }
}

void MismatchPattern::look_at_neighbours(const Array& expected, std::span<const std::int64_t> in_tile,
                                         const Wrong& element) {
    ++looked_around_;
    for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
        for (const std::size_t side : {0U, 1U}) {
            const std::int64_t step = side == 0 ? -1 : 1;
            const std::int64_t there = element.offset + step * expected.strides[axis];
            if (in_tile[axis] + step >= 0 && in_tile[axis] + step < expected.dims[axis] &&
                std::abs(element.actual - expected.values[there]) <= expected.error(there)) {
                ++axes_[axis].neighbours[side];
            }
        }
    }
}

std::string MismatchPattern::on_axis(std::size_t axis, const std::string& indices) const {
    const bool is_one = axes_[axis].first == axes_[axis].last;
    if (axis + 2 < dims_.size()) {
        return sformat("{} {} of axis {}", is_one ? "index" : "indices", indices, axis);
    }
    const char* last = dims_.size() == 1 ? "element" : "column";
    return sformat("{}{} {}", axis + 1 == dims_.size() ? last : "row", is_one ? "" : "s", indices);
}

std::string MismatchPattern::places() const {
    std::vector<std::string> parts;
    for (std::size_t i = 0; i < axes_.size(); ++i) {
        const Axis& axis = axes_[i];
        const bool reaches_both_ends = axis.first == 0 && axis.last == dims_[i] - 1;
        if (reaches_both_ends && std::ranges::count(axis.is_wrong, false) == 0) {
            continue;
        }
        if (const std::string marks = describe_marks(axis.is_wrong); !marks.empty()) {
            parts.push_back(on_axis(i, marks));
        } else if (2 * (axis.last - axis.first) < dims_[i]) {
            parts.push_back(
                on_axis(i, sformat("between {} and {}", with_commas(axis.first), with_commas(axis.last))));
        }
    }
    return parts.empty() ? "" : "only " + join(parts, "; ");
}

// Nothing unless it is plainly not 1.
std::string MismatchPattern::factor() const {
    // A factor that explains this much of the squared errors is no accident of rounding.
    constexpr double explained = 0.9;
    constexpr std::int64_t least_for_a_fit = 16;
    const double change = fit_.products / fit_.expected_squares;
    if (fit_.count >= least_for_a_fit && change * fit_.products > explained * fit_.error_squares &&
        factors_.remain_apart_from(infinity)) {
        const double left =
            std::max(0.0, fit_.error_squares - change * fit_.products) / fit_.expected_squares;
        return simplest(1 + change,
                        std::clamp(std::sqrt(left), std::abs(change) / 1000, std::abs(change) / 10));
    }
    return factors_.remain_apart_from(1)
               ? simplest((factors_.least + factors_.most) / 2, (factors_.most - factors_.least) / 4)
               : "";
}

std::string MismatchPattern::values() const {
    if (count_ == 1) {
        return "";
    }
    if (zeros_ == count_ || not_finite_ == count_) {
        return zeros_ == count_ ? "all are zero" : "none is finite";
    }
    if (count_ < least_for_a_rule) {
        return "";
    }
    if (const std::string by = factor(); !by.empty()) {
        return "all are scaled by " + by;
    }
    if (offsets_.remain_apart_from(0)) {
        return "all are off by " +
               simplest((offsets_.least + offsets_.most) / 2, (offsets_.most - offsets_.least) / 2);
    }
    for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
        for (const std::size_t side : {0U, 1U}) {
            // Those at an edge have no such neighbour.
            const std::int64_t found = axes_[axis].neighbours[side];
            if (found >= least_for_a_rule && 3 * found >= 2 * looked_around_) {
                return sformat("they are shifted: each belongs one place {} along axis {}",
                               side == 0 ? "earlier" : "later", axis);
            }
        }
    }
    return 2 * zeros_ > count_ ? sformat("{} are zero", with_commas(zeros_)) : "";
}

std::string MismatchPattern::map() const {
    const std::int64_t elements = product(dims_);
    if (count_ == elements || !map_axes_[1] || elements < 2 * map_size[0]) {
        return "";
    }
    const std::int64_t height = map_axes_[0] ? dims_[*map_axes_[0]] : 1;
    const std::int64_t width = dims_[*map_axes_[1]];
    const std::array legend{sformat("axis {} across{}", *map_axes_[1],
                                    map_axes_[0] ? sformat(", axis {} down", *map_axes_[0]) : ""),
                            std::string("# all wrong, + some")};
    std::vector<std::string> lines;
    for (std::int64_t top = 0; top < height; top += cell_size(0)) {
        std::string line;
        for (std::int64_t left = 0; left < width; left += cell_size(1)) {
            const std::int64_t wrong = cells_[std::ssize(lines) * map_size[1] + std::ssize(line)];
            const std::int64_t all = std::min(cell_size(0), height - top) *
                                     std::min(cell_size(1), width - left) * (elements / height / width);
            line += wrong == 0 ? '.' : (wrong == all ? '#' : '+');
        }
        lines.push_back(
            sformat("|{}|{}", line, lines.size() < legend.size() ? "  " + legend[lines.size()] : ""));
    }
    return join(lines, "\n");
}

}  // namespace claimgate::numerics
