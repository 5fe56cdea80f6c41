"""Works out the type and the dims of each value. Where its sources disagree, it takes neither."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from claimgate.onnx_reader import library, microsoft
from claimgate.onnx_reader.library import Site
from claimgate.onnx_reader.model import Declaration, Graph, Model, Node, Value

# Exporters compute shapes and scales with these. ONNX's own inference does too little of that to see through
# an attention block.
FOLDED = {
    "Add",
    "Sub",
    "Mul",
    "Div",
    "Mod",
    "Pow",
    "Max",
    "Min",
    "Neg",
    "Sqrt",
    "Reciprocal",
    "Floor",
    "Ceil",
}
FOLDED |= {"Equal", "Less", "Greater", "Not", "Where", "Cast", "CastLike", "Range", "ConstantOfShape"}
FOLDED |= {
    "Shape",
    "Size",
    "Slice",
    "Concat",
    "Gather",
    "Transpose",
    "Expand",
    "Flatten",
    "Identity",
    "Reshape",
}
FOLDED |= {"Squeeze", "Unsqueeze", "ReduceProd", "ReduceSum", "ReduceMax", "ReduceMin"}
MOST_EXTENT = 1 << 62


def _corrected(site: Site, results: list[Value]) -> list[Value]:
    """Where ONNX's inference is known to differ from its specification, or from runtimes."""
    op = site.node.op_type
    if (
        op == "ConvTranspose"
        and site.setting("auto_pad", b"").startswith(b"SAME")
        and not site.setting("output_shape")
    ):
        image = site.dims(0)[2:]
        plane = [
            extent * stride
            for extent, stride in zip(image, site.setting("strides", [1] * len(image)), strict=True)
        ]
        results[0].dims = results[0].dims and results[0].dims[:2] + plane
    is_old_ceiling = op.endswith("Pool") and site.setting("ceil_mode") and site.model.opsets[""] < 22
    if is_old_ceiling and results[0].dims != library.inferred(site, opset=22)[0].dims:
        raise ValueError(
            "before opset 22, ONNX and its runtimes disagree on a window that starts in the padding"
        )
    return results


