#pragma once

#include <functional>
#include <map>

#include "graph/graph.hpp"
#include "tensor/box.hpp"

// Which tiles of a node are computed, when all of them would take too long.
namespace claimgate::numerics {

// Work is counted in elements that are read or written. So many multiply-adds take about as long as one.
inline constexpr double multiply_adds_per_element = 32;

struct Sampling {
    std::uint64_t seed = 0;
    double work = 1 << 28;  // For the tiles at random, of each node. With none, no tile is chosen.
    std::multimap<Uid, Dims> suspects;  // Elements that must be among those computed.
};

struct Part {
    Uid uid;
    Box box;
};

// What a node reads and writes for one of its tiles, or for several that make a box.
using PartsOf = std::function<std::vector<Part>(const Box& tile)>;

// By their numbers: the first and last of every axis, those on either side of each multiple of 2^31 bytes in
// any tensor, those of the suspects, and others at random. `multiply_adds` is of all tiles together.
std::vector<std::int64_t> choose_tiles(const Graph& graph, const Grid& grid, const PartsOf& parts_of,
                                       double multiply_adds, const Sampling& sampling);

}  // namespace claimgate::numerics
