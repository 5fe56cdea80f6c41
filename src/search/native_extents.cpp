#include <algorithm>

#include "graph/native.hpp"
#include "search/extents.hpp"
#include "search/layout.hpp"

namespace claimgate::search {
namespace {

// A form's view of a buffer has an axis of the tensor if it has one of that extent and stride.
bool follow(const Tensor& before, const Tensor& after, Dims& dims, Dims& strides) {
    const Layout layout = Layout::of(dims, strides);
    Dims resized = dims;
    for (std::size_t axis = 0; axis < before.rank(); ++axis) {
        std::size_t own = 0;
        while (own < dims.size() &&
               (dims[own] != before.dims[axis] || strides[own] != before.strides[axis])) {
            ++own;
        }
        if (before.dims[axis] != after.dims[axis]) {
            if (own == dims.size() || before.dims[axis] == 1) {
                return false;
            }
            resized[own] = after.dims[axis];
        }
    }
    dims = resized;
    strides = layout.strides_for(dims);
    return true;
}

bool resize(onnx::Model& model, const Graph& before, const Graph& after) {
    for (auto* list : {&model.graph.inputs, &model.graph.constants, &model.graph.outputs}) {
        for (onnx::Tensor& tensor : *list) {
            if (!tensor.uid) {
                continue;
            }
            Dims packed = packed_strides(*tensor.dims);
            if (!follow(before.tensor(*tensor.uid), after.tensor(*tensor.uid), *tensor.dims,
                        tensor.strides.empty() ? packed : tensor.strides)) {
                return false;
            }
            for (onnx::Tensor& result : model.graph.declared) {
                if (result.name == tensor.name) {
                    result.dims = tensor.dims;
                    result.strides = tensor.strides;
                }
            }
        }
    }
    return true;
}

bool resize(native::OnednnProblem& problem, const Graph& before, const Graph& after) {
    const auto follows = [&](native::OnednnArgument& argument) {
        return follow(before.tensor(argument.uid), after.tensor(argument.uid), argument.dims,
                      argument.strides);
    };
    return std::ranges::all_of(problem.arguments, follows) &&
           std::ranges::all_of(problem.post_ops,
                               [&](native::OnednnPostOp& op) { return !op.operand || follows(*op.operand); });
}

}  // namespace

bool carry_native_form(const Graph& original, Graph& resized) {
    Native forms = *original.native;
    if (!forms.not_as_logged.empty() && forms.program() == nullptr && !forms.onednn) {
        return true;  // It says nothing of sizes.
    }
    if ((forms.program() == nullptr && !forms.onednn) ||
        (forms.torch && !resize(*forms.torch, original, resized)) ||
        (forms.onnx && !resize(*forms.onnx, original, resized)) ||
        (forms.onednn && !resize(*forms.onednn, original, resized))) {
        return false;
    }
    json::Writer out;
    out.begin_object();
    if (forms.onnx) {
        onnx::write_model(out.key("onnx"), *forms.onnx);
    }
    if (forms.torch) {
        native::write_torch(out.key("torch"), *forms.torch);
    }
    if (forms.onednn) {
        write_onednn(out.key("onednn"), *forms.onednn);
    }
    std::ranges::find(resized.other_keys, "native", &OtherKey::name)->json = out.end_object().text();
    resized.native = std::make_shared<const Native>(std::move(forms));
    return true;
}

}  // namespace claimgate::search
