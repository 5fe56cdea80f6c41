#include "numerics/compare/output_scan.hpp"

#include "numerics/reference/evaluation.hpp"
#include "tensor/layout.hpp"

namespace claimgate::numerics {
namespace {

constexpr std::int64_t most_suspects = 64;  // Of one output. Each costs a tile of the reference.

// Some elements of one tile.
struct Found {
    std::int64_t count = 0;
    Dims first;

    void add(const Box& box, const Array& array, std::int64_t offset) {
        if (count++ == 0) {
            first = index_at(offset, array.dims, array.strides);
            std::ranges::transform(first, box.first, first.begin(), std::plus{});
        }
    }
};

struct TileScan {
    Found unwritten;
    Found not_finite;
};

void look_for_nans(const Tensor& output, std::span<const std::byte> bytes, const Box& box, const Array& array,
                   TileScan& found) {
    const auto count_finite = [values = std::span(array.values)] {
        return std::ranges::count_if(values, [](double value) { return std::abs(value) < infinity; });
    };
    if (vectorized(count_finite) == array.size()) {
        return;
    }
    const std::int64_t origin = offset_of(box.first, output.strides);
    for_each_run(box.dims, {array.strides, output.strides}, [&](const StridedRun& run) {
        for (std::int64_t i = 0; i < run.length; ++i) {
            if (!std::isfinite(array.values[run.first[0] + i])) [[unlikely]] {
                const std::byte* element = &bytes[(origin + run.at(1, i)) * element_size(output.type)];
                const bool is_marker = holds_marker(output.type, Marker::Lowest, element);
                (is_marker ? found.unwritten : found.not_finite).add(box, array, run.first[0] + i);
            }
        }
    });
}

// An element that keeps one end of its type, and then the other, was not written.
void look_for_ends(const NumberFormat& format, Marker marker, const Box& box, const Array& array,
                   std::vector<bool>& held_the_lowest, TileScan& found) {
    if (marker == Marker::Lowest) {
        held_the_lowest.assign(array.size(), false);
    }
    for (std::int64_t i = 0; i < array.size(); ++i) {
        if (marker == Marker::Lowest && array.values[i] == format.lowest) {
            held_the_lowest[i] = true;
        } else if (marker == Marker::Largest && array.values[i] == format.largest && held_the_lowest[i]) {
            found.unwritten.add(box, array, i);
        }
    }
}

}  // namespace

void OutputScan::scan(const TensorViews& outputs, Marker marker) {
    unwritten_.clear();
    suspects_.clear();
    not_finite_ = 0;
    for (const Tensor* output : graph_.outputs()) {
        scan(*output, outputs.at(output->uid), marker);
    }
}

void OutputScan::scan(const Tensor& output, std::span<const std::byte> bytes, Marker marker) {
    const Grid tiles = Grid::fitting(output.dims, output.strides, elements_per_tile);
    std::vector<std::vector<bool>>& held_the_lowest = held_the_lowest_[output.uid];
    held_the_lowest.resize(tiles.size());
    std::vector<TileScan> found(tiles.size());
    for_each_task(tiles.size(), [&](std::int64_t number) {
        const Box box = tiles[number];
        const Array array = to_array(output, bytes, box, dense_strides(box.dims, output.strides));
        if (is_floating(output.type)) {
            look_for_nans(output, bytes, box, array, found[number]);
        }
        if (!has_spare_nan(output.type)) {
            look_for_ends(format_of(output.type), marker, box, array, held_the_lowest[number], found[number]);
        }
    });

    Mismatch unwritten{
        .uid = output.uid, .type = output.type, .tensor = output.label(), .total = output.element_count()};
    std::int64_t suspects = 0;
    for (const TileScan& tile : found) {
        if (unwritten.count == 0) {
            unwritten.index = tile.unwritten.first;
        }
        unwritten.count = unwritten.unwritten += tile.unwritten.count;
        not_finite_ += tile.not_finite.count;
        if (tile.not_finite.count > 0 && suspects++ < most_suspects) {
            suspects_.emplace(output.uid, tile.not_finite.first);
        }
    }
    if (unwritten.count > 0) {
        unwritten.has_values = false;
        unwritten_.push_back(std::move(unwritten));
    }
}

void OutputScan::add_to(Comparison& comparison) const {
    for (const Mismatch& unwritten : unwritten_) {
        std::erase_if(comparison.mismatches, [&](const Mismatch& other) {
            return other.uid == unwritten.uid && other.count == other.unwritten;
        });
        comparison.mismatches.push_back(unwritten);
    }
    if (const std::int64_t unexplained = not_finite_ - comparison.not_finite; unexplained > 0) {
        comparison.weaknesses.push_back(
            sformat("outside the sample, {} not finite", counted(unexplained, "element is", "elements are")));
    }
}

}  // namespace claimgate::numerics
