// Times each step of a check once, after a warm-up, and prints "STEP WALL_SECONDS CPU_SECONDS BYTES" lines.
// versus_pytorch.py has the same problems.
//
//     reference_benchmark convolution|matmul|attention

#include <chrono>
#include <cstdio>
#include <ctime>

#include "graph/batches.hpp"
#include "numerics/compare.hpp"
#include "numerics/inputs.hpp"
#include "plain/graphs.hpp"

namespace claimgate {
namespace {

Graph problem(std::string_view name) {
    constexpr DataType type = DataType::Float;
    if (name == "convolution") {
        Graph graph = plain::convolution(type, op::Convolution::Direction::Forward, {8, 64, 56, 56},
                                         {64, 64, 3, 3}, {1, 1});
        for (Tensor& tensor : graph.tensors) {
            tensor.strides = channels_last_strides(tensor.dims);
        }
        return graph;
    }
    if (name == "matmul") {
        return plain::matmul(type, {2048, 2048}, {2048, 2048});
    }
    if (name == "attention") {
        return plain::attention(type, {1, 8, 1024, 64}, {1, 8, 1024, 64});
    }
    throw Error("usage: reference_benchmark convolution|matmul|attention");
}

template <class Step>
auto timed(std::string_view name, std::size_t bytes, Step step) {
    step();
    const auto wall = std::chrono::steady_clock::now();
    const std::clock_t cpu = std::clock();
    auto result = step();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - wall;
    std::puts(sformat("{} {:.6f} {:.6f} {}", name, elapsed.count(),
                      static_cast<double>(std::clock() - cpu) / CLOCKS_PER_SEC, bytes)
                  .c_str());
    return result;
}

std::size_t size_of(const std::vector<const Tensor*>& tensors) {
    std::size_t bytes = 0;
    for (const Tensor* tensor : tensors) {
        bytes += tensor->storage_bytes();
    }
    return bytes;
}

bool run(const Graph& graph) {
    using namespace numerics;
    const TensorData inputs = timed("fill", size_of(graph.inputs()), [&] { return make_inputs(graph); });
    timed("reference", 0, [&] {
        stream_reference(graph, views_of(inputs), {}, [](Uid, const Box&, Array&) {});
        return true;
    });
    const Arrays expected = compute_reference(graph, inputs);
    TensorData outputs;
    for (const auto& [uid, array] : expected) {
        outputs[uid] = to_bytes(graph.tensor(uid), array);
    }
    return timed("compare", size_of(graph.outputs()),
                 [&] { return compare(graph, expected, views_of(outputs)); })
        .matches();
}

}  // namespace
}  // namespace claimgate

int main(int count, char** arguments) try {
    return claimgate::run(claimgate::problem(count == 2 ? arguments[1] : "")) ? 0 : 1;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
}
