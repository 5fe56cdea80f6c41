#include "import/onnx/lowering.hpp"
#include "numerics/inputs.hpp"
#include "numerics/reference.hpp"
#include "numerics/reference/stages.hpp"
#include "programs/step.hpp"

namespace claimgate::programs {
namespace {

// A graph has a byte for each, and lowers those that have no sign by 8.
Data with_nibbles_unpacked(const Data& data, const Tensor& tensor) {
    const int offset = data.type == onnx::Type::Int4 ? 0 : 8;
    TensorBytes unpacked(tensor.storage_bytes());
    for (std::int64_t i = 0; i < std::ssize(unpacked); ++i) {
        const int nibble = std::to_integer<int>(data.bytes[i / 2]) >> (i % 2 * 4);
        unpacked[i] = static_cast<std::byte>((nibble - offset) & 0xf);
    }
    return data.with_bytes(std::move(unpacked));
}

importing::OnnxNode used_part_of(const Site& site) {
    importing::OnnxNode node = importing::OnnxNode::of(site.inferred->form.graph.nodes.at(0));
    for (std::size_t index = 0; index < site.is_used.size(); ++index) {
        if (!site.is_used[index]) {
            std::ranges::replace(node.outputs, site.inferred->form.graph.outputs[index].name, std::string());
        }
    }
    return node;
}

class OwnStep {
public:
    OwnStep(const Site& site, const numerics::Settings& settings)
        : site_(site),
          node_(used_part_of(site)),
          meaning_(importing::OnnxLowering(*site.inferred, false).meaning_of(node_)),
          settings_(settings) {
        if (const auto feature = numerics::missing_feature(meaning_.graph)) {
            throw Error("the reference lacks " + *feature);
        }
        settings_.gives_usual_errors = true;
        std::set<Uid> bound;
        for (const auto& [name, uid] : meaning_.tensors) {
            bound.insert(uid);
        }
        std::vector<const Tensor*> others = meaning_.graph.inputs();
        std::erase_if(others, [&](const Tensor* input) { return bound.contains(input->uid); });
        constants_ = allocate(others);
        numerics::draw_inputs(meaning_.graph, 0, meaning_.fills, settings_, spans_of(constants_), bound);
    }

    std::vector<Result> run(std::span<const Data> inputs, bool wants_errors) const {
        const Graph& graph = meaning_.graph;
        TensorViews views = views_of(constants_);
        std::set<Uid> widened;
        std::vector<Data> held;
        for (std::size_t port = 0; port < node_.inputs.size(); ++port) {
            if (const auto bound = meaning_.tensors.find(node_.inputs[port]);
                bound != meaning_.tensors.end()) {
                const std::vector<onnx::Tensor>& all = site_.model.graph.inputs;
                const Data& data =
                    inputs[std::ranges::find(all, site_.node().inputs[port], &onnx::Tensor::name) -
                           all.begin()];
                const Tensor& tensor = graph.tensor(bound->second);
                views[tensor.uid] =
                    held.emplace_back(tensor.type == DataType::Int4 ? with_nibbles_unpacked(data, tensor)
                                                                    : data)
                        .bytes;
                if (data.is_widened) {
                    widened.insert(tensor.uid);
                }
            }
        }

        const bool computes = !is_exact(site_.node());
        std::map<Uid, Output> outputs;
        for (const Tensor* tensor : graph.outputs()) {
            outputs.try_emplace(tensor->uid, *tensor, computes || !widened.empty(), computes && wants_errors);
        }
        numerics::Operands operands(graph, views, widened);
        numerics::run_nodes(graph.nodes, operands, settings_, [&](Uid uid, const Box& box, Array& tile) {
            if (const auto output = outputs.find(uid); output != outputs.end()) {
                output->second.take(box, tile);
            }
        });

        std::vector<Result> results;
        for (const onnx::Tensor& declared : site_.inferred->form.graph.outputs) {
            if (!meaning_.tensors.contains(declared.name)) {
                results.push_back({Data{.is_opaque = true}});
                continue;
            }
            Output& output = outputs.at(meaning_.tensors.at(declared.name));
            output.data.dims = (*site_.inferred)[declared.name].dims.value();
            results.push_back({output.data.with_bytes(std::move(output.bytes)), std::move(output.errors)});
        }
        return results;
    }

private:
    // Gathers the tiles of one result.
    struct Output {
        Output(const Tensor& own, bool widens, bool wants_errors)
            : tensor(own), data{onnx::type_of(own.type)}, errors(wants_errors ? own.element_count() : 0) {
            data.is_widened = widens && data.is_real();
            tensor.type = data.stored_type();
            bytes = TensorBytes(tensor.storage_bytes());
        }

        void take(const Box& box, Array& tile) {
            store(tile, box.first, tensor, bytes);
            if (!errors.empty()) {
                Tensor of_errors = tensor;
                of_errors.type = DataType::Double;
                std::swap(tile.values, tile.errors);
                store(tile, box.first, of_errors, std::as_writable_bytes(std::span(errors)));
            }
        }

        Tensor tensor;
        Data data;
        TensorBytes bytes;
        Buffer<double> errors;
    };

    const Site& site_;
    importing::OnnxNode node_;
    importing::OnnxMeaning meaning_;
    numerics::Settings settings_;
    TensorData constants_;
};

}  // namespace

Step own_step(const Site& site, const numerics::Settings& settings) {
    return std::bind_front(&OwnStep::run, std::make_shared<const OwnStep>(site, settings));
}

bool is_exact(const onnx::Node& node) {
    const bool combines = std::ranges::count(node.attributes, "reduction", &onnx::Attribute::name) > 0;
    return (importing::only_moves(node.op) && !combines) || node.op == "Constant" || node.op == "Dropout" ||
           node.op == "TopK" || (node.op.find("Sequence") != std::string::npos && node.op != "SequenceMap");
}

}  // namespace claimgate::programs
