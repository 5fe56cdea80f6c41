#include "search/generate/programs.hpp"

#include <numeric>

#include "search/generate/program_sketch.hpp"

namespace claimgate::search {
namespace {

// Each pattern goes on from a value. Where one makes a choice, the usual option is what optimisers look for.
// No call has two arguments that draw or add nodes, since compilers differ in which comes first.
class Patterns {
public:
    using Value = ProgramSketch::Value;

    explicit Patterns(ProgramSketch& sketch) : to_(sketch), dice_(sketch.dice) {}

    Value after(const Value& x) {
        constexpr std::int64_t most_elements = 20'000;
        if (product(x.dims) > most_elements) {
            return to_.reduce("ReduceMean", x, std::ranges::max_element(x.dims) - x.dims.begin());
        }
        using Pattern = Value (Patterns::*)(const Value&);
        const auto pattern = dice_.choose<Pattern>("pattern", {{&Patterns::activation},
                                                               {&Patterns::convolution, 2},
                                                               {&Patterns::pooling},
                                                               {&Patterns::linear, 2},
                                                               {&Patterns::normalisation, 2},
                                                               {&Patterns::attention},
                                                               {&Patterns::arithmetic},
                                                               {&Patterns::movement, 2}});
        return (this->*pattern)(x);
    }

    std::vector<Value> also_read;  // Inner values that are outputs too, which a fusion must not lose.

private:
    template <class T>
    T usually(const T& usual, const std::vector<T>& others) {
        return dice_.chance(0.7) ? usual : dice_.any_of(others);
    }

    std::int64_t any_axis(const Value& x) { return dice_.between(0, x.rank() - 1); }
    std::int64_t usually_last_axis(const Value& x) { return dice_.chance(0.7) ? x.rank() - 1 : any_axis(x); }

    Value noted(Value x) {
        if (dice_.chance(0.05)) {
            also_read.push_back(x);
        }
        return x;
    }

    // One number for each index of an axis, or else another shape that broadcasts.
    Value weight_along(const Value& x, std::int64_t usual_axis, double low, double high) {
        const std::int64_t axis = dice_.chance(0.7) ? usual_axis : any_axis(x);
        Dims dims(x.rank() - (dice_.chance(0.7) ? axis : 0), 1);
        dims[dims.size() - (x.rank() - axis)] = x.dims[axis];
        return to_.weight(usually<Dims>(dims, {Dims(), Dims{1}, x.dims}), low, high);
    }

    Value either_way(const std::string& op, const Value& a, const Value& b) {
        return dice_.chance(0.7) ? to_.binary(op, a, b) : to_.binary(op, b, a);
    }

    Value shuffled(const Value& x) {
        Dims order(x.rank());
        std::iota(order.begin(), order.end(), 0);
        for (std::int64_t swaps = dice_.between(1, 2); swaps > 0; --swaps) {
            const std::int64_t axis = usually_last_axis(x);
            std::swap(order[axis], order[any_axis(x)]);
        }
        return to_.transpose(x, order);
    }

    Value with_axes(const Value& x, std::int64_t rank) {
        Dims dims = with_rank(x.dims, rank);
        while (std::ssize(dims) > rank) {
            dims[1] *= dims[0];
            dims.erase(dims.begin());
        }
        return dims == x.dims ? x : to_.reshape(x, dims);
    }

    Value activation(const Value& x) {
        switch (dice_.between(0, 4)) {
        case 0:
            return to_.unary(dice_.any_of<std::string>({"Relu", "Sigmoid", "Tanh", "Abs", "Neg"}), x);
        case 1: {
            const auto low = dice_.any_of<double>({0, -1, 0.5, -3});
            const Value before = dice_.chance(0.5) ? noted(to_.unary("Relu", x)) : x;
            return to_.clip(before, low, low + dice_.any_of<double>({6, 2, 1.5}));
        }
        case 2: {
            const Value scaled =
                dice_.chance(0.5) ? x : to_.with_number("Mul", x, usually(1.702, {1.0, -2.0}));
            return either_way("Mul", x, noted(to_.unary("Sigmoid", scaled)));
        }
        case 3: {
            const Value erf =
                noted(to_.unary("Erf", to_.with_number("Div", x, usually(std::sqrt(2.0), {1.41, 2.0}))));
            const Value gate = to_.with_number("Add", erf, usually(1.0, {1.01, 2.0}));
            const double half = usually(0.5, {0.505, 1.0});
            return dice_.chance(0.5) ? to_.with_number("Mul", either_way("Mul", x, gate), half)
                                     : either_way("Mul", to_.with_number("Mul", x, half), gate);
        }
        default: {
            const Value cube = to_.with_number("Pow", x, usually(3.0, {2.0}));
            const Value inner = to_.binary("Add", x, to_.with_number("Mul", cube, usually(0.044715, {0.05})));
            const Value tanh =
                noted(to_.unary("Tanh", to_.with_number("Mul", inner, usually(0.7978845608, {0.8, 1.0}))));
            const Value gate = to_.with_number("Add", tanh, 1);
            return to_.binary("Mul", to_.with_number("Mul", x, 0.5), gate);
        }
        }
    }