class ShapeWalk:
    def __init__(self, model: Model) -> None:
        self.model, self.values = model, model.values

    def walk(self, graph: Graph) -> None:
        for node in graph.nodes:
            site = Site(self.model, node.proto, [self.values.get(name) for name in node.proto.input])
            results, fault = [], ""
            try:
                results = self.of_bodies(site, node) if node.bodies else self.infer(site)
            except IndexError:
                fault = "its inputs are too few, or have too few axes"
            except Exception as error:  # The onnx package raises many kinds.
                fault = str(error).partition("\n")[0] or type(error).__name__
            for index, name in enumerate(node.proto.output):
                if name:
                    self.values[name].follows_example = any(
                        each and each.follows_example for each in site.inputs
                    )
                    self.settle(name, results[index] if index < len(results) else Value(), fault)
                    self.values[name].no_reference = self.why_no_reference(site, node)
                    if not node.bodies:
                        self.fold_if_constant(site, self.values[name])

    def why_no_reference(self, site: Site, node: Node) -> str:
        inner = (name for body in node.bodies.values() for each in body.nodes for name in each.proto.output)
        reasons = (self.values[name].no_reference for name in inner if name)
        return library.why_no_reference(site) or next(filter(None, reasons), "")

    def infer(self, site: Site) -> list[Value]:
        has_dims = all(each is None or each.dims is not None for each in site.inputs)
        if rule := microsoft.RULES.get((site.node.domain, site.node.op_type)):
            return rule(site) if has_dims else []
        results = library.inferred(site)
        if has_dims and results and not site.node.domain:
            results = _corrected(site, results)
        if has_dims and any(
            name and each.dims is None for name, each in zip(site.node.output, results, strict=False)
        ):
            examples = library.by_example(site) or results
            return [
                example if each.dims is None and example.dims else each
                for each, example in zip(results, examples, strict=True)
            ]
        return results

    def of_bodies(self, site: Site, node: Node) -> list[Value]:
        """Follows the first iteration, or the first branch. What may differ in another is an example."""
        op, carried = site.node.op_type, [site[index] for index in range(len(site.inputs))]
        if op == "Loop":
            count, carried = site[0].array, carried[2:]
            body = node.bodies["body"]
            flags = [
                Value(kind, self.model.declared[name].dims or [])
                for kind, name in zip((TensorProto.INT64, TensorProto.BOOL), body.inputs, strict=False)
            ]
            given, steps, is_certain = (
                flags + carried,
                2 if count is None else int(count.flat[0]),
                count is not None and not site.has(1),
            )
            steps = steps if is_certain else min(max(steps, 1), 2)
        elif (
            op == "Scan"
            and self.model.opsets[""] >= 9
            and not site.setting("scan_input_axes")
            and not site.setting("scan_output_axes")
        ):
            sliced = carried[-site.setting("num_scan_inputs") :]
            carried = carried[: len(carried) - len(sliced)]
            given = carried + [
                replace(each, dims=each.dims and each.dims[1:], other_type=None) for each in sliced
            ]
            steps, is_certain = (sliced[0].dims or [0])[0], bool(sliced[0].dims)
        else:
            given = []
        for body in node.bodies.values():
            for index, name in enumerate(body.inputs):
                self.settle(name, given[index] if index < len(given) else Value(), "")
            self.walk(body)
        made = [[self.values[name] for name in body.outputs] for body in node.bodies.values()]
        if op == "If":
            otherwise, then = made
            return [
                replace(a, is_example=a.dims != b.dims or a.follows_example or b.follows_example)
                for a, b in zip(then, otherwise, strict=True)
            ]
        results = []
        for index, each in enumerate(made[0][op == "Loop" :] if given else []):
            if index < len(carried):
                results.append(
                    replace(each, is_example=each.follows_example or each.dims != carried[index].dims)
                )
            else:
                dims = None if each.dims is None or steps < 1 else [steps, *each.dims]
                results.append(Value(each.element, dims, is_example=each.follows_example or not is_certain))
        return results

    def settle(self, name: str, found: Value, fault: str) -> None:
        value, declared = self.values[name], self.model.declared.get(name, Declaration())
        value.element = found.element or declared.element
        if stored := self.model.expected.get(name):
            value.element, value.dims = stored.element, stored.dims
        elif fault or max(found.dims or [0]) > MOST_EXTENT or min(found.dims or [0]) < 0:
            value.fault = "its shapes cannot be inferred: " + (fault or f"they come to {found.dims}")
        elif declared.element not in (TensorProto.UNDEFINED, value.element):
            value.fault = "the model declares another type than its inputs give"
        elif found.dims is None or (
            found.is_example and (declared.dims is not None or not declared.allows(found.dims))
        ):
            value.dims, value.other_type = declared.dims, found.other_type if declared.dims is None else None
        elif not declared.allows(found.dims):
            value.fault = "the model declares other dims than its inputs give"
            value.dims = declared.dims if value.follows_example else None
        else:
            value.dims, value.is_example = found.dims, found.is_example
            value.follows_example |= found.is_example

    def fold_if_constant(self, site: Site, value: Value) -> None:
        op, given = site.node.op_type, site.named_inputs()
        needs_only_dims = op in ("Shape", "Size")
        value.is_constant = bool(site.inputs) and all(
            each.is_constant or (needs_only_dims and each.dims is not None) for each in given.values()
        )
        value.is_weight = op == "Identity" and site.has(0) and site[0].is_weight
        is_small = value.dims is not None and math.prod(value.dims) <= library.MOST_FOLDED_ELEMENTS
        if (
            not value.is_constant
            or not is_small
            or op not in FOLDED
            or site.node.domain
            or value.element == TensorProto.STRING
        ):
            return
        results: list[Any]
        if op == "Shape" and site[0].dims is not None:
            results = [site.dims(0)[site.setting("start") : site.setting("end", None)]]
        elif op == "Size" and site[0].dims is not None:
            results = [min(math.prod(site.dims(0)), MOST_EXTENT)]
        elif all(each.array is not None for each in given.values()):
            results = library.evaluated(site, {name: each.array for name, each in given.items()})
        else:
            return
        if results and list(np.shape(results[0])) == value.dims:
            value.array = np.asarray(results[0], helper.tensor_dtype_to_np_dtype(value.element))
