#include <numeric>

#include "numerics/reference/ops/contraction.hpp"
#include "numerics/reference/ops/ops.hpp"

namespace claimgate::numerics {
namespace {

using Routing = op::GroupedMatmul::Mode;

// Throws an Error unless each is below the limit.
Offsets indices_in(const Evaluation& evaluation, Uid uid, std::int64_t limit) {
    const Dims& dims = evaluation.dims(uid);
    const Array array = evaluation.operands.read(uid, Box::whole(dims), packed_strides(dims));
    Offsets indices;
    for (const double index : array.values) {
        if (index < 0 || index >= static_cast<double>(limit)) {
            throw Error(sformat("{} holds {}, which is not from 0 to {}", evaluation.tensor(uid).label(),
                                index, limit - 1));
        }
        indices.push_back(static_cast<std::int64_t>(index));
    }
    return indices;
}

// The first routed row of each group, and then the number of rows.
Offsets group_limits(const op::GroupedMatmul& matmul, const Evaluation& evaluation) {
    const std::int64_t rows = evaluation.dims(matmul.output)[1];
    Offsets limits = indices_in(evaluation, matmul.offsets, rows + 1);
    limits.push_back(rows);
    if (!std::ranges::is_sorted(limits)) {
        throw Error(sformat("the offsets in {} must not fall", evaluation.tensor(matmul.offsets).label()));
    }
    return limits;
}

// Where a row of the output comes from. One that no group has is zero.
struct Route {
    std::int64_t token = 0;
    std::optional<std::int64_t> expert;
};

std::vector<Route> routes_of(const op::GroupedMatmul& matmul, const Evaluation& evaluation) {
    const std::int64_t rows = evaluation.dims(matmul.output)[1];
    Offsets tokens = progression(rows, 1);
    Offsets places = tokens;
    if (matmul.mode == Routing::Gather) {
        tokens = indices_in(evaluation, *matmul.token_index, evaluation.dims(matmul.token)[1]);
    } else if (matmul.mode == Routing::Scatter) {
        std::ranges::transform(indices_in(evaluation, *matmul.token_index, divide_up(rows, matmul.top_k)),
                               indices_in(evaluation, *matmul.token_ks, matmul.top_k), places.begin(),
                               [&](std::int64_t token, std::int64_t k) { return token * matmul.top_k + k; });
    }
    const Offsets limits = group_limits(matmul, evaluation);
    std::vector<Route> routes(rows);
    for (std::int64_t group = 0; group + 1 < std::ssize(limits); ++group) {
        for (std::int64_t row = limits[group]; row < limits[group + 1]; ++row) {
            if (places[row] >= rows || routes[places[row]].expert) {
                throw Error(
                    sformat("routed row {} goes to row {} of the output, which is taken or past its end", row,
                            places[row]));
            }
            routes[places[row]] = {tokens[row], group % evaluation.dims(matmul.weight)[0]};
        }
    }
    return routes;
}

Array zeros_for(const Box& tile) {
    Array array = Array::allocate(tile.dims, packed_strides(tile.dims));
    std::ranges::fill(array.values, 0);
    std::ranges::fill(array.errors, 0);
    return array;
}

Offsets along_axis_of(const Array& array, std::size_t axis) {
    return progression(array.dims[axis], array.strides[axis]);
}

Array routed_products(const op::GroupedMatmul& matmul, const Evaluation& evaluation, const Sums& sums,
                      std::span<const Route> routes, const Box& tile) {
    std::map<std::int64_t, std::pair<Offsets, Offsets>> by_expert;  // The tokens, and their rows in the tile.
    for (std::int64_t row = 0; row < tile.dims[1]; ++row) {
        if (const Route& route = routes[tile.first[1] + row]; route.expert) {
            by_expert[*route.expert].first.push_back(route.token);
            by_expert[*route.expert].second.push_back(row * tile.dims[2]);
        }
    }
    Array output = zeros_for(tile);
    const Grid slices = Grid::fitting({evaluation.dims(matmul.token)[2]}, {1}, Contraction::slice_depth);
    for (const auto& [expert, rows] : by_expert) {
        Contraction contraction(evaluation, output, rows.second, tile.dims[2]);
        for (std::int64_t slice = 0; slice < slices.size(); ++slice) {
            const auto [first, depth] = std::pair(slices[slice].first[0], slices[slice].dims[0]);
            const Dims dims{1, std::ssize(rows.first), depth};
            Array tokens = Array::allocate(dims, packed_strides(dims));
            for (std::int64_t row = 0; row < dims[1]; ++row) {
                place(sums.read(matmul.token, {{0, rows.first[row], first}, {1, 1, depth}}), {0, row, 0},
                      tokens);
            }
            const Array weights =
                sums.read(matmul.weight, {{expert, first, tile.first[2]}, {1, depth, tile.dims[2]}});
            contraction.add({tokens, along_axis_of(tokens, 1), along_axis_of(tokens, 2)},
                            {weights, along_axis_of(weights, 2), along_axis_of(weights, 1)});
        }
        contraction.finish(sums);
    }
    return output;
}

Array gradients_of_experts(const op::GroupedMatmul& matmul, const Evaluation& evaluation, const Sums& sums,
                           const Offsets& limits, const Box& tile) {
    Array dweight = zeros_for(tile);
    for (std::int64_t own = 0; own < tile.dims[0]; ++own) {
        const Range rows{limits[tile.first[0] + own], limits[tile.first[0] + own + 1]};
        Contraction contraction(evaluation, dweight,
                                progression(tile.dims[1], tile.dims[2], own * dweight.strides[0]),
                                tile.dims[2]);
        for (std::int64_t first = rows.first; first < rows.end; first += Contraction::slice_depth) {
            const std::int64_t depth = std::min(Contraction::slice_depth, rows.end - first);
            const Array tokens =
                sums.read(matmul.token, {{0, first, tile.first[1]}, {1, depth, tile.dims[1]}});
            const Array doutput =
                sums.read(matmul.output, {{0, first, tile.first[2]}, {1, depth, tile.dims[2]}});
            contraction.add({tokens, along_axis_of(tokens, 2), along_axis_of(tokens, 1)},
                            {doutput, along_axis_of(doutput, 2), along_axis_of(doutput, 1)});
        }
        if (rows.first < rows.end) {
            contraction.finish(sums);
        }
    }
    return dweight;
}

Uid second_operand(const op::GroupedMatmul& matmul) {
    return matmul.backward ? matmul.output : matmul.weight;
}

std::int64_t longest_sum_of(const op::GroupedMatmul& matmul, const NodeView& view) {
    return view.dims(matmul.token)[matmul.backward ? 1 : 2];
}

// Groups of uneven sizes, the second of which is empty, and rows in a scattered order.
DefaultFills usual_routing(const op::GroupedMatmul& matmul, const NodeView& view) {
    const std::int64_t rows = view.dims(matmul.output)[1];
    const std::int64_t groups = view.dims(matmul.offsets)[0];
    ListFill offsets;
    for (std::int64_t group = 0; group < groups; ++group) {
        const double share =
            static_cast<double>(group == 2 && groups > 3 ? 1 : group) / static_cast<double>(groups);
        offsets.values.push_back(std::round(static_cast<double>(rows) * share * (1 + share) / 2));
    }
    if (matmul.mode != Routing::Scatter) {
        return {{matmul.offsets, offsets},
                {matmul.token_index, UniformFill{0, view.extent(matmul.token, 1) - 1}}};
    }
    std::int64_t step = rows / 3 + 1;
    while (std::gcd(step, rows) != 1) {
        ++step;
    }
    ListFill tokens;
    ListFill ks;
    for (std::int64_t row = 0; row < rows; ++row) {
        const auto [token, k] = std::div((row + 1) * step % rows, matmul.top_k);
        tokens.values.push_back(static_cast<double>(token));
        ks.values.push_back(static_cast<double>(k));
    }
    return {{matmul.offsets, offsets}, {matmul.token_index, tokens}, {matmul.token_ks, ks}};
}

}  // namespace

void evaluate(const op::GroupedMatmul& matmul, Evaluation& evaluation) {
    const Sums sums(evaluation, matmul.token, second_operand(matmul));
    const Offsets limits = group_limits(matmul, evaluation);
    const std::vector<Route> routes = routes_of(matmul, evaluation);
    const Uid result = matmul.backward ? matmul.weight : matmul.output;
    const auto operands_of = [&](const Box& tile) {
        const Box tokens = Box::whole(evaluation.dims(matmul.token));
        const Box second = Box::whole(evaluation.dims(second_operand(matmul))).with(2, tile.range(2));
        // Any row may be routed to a tile, but it reads only so many.
        return std::vector{
            Part{matmul.token, matmul.backward ? tokens.with(2, tile.range(1))
                                               : tokens.with(1, {0, std::min(tokens.dims[1], tile.dims[1])})},
            Part{second_operand(matmul), second}};
    };
    for_each_product_tile(
        evaluation, result, operands_of, evaluation.dims(matmul.weight)[0], [&](const Box& tile) {
            return matmul.backward ? gradients_of_experts(matmul, evaluation, sums, limits, tile)
                                   : routed_products(matmul, evaluation, sums, routes, tile);
        });
}

Traits traits_of(const op::GroupedMatmul& matmul, const NodeView& view) {
    const auto is_no_index = [&](op::Port port) { return port && !is_wide_integer(view.type(*port)); };
    return {feature_if(std::ranges::any_of(
                           std::array<op::Port, 3>{matmul.offsets, matmul.token_index, matmul.token_ks},
                           is_no_index),
                       "routing that is not int32 or int64"),
            usual_routing(matmul, view),
            ForwardPass(),
            OnIntegers{true, longest_sum_of(matmul, view), matmul.token, second_operand(matmul)},
            Cost{.multiply_adds = view.elements(matmul.output) * view.extent(matmul.token, 2)},
            UpstreamTolerance{1e-5, 1e-2, 1e-2},
            true};
}

Stress stress_of(const op::GroupedMatmul& matmul, const NodeView& view) {
    return stress_of_products(view, matmul.token, second_operand(matmul), longest_sum_of(matmul, view));
}

}  // namespace claimgate::numerics
