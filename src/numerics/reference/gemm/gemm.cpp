#include "numerics/reference/gemm/gemm.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <mutex>

#include "os/cpu.hpp"
#include "tensor/layout.hpp"
#include "tensor/vectorized.hpp"

namespace claimgate::numerics {
namespace {

// A packed block of b stays in the L2 cache while strips of a, each in L1, pass over it.
constexpr std::int64_t block_depth = 256;
constexpr std::int64_t block_columns = 128;
constexpr std::int64_t block_rows = 128 * tile_rows;
constexpr int widest_tile = 32;

using OffsetSpan = std::span<const std::int64_t>;

struct Workspace {
    alignas(64) std::array<double, block_depth * block_columns> b;
    alignas(64) std::array<double, block_depth * tile_rows> a;
    alignas(64) std::array<double, tile_rows * widest_tile> c;
};

OffsetSpan slice(OffsetSpan offsets, std::int64_t first, std::int64_t most) {
    return offsets.subspan(first, std::min(most, std::ssize(offsets) - first));
}

// Where each run of consecutive offsets starts, and then the end.
Offsets run_starts(OffsetSpan offsets) {
    Offsets starts;
    for (std::int64_t i = 0; i < std::ssize(offsets); ++i) {
        if (i == 0 || offsets[i] != offsets[i - 1] + 1) {
            starts.push_back(i);
        }
    }
    starts.push_back(std::ssize(offsets));
    return starts;
}

std::int64_t count_jumps(OffsetSpan offsets) {
    std::int64_t jumps = 0;
    for (std::size_t i = 1; i < offsets.size(); ++i) {
        jumps += static_cast<int>(offsets[i] != offsets[i - 1] + 1);
    }
    return jumps;
}

bool is_mostly_adjacent(OffsetSpan offsets) {
    return 4 * count_jumps(offsets) < std::ssize(offsets);
}

void gather(const double* from, OffsetSpan offsets, double* to) {
#pragma GCC unroll 8
    for (std::size_t i = 0; i < offsets.size(); ++i) {
        to[i] = from[offsets[i]];
    }
}

// Multiplies blocks of at most block_depth by block_columns, on one thread.
class BlockProduct {
public:
    explicit BlockProduct(const Kernels& kernels) : kernels_(kernels), width_(kernels.tile_columns) {}

    void operator()(const Matrix<const double>& a, const Matrix<const double>& b, const Matrix<double>& c,
                    bool accumulate) {
        static const Offsets packed_columns = progression(block_depth, tile_rows);
        const std::int64_t depth = std::ssize(b.rows);
        const bool a_in_place = is_mostly_adjacent(a.columns);
        const bool c_in_place = count_jumps(c.columns) == 0;
        const std::int64_t* a_columns = a_in_place ? a.columns.data() : packed_columns.data();
        pack_b(b);
        for (std::int64_t i = 0; i < std::ssize(a.rows); i += tile_rows) {
            const auto strip = strip_of({a.data, slice(a.rows, i, tile_rows), a.columns}, a_in_place);
            const OffsetSpan next_rows =
                slice(a.rows, std::min<std::int64_t>(i + tile_rows, std::ssize(a.rows)), tile_rows);
            for (std::int64_t j = 0; j < std::ssize(c.columns); j += width_) {
                prefetch({a.data, next_rows, a.columns}, j);
                const Matrix<double> tile{c.data, slice(c.rows, i, tile_rows), slice(c.columns, j, width_)};
                const bool direct =
                    c_in_place && tile.rows.size() == tile_rows && std::ssize(tile.columns) == width_;
                std::array<double*, tile_rows> to;
                for (int row = 0; row < tile_rows; ++row) {
                    to[row] = direct ? c.data + tile.rows[row] + tile.columns[0] : &space_.c[row * width_];
                }
                kernels_.multiply_tile(depth, strip.data(), a_columns, &space_.b[j * depth], to.data(),
                                       direct && accumulate);
                if (!direct) {
                    scatter(tile, accumulate);
                }
            }
        }
    }

private:
    // The list owns them, because MinGW frees a thread's variables before it runs their destructors.
    static Workspace& this_threads_workspace() {
        static std::mutex mutex;
        static std::vector<std::unique_ptr<Workspace>> all;
        thread_local Workspace* const space = [] {
            const std::lock_guard lock(mutex);
            return all.emplace_back(std::make_unique_for_overwrite<Workspace>()).get();
        }();
        return *space;
    }

    // Into panels a tile wide, the last filled up with zeros.
    void pack_b(const Matrix<const double>& b) {
        const std::int64_t depth = std::ssize(b.rows);
        const std::int64_t columns = std::ssize(b.columns);
        if (columns % width_ != 0) {
            std::fill_n(space_.b.data() + columns / width_ * width_ * depth, depth * width_, 0);
        }
        // A few rows at a time, so that whole cache lines are used whichever way b is stored.
        constexpr std::int64_t rows_at_a_time = 8;
        const bool is_adjacent = count_jumps(b.columns) == 0;
        for (std::int64_t k = 0; k < depth; k += rows_at_a_time) {
            for (std::int64_t j = 0; j < columns; j += width_) {
                const OffsetSpan panel = slice(b.columns, j, width_);
                double* to = &space_.b[j * depth + k * width_];
                for (const std::int64_t row : slice(b.rows, k, rows_at_a_time)) {
                    if (is_adjacent) {
                        std::copy_n(b.data + row + panel[0], panel.size(), to);
                    } else {
                        gather(b.data + row, panel, to);
                    }
                    to += width_;
                }
            }
        }
    }

