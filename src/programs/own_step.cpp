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

class OwnStep {
public:
    OwnStep(Meaning meaning, bool is_exact, const numerics::Settings& settings)
        : meaning_(std::move(meaning)), computes_(!is_exact), settings_(settings) {
        if (const auto feature = numerics::missing_feature(meaning_.graph)) {
            throw Error("the reference lacks " + *feature);
        }
        settings_.gives_usual_errors = true;
        std::set<Uid> bound;
        for (const auto& [uid, place] : meaning_.operands) {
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
        std::map<Uid, DataType> widened;
        std::vector<Data> held;
        for (const auto& [uid, place] : meaning_.operands) {
            const Data& data = inputs[place];
            const Tensor& tensor = graph.tensor(uid);
            views[uid] =
                held.emplace_back(tensor.type == DataType::Int4 ? with_nibbles_unpacked(data, tensor) : data)
                    .bytes;
            if (data.is_widened) {
                widened[uid] = DataType::Double;
            }
        }
        std::map<Uid, Output> outputs;
        for (const Tensor* tensor : graph.outputs()) {
            outputs.try_emplace(tensor->uid, *tensor, computes_ || !widened.empty(),
                                computes_ && wants_errors);
        }
        numerics::Operands operands(graph, views, widened);
        numerics::run_nodes(graph.nodes, operands, settings_, [&](Uid uid, const Box& box, Array& tile) {
            if (const auto output = outputs.find(uid); output != outputs.end()) {
                output->second.take(box, tile);
            }
        });

        std::vector<Result> results;
        for (const auto& [uid, dims] : meaning_.results) {
            if (!uid) {
                results.push_back({Data{.is_opaque = true}});
                continue;
            }
            Output& output = outputs.at(*uid);
            output.data.dims = dims;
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

    Meaning meaning_;
    bool computes_;
    numerics::Settings settings_;
    TensorData constants_;
};

}  // namespace

Step own_step(Meaning meaning, bool is_exact, const numerics::Settings& settings) {
    return std::bind_front(&OwnStep::run,
                           std::make_shared<const OwnStep>(std::move(meaning), is_exact, settings));
}

}  // namespace claimgate::programs
