#pragma once

#include <functional>

#include "import/case_builder.hpp"

namespace claimgate::importing {

// One call of an ATen op. Its arguments have the names of the op's schema. What is missing is an Error.
class TorchCall {
public:
    explicit TorchCall(const json::Value& source) : source_(source), given_(source["given"]) {}

    // An op that works in place has the name of the one that does not.
    std::string_view name() const;

    bool has(std::string_view argument) const { return given_.given(argument) != nullptr; }
    bool is_tensor(std::string_view argument) const { return has(argument) && given_[argument].is_object(); }
    // Whether the recorder kept its value, as it does for settings but not for data.
    bool is_number(std::string_view argument) const { return has(argument) && given_[argument].is_number(); }
    // Whether it is a number that the recorder left out.
    bool is_withheld(std::string_view argument) const {
        return has(argument) && given_[argument].is_string() && given_[argument].string() == "a number";
    }
    const json::Value& operator[](std::string_view argument) const { return given_[argument]; }
    double number(std::string_view argument) const;
    // A list with one entry stands for the same on every axis.
    Dims for_each_axis(std::string_view argument, std::size_t axes) const;
    // Counted from the first axis, of a tensor of that rank.
    static std::size_t axis(std::int64_t given, std::size_t rank);

    Shape shape(std::string_view argument) const { return shape_of(given_[argument]); }
    Shape result(std::size_t index = 0) const;

    // Gives the builder's result the buffer of the call's, and finishes the case.
    Candidate ending_in(CaseBuilder& builder, Uid uid, std::size_t result_index = 0) const;
    // The same, for an op that has no node of its own.
    Candidate in_pieces(CaseBuilder& builder, Uid uid, const Shape& shape) const;

private:
    static Shape shape_of(const json::Value& tensor);

    const json::Value& source_;
    const json::Value& given_;
};

// A vector as one axis of a tensor of that rank.
Shape along_axis(const Shape& vector, std::size_t axis, std::size_t rank);
// With leading axes of 1.
Shape raised_to_rank(Shape shape, std::size_t rank);

// By the op's name. Each throws Inexpressible for a call that no graph says exactly.
using TorchRules = std::map<std::string_view, std::function<std::vector<Candidate>(const TorchCall&)>>;
const TorchRules& torch_layer_rules();
const TorchRules& torch_norm_rules();
const TorchRules& torch_pointwise_rules();

}  // namespace claimgate::importing