    // The share of the next strip that goes with the tile at column j.
    void prefetch(const Matrix<const double>& strip, std::int64_t j) const {
        constexpr std::int64_t per_cache_line = 8;
        constexpr std::int64_t pace = block_depth / block_columns;
        const std::int64_t end = std::min<std::int64_t>(pace * (j + width_), std::ssize(strip.columns));
        for (std::int64_t k = pace * j; k < end; k += per_cache_line) {
            for (const std::int64_t row : strip.rows) {
                __builtin_prefetch(strip.data + row + strip.columns[k], 0, 2);
            }
        }
    }

    // A short strip repeats its last row, whose products are then dropped.
    std::array<const double*, tile_rows> strip_of(const Matrix<const double>& a, bool in_place) {
        std::array<const double*, tile_rows> rows{};
        for (std::size_t row = 0; row < tile_rows && !a.columns.empty(); ++row) {
            rows[row] = a.data + a.rows[std::min(row, a.rows.size() - 1)];
        }
        if (in_place) {
            return rows;
        }
        double* to = space_.a.data();
        for (const std::int64_t column : a.columns) {
#pragma GCC unroll 6
            for (const double* row : rows) {
                *to++ = row[column];
            }
        }
        for (std::size_t row = 0; row < tile_rows; ++row) {
            rows[row] = &space_.a[row];
        }
        return rows;
    }

    void scatter(const Matrix<double>& tile, bool accumulate) const {
        for (std::size_t column = 0; column < tile.columns.size(); ++column) {
            for (std::size_t row = 0; row < tile.rows.size(); ++row) {
                double& to = tile.data[tile.rows[row] + tile.columns[column]];
                to = space_.c[row * width_ + column] + (accumulate ? to : 0);
            }
        }
    }

    const Kernels& kernels_;
    std::int64_t width_;
    Workspace& space_ = this_threads_workspace();
};

// For rows that are adjacent in memory, as a matrix's columns usually are.
void add_norms_across(const Matrix<const double>& matrix, std::span<Norms> norms) {
    const std::size_t count = norms.size();
    std::vector<double> totals(3 * count);
    for (const std::int64_t column : matrix.columns) {
        vectorized([count, values = matrix.data + matrix.rows[0] + column, sums = totals.data()] {
            for (std::size_t i = 0; i < count; ++i) {
                const double magnitude = std::abs(values[i]);
                sums[i] += magnitude;
                sums[count + i] += magnitude * magnitude;
                sums[2 * count + i] = magnitude > sums[2 * count + i] ? magnitude : sums[2 * count + i];
            }
        });
    }
    for (std::size_t i = 0; i < count; ++i) {
        norms[i].add(Norms{totals[i], totals[count + i], totals[2 * count + i]});
    }
}

}  // namespace

const Kernels& native_kernels() {
    static const os::VectorUnit unit = os::widest_vector_unit();
    if (unit == os::VectorUnit::Avx512) {
        return avx512_kernels;
    }
    return unit == os::VectorUnit::Avx2 ? avx2_kernels : portable_kernels;
}

void gemm(const Matrix<const double>& a, const Matrix<const double>& b, const Matrix<double>& c,
          Update update, const Kernels& kernels) {
    if (c.rows.empty() || c.columns.empty()) {
        return;
    }
    const std::int64_t depth = std::ssize(b.rows);
    const std::int64_t depth_step =
        divide_up(depth, std::max<std::int64_t>(divide_up(depth, block_depth), 1));
    const std::int64_t column_blocks = divide_up(std::ssize(c.columns), block_columns);
    for_each_task(divide_up(std::ssize(c.rows), block_rows) * column_blocks, [&](std::int64_t task) {
        const std::int64_t i = task / column_blocks * block_rows;
        const std::int64_t j = task % column_blocks * block_columns;
        BlockProduct multiply(kernels);
        std::int64_t k = 0;
        do {  // An empty sum still has zeros to write.
            multiply({a.data, slice(a.rows, i, block_rows), slice(a.columns, k, depth_step)},
                     {b.data, slice(b.rows, k, depth_step), slice(b.columns, j, block_columns)},
                     {c.data, slice(c.rows, i, block_rows), slice(c.columns, j, block_columns)},
                     k > 0 || update == Update::Accumulate);
            k += depth_step;
        } while (k < depth);
    });
}

void add_row_norms(const Matrix<const double>& matrix, std::span<Norms> norms) {
    if (matrix.rows.size() > 1 && count_jumps(matrix.rows) == 0 && !is_mostly_adjacent(matrix.columns)) {
        return add_norms_across(matrix, norms);
    }
    const auto add_norms = native_kernels().add_norms;
    const Offsets starts = run_starts(matrix.columns);
    for (std::size_t i = 0; i < norms.size(); ++i) {
        for (std::size_t run = 0; run + 1 < starts.size(); ++run) {
            const double* values = matrix.data + matrix.rows[i] + matrix.columns[starts[run]];
            const std::int64_t length = starts[run + 1] - starts[run];
            length == 1 ? norms[i].add(std::abs(*values)) : add_norms(values, length, norms[i]);
        }
    }
}

}  // namespace claimgate::numerics
