#pragma once

#include "graph/builder.hpp"
#include "search/generate/dice.hpp"

namespace claimgate::search {

// Chooses the type of a graph's main tensors: one of those given, or any if none is.
DataType choose_type(Dice& dice, const std::vector<DataType>& allowed);

// One random graph in the making.
class Sketch : public GraphBuilder {
public:
    Sketch(Dice& its_dice, DataType its_type);

    Dice& dice;
    DataType type;                      // Of its main tensors.
    std::optional<PointwiseMode> mode;  // If the user has named one.

    // Favours 1, and the neighbours of vector widths and tiles, where kernels change paths.
    std::int64_t extent(std::int64_t most);
    // [batch, channels, ...], or as much of its end as the rank has room for. The first rank is the plainest.
    Dims image(const std::vector<Dice::Option<std::size_t>>& ranks);
    // Gives the same dims with some of them set to 1.
    Dims broadcast_of(Dims dims);
    // Enlarges the image if the window would not fit.
    Window window(Dims& image, Dims size, Dims dilation);

    Uid operand(const std::string& name, const Dims& dims) { return input(name, {type, dims}); }
    // The type of a norm's parameters, and of statistics.
    DataType wide_type() const { return type == DataType::Double ? type : DataType::Float; }
    Uid floats(const std::string& name, const Dims& dims) { return input(name, {wide_type(), dims}); }
    Uid parameter(const std::string& name) { return inferred(name, wide_type()); }
    Uid number(const std::string& name, double value);
    op::Port statistic_if(bool is_wanted, const std::string& name) {
        return is_wanted ? parameter(name) : op::Port();
    }
    Uid activation(PointwiseMode which, const std::vector<Uid>& operands);
    // The mode that the user named, or else one of these.
    PointwiseMode mode_among(std::string_view what, const std::vector<PointwiseMode>& modes);

    // Perhaps adds a few nodes after `result`, gives the last one's result a buffer, and lays the tensors
    // out.
    Graph ending_in(Uid result, bool may_go_on);

private:
    Uid follower_of(Uid result);

    std::int64_t granule_;  // Of which every extent that may be long is a multiple.
};

// Gives the tensors other orders of axes, or gaps, by chance.
void vary_strides(Graph& graph, Dice& dice);

}  // namespace claimgate::search