    // Pads an image by chance, and gives a window that fits it.
    ProgramSketch::Sliding window_on(Value& image) {
        image = with_axes(image, 4);
        if (dice_.chance(0.4)) {
            const std::int64_t before = dice_.between(0, 2);
            const std::int64_t after = dice_.between(0, 2);
            image = noted(to_.pad(image, before, after, usually(0.0, {1.0, -1.5})));
        }
        const std::int64_t size = dice_.between(1, std::min({image.dims[2], image.dims[3], std::int64_t{3}}));
        return {size, dice_.between(1, 2), dice_.between(0, size / 2)};
    }

    // What is folded into a convolution or a matmul, or fused after one.
    Value tail(Value y, std::int64_t channels) {
        for (std::int64_t left = dice_.between(0, 3); left > 0; --left) {
            y = noted(y);
            const std::int64_t kind = dice_.between(0, 4);
            if (kind < 2) {
                y = either_way(kind == 0 ? "Add" : "Mul", y, weight_along(y, channels, -1.5, 1.5));
            } else if (kind == 2) {
                y = either_way("Add", y, to_.input(y.dims));
            } else {
                y = kind == 3 ? to_.batchnorm(y) : activation(y);
            }
        }
        return y;
    }

    Value convolution(const Value& x) {
        Value image = x;
        const ProgramSketch::Sliding window = window_on(image);
        const bool is_depthwise = dice_.chance(0.2);
        const std::int64_t filters =
            is_depthwise ? image.dims[1] : dice_.any_of<std::int64_t>({3, 8, 16, 17});
        const Dims dims{filters, is_depthwise ? 1 : image.dims[1], window.size, window.size};
        const double reach = std::sqrt(3 * static_cast<double>(filters) / static_cast<double>(product(dims)));
        const Value w = to_.weight(dims, -reach, reach);
        const auto bias = dice_.chance(0.5) ? std::optional(to_.weight({filters}, -1, 1)) : std::nullopt;
        return tail(to_.convolution(image, w, bias, window), 1);
    }

    Value pooling(const Value& x) {
        Value image = x;
        const ProgramSketch::Sliding window = window_on(image);
        return to_.pooling(image, dice_.chance(0.5), window);
    }

    Value linear(const Value& x) {
        Value a = dice_.chance(0.3) ? noted(shuffled(x)) : x;
        a = dice_.chance(0.3) ? to_.with_number(dice_.chance(0.5) ? "Mul" : "Div", a, 1.5) : a;
        const Dims dims{a.dims.back(), dice_.any_of<std::int64_t>({1, 5, 8, 16, a.dims.back()})};
        const double reach = std::sqrt(3 / static_cast<double>(dims[0]));
        const Value b = dice_.chance(0.3)
                            ? to_.transpose(to_.weight({dims[1], dims[0]}, -reach, reach), {1, 0})
                            : to_.weight(dims, -reach, reach);
        if (dice_.chance(0.7)) {
            return tail(to_.matmul(a, b), a.rank() - 1);
        }
        a = with_axes(a, 2);
        const Value c = weight_along({"", {a.dims[0], dims[1]}}, 1, -1, 1);
        const double alpha = usually(1.0, {0.5, -2.0});
        return tail(to_.gemm(a, b, c, alpha, usually(1.0, {0.5, 0.0})), 1);
    }

    Value normalisation(const Value& x) {
        const Value sum =
            dice_.chance(0.4)
                ? noted(either_way("Add", x, to_.input(usually<Dims>(x.dims, {Dims{x.dims.back()}}))))
                : x;
        const std::int64_t axis = usually_last_axis(x);
        if (x.dims[axis] < 4 || x.dims.back() < 4) {
            return to_.binary("Add", sum, to_.reduce("ReduceMax", sum, axis));
        }
        if (dice_.chance(0.25)) {
            return to_.layernorm(sum);
        }
        const Value centred =
            dice_.chance(0.6) ? noted(to_.binary("Sub", sum, to_.reduce("ReduceMean", sum, axis))) : sum;
        const Value squares = dice_.chance(0.8) ? to_.with_number("Pow", centred, usually(2.0, {4.0}))
                                                : to_.binary("Mul", centred, centred);
        const std::int64_t second_axis = usually(axis, {x.rank() - 1});
        const Value variance =
            to_.reduce(usually<std::string>("ReduceMean", {"ReduceSum"}), squares, second_axis);
        const Value root =
            noted(to_.unary("Sqrt", to_.with_number("Add", variance, usually(1e-5, {0.5, 0.01}))));
        const Value normal = to_.binary("Div", centred, root);
        const Value scaled = either_way("Mul", normal, weight_along(x, axis, 0.5, 1.5));
        return dice_.chance(0.6) ? either_way("Add", scaled, weight_along(x, axis, -1, 1)) : scaled;
    }

