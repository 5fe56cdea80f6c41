#include "search/shrink/excerpts.hpp"

#include <numeric>
#include <ranges>

#include "numerics/inputs.hpp"
#include "programs/cut.hpp"
#include "programs/user_files.hpp"
#include "verify/case_data.hpp"

namespace claimgate::search {
namespace {

// Integers and masks are listed, since few other values would be valid. Reals keep only their range.
std::string fill_like(const programs::Data& data, bool is_listed) {
    constexpr std::size_t most_listed = 4096;
    const Buffer<double> numbers = data.numbers();
    const bool is_mask =
        std::ranges::any_of(numbers, [](double number) { return !(std::abs(number) < 6e4); });
    if ((is_listed && numbers.size() <= most_listed) || (is_mask && data.is_real())) {
        return fill_of_values({numbers.data(), std::min(numbers.size(), most_listed)});
    }
    const auto [low, high] = std::ranges::minmax(numbers);
    if (!data.is_real()) {
        return sformat(R"({{"kind":"free","lo":{},"hi":{}}})", low, high);
    }
    const auto count = static_cast<double>(numbers.size());
    const double mean = std::accumulate(numbers.begin(), numbers.end(), 0.0) / count;
    const double squares = std::inner_product(numbers.begin(), numbers.end(), numbers.begin(), 0.0) / count;
    const double reach = std::sqrt(3 * std::max(0.0, squares - mean * mean));
    return sformat(R"({{"kind":"free","lo":{:.2g},"hi":{:.2g}}})", std::max(low, mean - reach),
                   std::min(high, mean + reach));
}

// An integer kernel takes it for granted that these agree with each other.
std::set<std::string> scales_and_zero_points(const onnx::Graph& graph) {
    std::set<std::string> names;
    for (const onnx::Node& node : graph.nodes) {
        if (node.op.ends_with("uantizeLinear") && !node.inputs.empty()) {
            names.insert(node.inputs.begin() + 1, node.inputs.end());
        }
    }
    return names;
}

}  // namespace

Excerpts::Excerpts(Specimen specimen, const Case& subject, const std::optional<std::string>& python)
    : whole_(std::move(specimen)) {
    programs::Program program(subject.graph, programs::borrow_python(python));
    TensorData inputs = numerics::make_inputs(subject.graph, subject.metadata.seed, fills_of(subject));
    const std::set<Uid> real = programs::user_files_of(subject).empty()
                                   ? std::set<Uid>()
                                   : programs::read_user_files(subject, program.python(), spans_of(inputs));
    const onnx::Graph& graph = program.form().graph;
    std::map<std::string, Uid> from_files;
    for (const auto* list : {&graph.inputs, &graph.constants}) {
        for (const onnx::Tensor& given : *list) {
            if (given.uid && real.contains(*given.uid)) {
                from_files[given.name] = *given.uid;
            }
        }
    }
    const std::set<std::string> scales = scales_and_zero_points(graph);
    std::set<std::size_t> makers;
    program.for_each_value(views_of(inputs), [&](const std::string& name, const programs::Data& data) {
        if (const auto known = program.values().find(name); known != program.values().end()) {
            values_.insert(*known);
            makers.insert(known->second.maker);
            fills_[name] = fill_like(data, !data.is_real());
        } else if (from_files.contains(name) && data.stored_type() != DataType::Unset) {
            whole_.fills[from_files.at(name)] = fill_like(data, scales.contains(name));
        }
    });
    steps_.assign(makers.begin(), makers.end());
}

std::optional<Specimen> Excerpts::of(std::span<const std::size_t> kept) const {
    onnx::Model form = *whole_.graph.native->program();
    onnx::Graph& graph = form.graph;
    std::set<std::string> read;
    std::set<std::string> made;
    std::vector<onnx::Node> nodes;
    for (std::size_t index = graph.nodes.size(); index-- > 0;) {
        onnx::Node& node = graph.nodes[index];
        const auto must_be_made = [&](const std::string& name) {
            return read.contains(name) && !values_.contains(name);
        };
        if (std::ranges::binary_search(kept, index) || std::ranges::any_of(node.outputs, must_be_made)) {
            std::ranges::copy(importing::values_read_by(std::array{&node}), std::inserter(read, read.end()));
            made.insert(node.outputs.begin(), node.outputs.end());
            nodes.push_back(std::move(node));
        }
    }
    graph.nodes.assign(nodes.rbegin(), nodes.rend());
    for (auto* list : {&graph.inputs, &graph.constants}) {
        std::erase_if(*list, [&](const onnx::Tensor& given) { return !read.contains(given.name); });
    }
    std::erase_if(graph.outputs, [&](const onnx::Tensor& output) { return !made.contains(output.name); });
    std::set<std::string> fresh;
    for (const auto& [name, known] : values_) {
        if (read.contains(name) != made.contains(name) &&
            std::ranges::count(graph.outputs, name, &onnx::Tensor::name) == 0) {
            fresh.insert(
                (read.contains(name) ? graph.inputs : graph.outputs).emplace_back(known.tensor).name);
        }
    }
    if (graph.outputs.empty()) {
        return std::nullopt;
    }
    programs::Cut cut = programs::with_form(whole_.graph, std::move(form), fresh);
    Specimen excerpt = whole_;
    excerpt.graph = std::move(cut.graph);
    std::erase_if(excerpt.fills,
                  [&](const auto& fill) { return excerpt.graph.find_tensor(fill.first) == nullptr; });
    for (const auto& [name, uid] : cut.exposed) {
        if (read.contains(name)) {
            excerpt.fills[uid] = fills_.at(name);
        }
    }
    return excerpt;
}

}  // namespace claimgate::search
