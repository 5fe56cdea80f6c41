"""Evaluates one node of a PyTorch form in float64, for src/programs/foreign_step.cpp."""

import json
import os
import pickle
import warnings
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import torch

from claimgate.pytorch.form import Json, Source, dtype_in, function_in, numbers_of, strides_of
from claimgate.pytorch.reproduce import reproduce

WIDENED = (torch.float32, torch.float16, torch.bfloat16, torch.float64)
# The others have PyTorch's names, less any underscore.
ONNX_NAMES = {"float32": "float", "float64": "double"}


def _grouped_mm(
    a: torch.Tensor, b: torch.Tensor, ends: torch.Tensor | None = None, *_: object
) -> torch.Tensor:
    """PyTorch has none for float64. The groups cut whichever axis the two operands do not both batch."""
    if ends is None:
        return a @ b
    groups = [slice(first, end) for first, end in zip([0, *ends.tolist()], ends.tolist(), strict=False)]
    if a.dim() == b.dim():
        return torch.stack([a[:, group] @ b[group] for group in groups])
    result = a.new_full((a.shape[-2], b.shape[-1]), torch.nan)  # No kernel writes past the last group.
    for index, group in enumerate(groups):
        if a.dim() == 2:
            result[group] = a[group] @ b[index]
        else:
            result[:, group] = a[index] @ b[:, group]
    return result


@lru_cache(maxsize=256)
def _evaluator(text: bytes, widens: bool) -> tuple[Json, Callable[..., list[torch.Tensor]]]:
    form = json.loads(text)
    node, names = form["node"], [each["name"] for each in form["inputs"]]
    if node["op"] == "aten._grouped_mm.default":
        places = [names.index(x["value"]) for x in map(node["arguments"].get, ("self", "mat2", "offs")) if x]
        return form, lambda *operands: [_grouped_mm(*(operands[place] for place in places))]
    if node["arguments"].get("half_to_float"):
        node["arguments"]["half_to_float"] = False
    source = Source(names, widens)
    source.add(node)
    return form, function_in(source.text([each["name"] for each in node["results"] if each]))


def _decoded(tensor: Json, described: Json, data: bytes, widens: bool) -> torch.Tensor:
    if described["is_opaque"]:
        return pickle.loads(data)  # An earlier node's result, which _encoded() made.
    dtype = torch.float64 if described["is_widened"] else dtype_in(tensor)
    flat = (
        torch.frombuffer(bytearray(data), dtype=dtype) if data else torch.zeros(tensor["dims"], dtype=dtype)
    )
    return flat.reshape(tensor["dims"]).to(torch.float64 if widens and dtype in WIDENED else dtype)


def _in_its_layout(values: torch.Tensor, tensor: Json) -> torch.Tensor:
    return torch.empty_strided(tensor["dims"], strides_of(tensor), dtype=values.dtype).copy_(values)


def _encoded(result: torch.Tensor, tensor: Json, widens: bool) -> tuple[Json, bytes]:
    name = ONNX_NAMES.get(tensor["type"], tensor["type"].replace("_", ""))
    described = {"type": name, "dims": result.shape, "is_widened": widens and dtype_in(tensor) in WIDENED}
    if result.is_complex():
        return described | {"is_opaque": True}, pickle.dumps(result)
    stored = torch.empty(result.numel(), dtype=torch.float64 if described["is_widened"] else dtype_in(tensor))
    stored.view(result.shape).copy_(result)
    return described, stored.view(torch.uint8).numpy().tobytes()


def answer(request: Json, attached: list[bytes]) -> tuple[Json, list[bytes]]:
    if request["do"] == "reproduce":
        folder = Path(os.fsdecode(bytes.fromhex(request["folder"])))
        reproduce(folder, request["engine"], json.loads(attached[0])["torch"], attached[1:])
        return {}, []
    widens = request["widens"] or any(each["is_opaque"] for each in request["inputs"])
    try:
        with warnings.catch_warnings(), torch.no_grad():
            warnings.simplefilter("ignore")
            form, evaluate = _evaluator(attached[0], widens)
            node, operands = form["node"], []
            numbers = numbers_of({"nodes": [node]})
            for tensor, described, data in zip(form["inputs"], request["inputs"], attached[1:], strict=True):
                values = _decoded(tensor, described, data, widens)
                values = _in_its_layout(values, tensor) if "as_strided" in node["op"] else values
                # Only a GPU counts integers.
                values = values.double() if node["op"] == "aten.histc.default" else values
                operands.append(values.item() if tensor["name"] in numbers else values)
            made = evaluate(*operands, "cpu")
            results = [
                _encoded(result.zero_() if "empty" in node["op"] else result, tensor, widens)
                for result, tensor in zip(made, [each for each in node["results"] if each], strict=True)
            ]
    except Exception as error:  # PyTorch raises many kinds.
        cause = str(error).partition("\n")[0]
        return {"error": f"PyTorch {torch.__version__} fails in float64: {type(error).__name__}: {cause}"}, []
    return {"results": [described for described, _ in results]}, [each for _, each in results]