    // The operands are [batch, position, head, feature], or have their heads first.
    Value attention(const Value& x) {
        const Value given = with_axes(x, 4);
        const bool permutes = dice_.chance(0.6);
        const auto by_head = [&](const Value& each) {
            return permutes ? to_.transpose(each, {0, 2, 1, 3}) : each;
        };
        const Value q = by_head(given);
        const Value keys = to_.input(given.dims);
        const Value k = permutes && dice_.chance(0.5) ? to_.transpose(keys, {0, 2, 3, 1})
                                                      : to_.transpose(by_head(keys), {0, 1, 3, 2});
        const double scale = usually(std::sqrt(static_cast<double>(given.dims[3])), {2.0, 5.0});
        const Value products = to_.matmul(q, k);
        Value scores = dice_.chance(0.5) ? to_.with_number("Div", products, scale)
                                         : to_.with_number("Mul", products, 1 / scale);
        if (dice_.chance(0.4)) {
            scores = to_.binary("Add", scores,
                                to_.input(usually<Dims>(scores.dims, {Dims{q.dims[2]}, Dims{q.dims[2], 1}})));
        }
        const Value weights = noted(to_.softmax(scores, usually<std::int64_t>(3, {-1, 2})));
        return to_.matmul(weights, by_head(to_.input(given.dims)));
    }

    Value arithmetic(const Value& x) {
        switch (dice_.between(0, 4)) {
        case 0: {  // Most of these change nothing, and the others nearly.
            const auto op = dice_.any_of<std::string>({"Add", "Sub", "Mul", "Div"});
            return to_.with_number(op, x, (op == "Add" || op == "Sub" ? 0 : 1) + usually(0.0, {0.001, -2.0}));
        }
        case 1: {
            const Value other = dice_.chance(0.5) ? activation(x) : weight_along(x, x.rank() - 1, -1, 1);
            return either_way(dice_.any_of<std::string>({"Add", "Sub", "Mul", "Max", "Min"}), x, other);
        }
        case 2:
            return to_.narrowed(x);
        case 3: {
            const std::int64_t axis = any_axis(x);
            const Value scaled = to_.with_number("Mul", x, 1.5);
            return to_.binary("Sub", scaled,
                              to_.reduce(dice_.any_of<std::string>({"ReduceMean", "ReduceMax"}), x, axis));
        }
        default: {
            const std::int64_t axis = usually_last_axis(x);
            return x.dims[axis] > 1 ? to_.softmax(x, axis) : activation(x);
        }
        }
    }

    Value movement(const Value& x) {
        const std::int64_t axis = any_axis(x);
        const std::int64_t extent = x.dims[axis];
        const std::int64_t kind = dice_.between(0, 4);
        if (kind == 0 && extent > 1) {  // Its parts go back together, perhaps in the other order.
            const std::int64_t middle = dice_.between(1, extent - 1);
            const Value first = to_.slice(x, axis, 0, middle, 1);
            const std::int64_t end = usually(extent, {extent + 5});
            const Value second = to_.slice(x, axis, middle, end, usually<std::int64_t>(1, {2}));
            return dice_.chance(0.5) ? to_.concat(first, second, axis)
                                     : to_.concat(to_.unary("Neg", second), first, axis);
        }
        if (kind == 1) {
            return to_.concat(x, dice_.chance(0.5) ? activation(x) : to_.input(x.dims), axis);
        }
        if (kind == 2) {
            Dims dims = x.dims;
            std::swap(dims[axis], dims[any_axis(x)]);
            return to_.reshape(with_axes(x, dice_.between(2, 4)), dims);
        }
        return kind == 3 ? shuffled(x) : shuffled(after(shuffled(x)));
    }

    ProgramSketch& to_;
    Dice& dice_;
};

}  // namespace

Specimen random_program(Dice& dice, DataType type, bool is_torch, std::size_t nodes) {
    ProgramSketch sketch(dice, type, is_torch);
    // Where axes are equally long, a rewrite that mistakes one for another still runs.
    const bool is_square = dice.chance(0.3);
    const std::int64_t rank = dice.between(2, 4);
    Dims dims(rank, dice.any_of<std::int64_t>({4, 8}));
    for (std::int64_t& extent : dims) {
        extent = is_square ? extent : dice.any_of<std::int64_t>({1, 2, 3, 5, 8, 8, 9, 16});
    }
    Patterns patterns(sketch);
    ProgramSketch::Value value = sketch.input(dims);
    while (sketch.node_count() < nodes) {
        value = patterns.after(value);
    }
    std::vector outputs{value};
    for (const ProgramSketch::Value& inner : patterns.also_read) {
        if (std::ranges::count(outputs, inner.name, &ProgramSketch::Value::name) == 0) {
            outputs.push_back(inner);
        }
    }
    return sketch.ending_in(outputs);
}

}  // namespace claimgate::search
