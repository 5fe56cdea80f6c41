#pragma once

#include <set>

#include "graph/native.hpp"
#include "import/onnx/shaped_model.hpp"
#include "programs/expectation.hpp"
#include "programs/node_evaluator.hpp"

// The reference for a graph that only its native form describes, such as a whole model. docs/programs.md says
// how it is judged.
namespace claimgate::programs {

bool is_program(const Graph& graph);

// Takes an idle interpreter, or a new one, and gives it back when it ends.
std::shared_ptr<importing::PythonHelper> borrow_python(const std::optional<std::string>& interpreter);

// Makes borrow_python() give this interpreter from now on.
void use_only(std::shared_ptr<importing::PythonHelper> python);

// Everything throws an Error, which is PackageIsMissing if that is the cause.
class Program {
public:
    Program(const Graph& graph, std::shared_ptr<importing::PythonHelper> python);
    // A program for another graph, which shares this one's interpreter.
    Program with_graph(const Graph& other) const { return {other, python_}; }

    const onnx::Model& form() const { return *graph_.native->program(); }
    importing::PythonHelper& python() const { return *python_; }

    // By uid. It takes one more run to learn whether the outputs depend on the inputs at all.
    std::map<Uid, Expectation> expect(const TensorViews& inputs, const numerics::Settings& settings,
                                      bool tries_other_inputs = true);
    // What PyTorch itself gives for a PyTorch form, in the form's own types.
    TensorData run_unwidened(const TensorViews& inputs) const;

    // What is known of a value once expect() has come past it.
    struct Known {
        onnx::Tensor tensor;
        std::size_t maker;  // Counts the form's nodes.
    };
    // The values that depend on the inputs and fit a tensor, by name.
    const std::map<std::string, Known>& values() const { return values_; }

    // Evaluates up to each of the values that `seen` has from an engine, and goes on from the engine's own.
    // Ends once `judge` says false.
    void follow(const TensorViews& inputs, const std::map<std::string, std::span<const std::byte>>& seen,
                const numerics::Settings& settings,
                const std::function<bool(const std::string& name, const Value& expected)>& judge);

    // The value, computed from what the engine gave before the activation or norm that it may be the end of.
    std::optional<Value> as_end_of_formula(const std::string& name, const TensorViews& inputs,
                                           const std::map<std::string, std::span<const std::byte>>& seen,
                                           const numerics::Settings& settings);

    // Shows each input, and each value that a node reads or that is an output. It also fills values().
    void for_each_value(const TensorViews& inputs,
                        const std::function<void(const std::string& name, const Data&)>& show);

    bool has_used_foreign_reference() const { return nodes_.has_used_foreign_reference; }

private:
    using Values = std::map<std::string, Value>;
    // May replace a value that was wanted. Says whether to go on.
    using Visit = std::function<bool(const std::string&, Value&)>;

    std::map<std::string, Uid> outputs() const;
    Values given_values(const TensorViews& inputs) const;
    void walk(Values values, const std::set<std::string>& wanted, const numerics::Settings& settings,
              const Visit& visit);
    std::vector<Value> evaluate(std::size_t index, std::vector<Value> operands,
                                const std::vector<bool>& is_used, const numerics::Settings& settings);

    const Graph& graph_;
    std::shared_ptr<importing::PythonHelper> python_;
    NodeEvaluator nodes_;
    std::map<std::string, Known> values_;
};

// Such as `node "/layer1/Conv" (Conv)`.
std::string describe_node(const onnx::Model& form, std::size_t index);

}  // namespace claimgate::programs
