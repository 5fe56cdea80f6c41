#include "numerics/reference/sampling.hpp"

#include <ranges>
#include <set>

#include "tensor/layout.hpp"
#include "tensor/random.hpp"

namespace claimgate::numerics {
namespace {

// Its multiples are where a 32-bit offset wraps, be it signed or unsigned, of bytes or of elements.
constexpr std::int64_t bytes_between_overflows = std::int64_t{1} << 31;

// The last element that lies before an offset, and the one after that.
std::vector<Dims> elements_around(const Tensor& tensor, std::int64_t offset) {
    const std::vector<std::size_t> axes = fastest_first(tensor.strides);
    Dims before(tensor.rank(), 0);
    std::int64_t rest = offset - 1;
    for (const std::size_t axis : std::views::reverse(axes)) {
        if (tensor.strides[axis] > 0) {
            before[axis] = std::min(rest / tensor.strides[axis], tensor.dims[axis] - 1);
            rest -= before[axis] * tensor.strides[axis];
        }
    }
    Dims after = before;
    for (const std::size_t axis : axes) {
        if (tensor.strides[axis] > 0 && ++after[axis] < tensor.dims[axis]) {
            break;
        }
        after[axis] = 0;
    }
    return {before, after};
}

class Chooser {
public:
    Chooser(const Grid& grid, const PartsOf& parts_of) : grid_(grid), parts_of_(parts_of) {}

    void add_ends() {
        const Dims first(grid_.counts().size(), 0);
        Dims last = grid_.counts();
        std::ranges::for_each(last, [](std::int64_t& count) { --count; });
        for (std::size_t axis = 0; axis < last.size(); ++axis) {
            for (Dims corner : {first, last}) {
                for (const std::int64_t end : {first[axis], last[axis]}) {
                    corner[axis] = end;
                    add(corner);
                }
            }
        }
    }

    // The first tile that reads or writes an element, found by halving.
    void add_tile_of(Uid uid, const Dims& element) {
        const auto has_it = [&](const Box& tiles) {
            return std::ranges::any_of(parts_of_(grid_.span(tiles)), [&](const Part& part) {
                return part.uid == uid && part.box.contains(element);
            });
        };
        Box tiles = Box::whole(grid_.counts());
        if (!has_it(tiles)) {
            return;
        }
        for (std::size_t axis = 0; axis < tiles.dims.size(); ++axis) {
            while (tiles.dims[axis] > 1) {
                const Range range = tiles.range(axis);
                const std::int64_t middle = range.first + range.size() / 2;
                const Box lower = tiles.with(axis, {range.first, middle});
                tiles = has_it(lower) ? lower : tiles.with(axis, {middle, range.end});
            }
        }
        add(tiles.first);
    }

    std::set<std::int64_t> chosen;

private:
    void add(const Dims& tile) { chosen.insert(offset_of(tile, packed_strides(grid_.counts()))); }

    const Grid& grid_;
    const PartsOf& parts_of_;
};

}  // namespace

std::vector<std::int64_t> choose_tiles(const Graph& graph, const Grid& grid, const PartsOf& parts_of,
                                       double multiply_adds, const Sampling& sampling) {
    if (sampling.work == 0) {
        return {};
    }
    Chooser chooser(grid, parts_of);
    chooser.add_ends();
    double work = multiply_adds / multiply_adds_per_element / static_cast<double>(grid.size());
    for (const auto& [uid, box] : parts_of(grid[0])) {
        work += static_cast<double>(box.size());
        const Tensor& tensor = graph.tensor(uid);
        const std::int64_t step = bytes_between_overflows / element_size(tensor.type);
        for (std::int64_t offset = step; offset < tensor.storage_elements(); offset += step) {
            for (const Dims& element : elements_around(tensor, offset)) {
                chooser.add_tile_of(uid, element);
            }
        }
    }
    for (const auto& [uid, element] : sampling.suspects) {
        chooser.add_tile_of(uid, element);
    }
    // One from each of so many equal stretches.
    const auto stretches = std::min(static_cast<std::int64_t>(sampling.work / work) + 1, grid.size());
    for (std::int64_t i = 0, first = 0; i < stretches; ++i) {
        const std::int64_t length = (grid.size() - first) / (stretches - i);
        chooser.chosen.insert(first + Random(sampling.seed).below(length, i));
        first += length;
    }
    return {chooser.chosen.begin(), chooser.chosen.end()};
}

}  // namespace claimgate::numerics
