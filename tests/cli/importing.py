"""What the tests of `claimgate import` share: reading a tree back, and writing small ONNX files."""

import json
import struct
import textwrap
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT, claimgate, entry, python_with

EXAMPLES = ROOT / "examples" / "import"
ELU_NEAR_ZERO = entry("pass_skips", "*_Elu_*", passes=["small-values"])  # Of examples/onednn-bugs.


@dataclass
class Case:
    key: str
    graph: dict
    metadata: dict

    @property
    def ops(self):
        return [
            node.get("inputs", {}).get("operation", node["type"].replace("Attributes", ""))
            for node in self.graph["nodes"]
        ]

    @property
    def node(self):
        return self.graph["nodes"][0]

    def __getitem__(self, name):
        [found] = [tensor for tensor in self.graph["tensors"] if tensor["name"] == name]
        return found

    def dims(self, *names):
        return [self[name]["dims"] for name in names]


def expanded(part, values, own=None):
    if isinstance(part, dict):
        own = next((t for t in values["tensors"] if t["uid"] == part.get("uid")), own)
        return {key: expanded(value, values, own) for key, value in part.items()}
    if isinstance(part, list):
        return [expanded(item, values, own) for item in part]
    if isinstance(part, str) and part.startswith("${case."):
        found = {**values, **(own or {})}
        for key in part[len("${case.") : -1].split("."):
            found = found[key]
        return found
    return part


def cases_in(tree):
    root = Path(str(tree))
    return [
        Case(
            f"{sweep.parent.relative_to(root)}#{entry['id']}",
            expanded(json.loads(sweep.with_name("graph.template.json").read_text()), entry["values"]),
            entry["metadata"],
        )
        for sweep in sorted(root.rglob("sweep.json"))
        for entry in json.loads(sweep.read_text())["cases"]
    ]


def bring(tree, *arguments, code=0, **options):
    return claimgate("import", *arguments, "--into", tree, code=code, **options)


def bring_lines(tree, *lines, flags=(), code=0):
    return bring(tree, "-", *flags, input="".join(f"{line}\n" for line in lines).encode(), code=code)


# Protobuf's wire format, with the field numbers of onnx.proto.


def varint(number):
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, list | tuple):
        return b"".join(field(number, item) for item in value)
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 5) + struct.pack("<f", value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def onnx_tensor(name, dims, numbers):
    if isinstance(numbers, bytes):
        return field(1, dims) + field(2, 3) + field(8, name) + field(9, numbers)  # int8
    is_integer = isinstance(numbers[0], int)
    data = struct.pack(f"<{len(numbers)}{'q' if is_integer else 'f'}", *numbers)
    return field(1, dims) + field(2, 7 if is_integer else 1) + field(8, name) + field(9, data)


def onnx_node(op, inputs, outputs, **attributes):
    def attribute(name, value):
        number, kind = {float: (2, 1), int: (3, 2), str: (4, 3), list: (8, 7)}[type(value)]
        return field(1, name) + field(number, value) + field(20, kind)

    spelled = [attribute(*item) for item in attributes.items()]
    return field(1, inputs.split()) + field(2, outputs.split()) + field(4, op) + field(5, spelled)


def onnx_model(path, nodes, inputs, constants=(), opset=17, output=None):
    """Its inputs, by name, are float tensors of these dims. Its output is "y", whose dims it may declare."""

    def declared(name, dims):
        shape = field(1, [field(2 if isinstance(dim, str) else 1, dim) for dim in dims])
        return field(1, name) + field(2, field(1, field(1, 1) + field(2, shape)))

    output = declared("y", output) if output else field(1, "y") + field(2, field(1, field(1, 1)))
    graph = field(1, nodes) + field(5, constants) + field(11, [declared(*i) for i in inputs.items()])
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(field(1, 8) + field(7, graph + field(12, output)) + field(8, field(2, opset)))
    return path


def trace(tree, source, *arguments, flags=(), code=0, **options):
    start = "import sys, torch\nfrom torch import nn\nimport torch.nn.functional as F\n"
    Path("train.py").write_text(start + textwrap.dedent(source))
    command = [python_with("torch"), "train.py", *arguments]
    return claimgate("trace", "--into", tree, *flags, "--", *command, code=code, **options)
