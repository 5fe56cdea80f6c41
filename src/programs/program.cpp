#include "programs/program.hpp"

#include <mutex>
#include <ranges>

#include "base/checked.hpp"
#include "programs/noise.hpp"
#include "tensor/layout.hpp"

namespace claimgate::programs {
namespace {

// In another order, which keeps token ids valid. Reals are halved too, since a sum ignores their order.
Data other_than(const Data& data) {
    Buffer<double> numbers = data.numbers();
    std::ranges::rotate(numbers, numbers.begin() + divide_up(std::ssize(numbers), 3));
    for (double& number : numbers) {
        number /= data.is_real() ? 2 : 1;
    }
    return data.with_numbers(numbers);
}

std::set<std::string> keys_of(const auto& map) {
    const auto keys = std::views::keys(map);
    return {keys.begin(), keys.end()};
}

bool fits_a_tensor(const Data& data) {
    return data.stored_type() != DataType::Unset && product(data.dims) > 0 && data.dims.size() <= max_rank;
}

// The nodes that give the wanted values, in an order that keeps few alive. One that reads only constants
// waits for its first reader, or every dequantised weight would be alive at once.
std::vector<std::size_t> schedule_of(const onnx::Graph& graph, std::set<std::string> wanted,
                                     const std::set<std::string>& given) {
    std::vector<std::size_t> needed;
    for (std::size_t index = graph.nodes.size(); index-- > 0;) {
        const onnx::Node& node = graph.nodes[index];
        if (std::ranges::any_of(node.outputs, [&](const std::string& name) {
                return wanted.contains(name) && !given.contains(name);
            })) {
            needed.push_back(index);
            std::ranges::copy(importing::values_read_by(std::array{&node}),
                              std::inserter(wanted, wanted.end()));
        }
    }
    std::set<std::string> constants;
    for (const onnx::Tensor& constant : graph.constants) {
        constants.insert(constant.name);
    }
    std::map<std::string, std::size_t> waiting;
    std::vector<std::size_t> order;
    for (const std::size_t index : std::views::reverse(needed)) {
        const onnx::Node& node = graph.nodes[index];
        const std::vector<std::string> reads = importing::values_read_by(std::array{&node});
        if (node.outputs.size() == 1 &&
            std::ranges::all_of(reads, [&](const std::string& name) { return constants.contains(name); })) {
            waiting[node.outputs.front()] = index;
            continue;
        }
        for (const std::string& name : reads) {
            if (const auto maker = waiting.extract(name)) {
                order.push_back(maker.mapped());
            }
        }
        order.push_back(index);
    }
    std::ranges::copy(std::views::values(waiting), std::back_inserter(order));
    return order;
}

Value as_engine_gave(const onnx::Type type, const Dims& dims, std::span<const std::byte> bytes,
                     std::uint64_t seed) {
    Value value = Value::same_in_each_run({.type = type, .dims = dims, .bytes = bytes});
    // The engine's next node may have had it before it was rounded.
    add_noise(value, errors_of_storing(value.exact()), seed);
    return value;
}

std::shared_ptr<importing::PythonHelper> only_python;

}  // namespace

void use_only(std::shared_ptr<importing::PythonHelper> python) {
    only_python = std::move(python);
}

bool is_program(const Graph& graph) {
    return graph.is_only_native() && graph.native->program() != nullptr;
}

std::shared_ptr<importing::PythonHelper> borrow_python(const std::optional<std::string>& interpreter) {
    if (only_python) {
        return only_python;
    }
    // The interpreter is the same throughout a process.
    static std::mutex mutex;
    static std::vector<std::unique_ptr<importing::PythonHelper>> idle;
    const std::lock_guard lock(mutex);
    if (idle.empty()) {
        idle.push_back(std::make_unique<importing::PythonHelper>(interpreter));
    }
    importing::PythonHelper* taken = idle.back().release();
    idle.pop_back();
    return {taken, [](importing::PythonHelper* python) {
                const std::lock_guard returning(mutex);
                idle.emplace_back(python);
            }};
}

Program::Program(const Graph& graph, std::shared_ptr<importing::PythonHelper> python)
    : graph_(graph),
      python_(std::move(python)),
      nodes_(native::is_torch(form()) ? torch_contexts(*graph.native, *python_)
                                      : onnx_contexts(form(), *python_),
             form().graph.nodes.size() == 1) {}

std::map<std::string, Uid> Program::outputs() const {
    std::map<std::string, Uid> uids;
    for (const onnx::Tensor& output : form().graph.outputs) {
        if (output.uid) {
            uids[output.name] = *output.uid;
        }
    }
    return uids;
}

Program::Values Program::given_values(const TensorViews& inputs) const {
    Values values;
    const onnx::Graph& graph = form().graph;
    for (const auto* tensors : {&graph.inputs, &graph.constants}) {
        for (const onnx::Tensor& tensor : *tensors) {
            Data data{tensor.type, tensor.dims.value_or(Dims())};
            if (tensor.uid) {
                data.bytes = inputs.at(*tensor.uid);
                const Tensor& buffer = graph_.tensor(*tensor.uid);
                data = tensor.strides.empty()
                           ? data
                           : in_row_major_order(data,
                                                buffer.dims == data.dims ? buffer.strides : tensor.strides);
            } else if (tensor.bytes) {
                data.bytes = std::as_bytes(std::span(*tensor.bytes));
            }
            values[tensor.name] = Value::same_in_each_run(data, tensors == &graph.constants || !tensor.uid);
        }
    }
    return values;
}

std::vector<Value> Program::evaluate(std::size_t index, std::vector<Value> operands,
                                     const std::vector<bool>& is_used, const numerics::Settings& settings) {
    constexpr std::uint64_t seeds_of_a_node = 1 << 16;
    try {
        return nodes_.evaluate(form().graph.nodes[index], std::move(operands), is_used, settings,
                               index * seeds_of_a_node);
    } catch (const Interrupted&) {
        throw;
    } catch (const importing::PackageIsMissing&) {
        throw;
    } catch (const Error& error) {
        throw Error(sformat("at {}, {}", describe_node(form(), index), error.what()));
    }
}

void Program::walk(Values values, const std::set<std::string>& wanted, const numerics::Settings& settings,
                   const Visit& visit) {
    const std::vector<onnx::Node>& nodes = form().graph.nodes;
    const std::vector<std::size_t> order = schedule_of(form().graph, wanted, keys_of(values));
    std::map<std::string, int> readers;
    for (const std::size_t index : order) {
        for (const std::string& name : importing::values_read_by(std::array{&nodes[index]})) {
            ++readers[name];
        }
    }
    for (const std::size_t index : order) {
        std::vector<Value> operands;
        for (const std::string& name : importing::values_read_by(std::array{&nodes[index]})) {
            operands.push_back(--readers[name] > 0 ? values.at(name) : values.extract(name).mapped());
        }
        std::vector<std::string> names = nodes[index].outputs;
        std::erase(names, "");
        std::vector<bool> is_used(names.size());
        std::transform(names.begin(), names.end(), is_used.begin(), [&](const std::string& name) {
            return readers.contains(name) || wanted.contains(name);
        });
        std::vector<Value> results = evaluate(index, std::move(operands), is_used, settings);
        for (std::size_t i = 0; i < names.size(); ++i) {
            Value& value = results.at(i);
            // What PyTorch only allocates may hold anything.
            const bool is_defined = nodes[index].op.find("empty") == std::string::npos;
            if (is_defined && !value.is_constant && !value.is_unknown && fits_a_tensor(value.exact())) {
                values_[names[i]] =
                    Known{onnx::Tensor{names[i], value.exact().type, value.exact().dims}, index};
            }
            if (wanted.contains(names[i]) && !visit(names[i], value)) {
                return;
            }
            if (readers.contains(names[i])) {
                values[names[i]] = std::move(value);
            }
        }
    }
}

std::map<Uid, Expectation> Program::expect(const TensorViews& inputs, const numerics::Settings& settings,
                                           bool tries_other_inputs) {
    const onnx::Graph& graph = form().graph;
    const bool is_kernel = kernel_of(graph_) != nullptr;
    Values values = given_values(inputs);
    for (const onnx::Tensor& input : graph.inputs) {
        Value& value = values.at(input.name);
        if (!input.uid || !fits_a_tensor(value.exact())) {
            continue;
        }
        if (tries_other_inputs && (graph.nodes.size() > 1 || is_kernel)) {
            const Data other = other_than(value.exact());
            value.runs[run_on_other_inputs] =
                std::ranges::equal(other.numbers(), value.exact().numbers()) ? value.exact() : other;
        }
        // Extreme inputs magnify each rounding, and a kernel may take other steps than its reference. So it
        // need only be right for inputs that are a float's rounding away.
        if (settings.pass > Pass::Exact && input.type != onnx::Type::Double) {
            add_noise(value, errors_of_storing(value.exact(), DataType::Float), ~*input.uid, false);
        }
    }
    const std::map<std::string, Uid> uids = outputs();
    std::map<Uid, Expectation> expected;
    walk(std::move(values), keys_of(uids), settings, [&](const std::string& name, const Value& value) {
        expected.try_emplace(uids.at(name), value, graph_.tensor(uids.at(name)),
                             is_kernel ? std::optional(settings.pass) : std::nullopt);
        return true;
    });
    return expected;
}

TensorData Program::run_unwidened(const TensorViews& inputs) const {
    Program unwidened = with_graph(graph_);
    unwidened.nodes_ = NodeEvaluator(unwidened_torch_contexts(form(), *python_), false);
    const std::map<std::string, Uid> uids = outputs();
    TensorData results = allocate(graph_.outputs());
    unwidened.walk(given_values(inputs), keys_of(uids), {}, [&](const std::string& name, const Value& value) {
        const Tensor& output = graph_.tensor(uids.at(name));
        store({output.dims, packed_strides(output.dims), value.exact().numbers()}, Dims(output.rank(), 0),
              output, results.at(output.uid));
        return true;
    });
    return results;
}

void Program::follow(const TensorViews& inputs, const std::map<std::string, std::span<const std::byte>>& seen,
                     const numerics::Settings& settings,
                     const std::function<bool(const std::string& name, const Value& expected)>& judge) {
    std::uint64_t seed = 0;
    walk(given_values(inputs), keys_of(seen), settings, [&](const std::string& name, Value& value) {
        if (!judge(name, value)) {
            return false;
        }
        value = as_engine_gave(value.exact().type, value.exact().dims, seen.at(name), --seed);
        return true;
    });
}

std::optional<Value> Program::as_end_of_formula(const std::string& name, const TensorViews& inputs,
                                                const std::map<std::string, std::span<const std::byte>>& seen,
                                                const numerics::Settings& settings) {
    // What exporters spell activations and norms out in. The longest, a layernorm, is nine of them deep.
    static const std::set<std::string> steps{"Add",  "Div", "Erf",        "Exp",        "Mul",
                                             "Neg",  "Pow", "Reciprocal", "ReduceMean", "Sigmoid",
                                             "Sqrt", "Sub", "Tanh"};
    constexpr int deepest = 9;
    std::set<std::string> inside;
    std::set<std::string> operands{name};
    for (int depth = 0; depth < deepest; ++depth) {
        for (const std::string& each : std::set(operands)) {
            const auto known = values_.find(each);
            const onnx::Node* node =
                known == values_.end() ? nullptr : &form().graph.nodes[known->second.maker];
            if (node != nullptr && steps.contains(node->op) && inside.insert(each).second) {
                operands.insert(node->inputs.begin(), node->inputs.end());
            }
        }
    }
    if (inside.size() < 2) {
        return std::nullopt;
    }
    Values values = given_values(inputs);
    for (const std::string& each : operands) {
        if (!inside.contains(each) && seen.contains(each)) {
            const onnx::Tensor& tensor = values_.at(each).tensor;
            values[each] = as_engine_gave(tensor.type, tensor.dims.value(), seen.at(each), values.size());
        }
    }
    std::optional<Value> result;
    walk(std::move(values), {name}, settings, [&](const std::string&, const Value& value) {
        result = value;
        return false;
    });
    return result;
}

void Program::for_each_value(const TensorViews& inputs,
                             const std::function<void(const std::string& name, const Data&)>& show) {
    Values given = given_values(inputs);
    for (const auto& [name, value] : given) {
        show(name, value.exact());
    }
    std::set<std::string> wanted;
    for (const onnx::Node& node : form().graph.nodes) {
        std::ranges::copy(importing::values_read_by(std::array{&node}), std::inserter(wanted, wanted.end()));
    }
    std::ranges::transform(form().graph.outputs, std::inserter(wanted, wanted.end()), &onnx::Tensor::name);
    walk(std::move(given), wanted, {}, [&](const std::string& name, Value& value) {
        show(name, value.exact());
        value = Value::same_in_each_run(value.exact(), value.is_constant);
        return true;
    });
}

std::string describe_node(const onnx::Model& form, std::size_t index) {
    const onnx::Node& node = form.graph.nodes.at(index);
    return sformat("node {} ({})", node.label.empty() ? std::to_string(index + 1) : '"' + node.label + '"',
                   native::is_torch(form) ? native::torch_op_name(node) : node.op);
}

}  // namespace claimgate::programs
