#pragma once

#include "numerics/reference/operands.hpp"
#include "numerics/reference/sampling.hpp"
#include "numerics/settings.hpp"

namespace claimgate::numerics {

// Is given each tile of a result, from any thread, and may take it.
using TileSink = std::function<void(Uid uid, const Box& box, Array& array)>;
using TileReader = std::function<void(Uid uid, const Box& box, const Array& array)>;

// The reference at work on one node. An op cuts its results into tiles, and for each reads the boxes that it
// needs from `operands`, and writes what it computed.
class Evaluation {
public:
    // Picks the tiles of a sample.
    using Choose = std::function<std::vector<std::int64_t>(const Grid&, const PartsOf&)>;

    // The node need not be one of the graph's, but its tensors must be.
    Evaluation(const Operands& source, const Node& computed, const Settings& options, TileSink sink,
               Choose choose = {});

    const Operands& operands;
    const Node& node;
    const Settings& settings;
    const Arithmetic arithmetic;

    const Tensor& tensor(Uid uid) const { return operands.tensor(uid); }
    const Dims& dims(Uid uid) const { return tensor(uid).dims; }
    Distribution distribution(Uid uid) const {
        return operands.distribution(uid, arithmetic.has_exact_sums());
    }
    // Those of the settings that are in this node's result. It is then computed whole, even in a sample.
    const Repeats* repeats() const;
    bool is_sampled() const { return choose_ && repeats() == nullptr; }

    // On all cores. Without `parts_of`, a tile has its share of each tensor that broadcasts to the grid.
    void for_each_tile(const Grid& grid, const std::function<void(const Box&)>& compute,
                       const PartsOf& parts_of = {}) const;

    // gemm(), on the device that the settings name.
    void multiply(const Matrix<const double>& a, const Matrix<const double>& b, const Matrix<double>& c,
                  Update update = Update::Overwrite) const;

    // For an operand that some kernels multiply by a zero which others leave out, such as padding. If it
    // holds a NaN or an infinity, nothing is known of the node's results that are not finite.
    void doubt_non_finite_from(Uid operand) { doubted_.push_back(operand); }

    // Takes a result as the compute type has it, and adds what storing it may do.
    void write(Uid uid, const Box& box, Array array) const;
    // Elements in row-major order, from `first` on. Does nothing for a port that is not in use.
    void write_list(op::Port port, std::int64_t first, std::span<const Bounded> list) const;

private:
    bool trusts_non_finite() const;
    std::vector<Part> broadcast_parts(const Dims& whole, const Box& tile) const;

    TileSink sink_;
    Choose choose_;
    std::vector<Uid> doubted_;
    // It takes a walk over those operands, and few results need it.
    mutable std::mutex mutex_;
    mutable std::optional<bool> trusts_non_finite_;
};

// So many elements, with their errors and a few operands, stay in a core's cache.
inline constexpr std::int64_t elements_per_tile = 1 << 15;

// How the node may compute.
Arithmetic arithmetic_of(const Graph& graph, const Node& node, const Settings& settings);

}  // namespace claimgate::numerics
