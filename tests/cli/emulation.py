"""The engine of tests/engines/emulated, which computes as a GPU does, and graphs to try it on."""

import json

from harness import BUILD, graph, matmul_graph, run, tensor

EMULATED = BUILD / "tests" / "emulated.so"


def emulating(arch, **style):
    """The keys are those of Style in tests/engines/emulated/gpu.hpp."""
    return {"EMULATED": json.dumps({"arch": arch, **style})}


def run_emulated(tree, arch, *arguments, code=None, **style):
    return run(tree, "--plugin", EMULATED, *arguments, env=emulating(arch, **style), code=code)


def matmul(m, k, n, data_type, result_type=None):
    content = matmul_graph(m, k, n, data_type)
    content["tensors"][2]["data_type"] = result_type or data_type
    return content


def convolution(channels, data_type, filters=16, side=8):
    """3x3, with padding."""
    node = {
        "type": "ConvolutionFwdAttributes",
        "inputs": {"x_tensor_uid": 1, "w_tensor_uid": 2},
        "outputs": {"y_tensor_uid": 3},
        "parameters": {
            **dict.fromkeys(("pre_padding", "post_padding", "stride", "dilation"), (1, 1)),
            "conv_mode": "CROSS_CORRELATION",
        },
    }
    shapes = {"x": [1, channels, side, side], "w": [filters, channels, 3, 3], "y": [1, filters, side, side]}
    tensors = [tensor(uid, name, dims, data_type) for uid, (name, dims) in enumerate(shapes.items(), 1)]
    return graph("convolution", [node], tensors)


def attention(queries, keys, features, data_type, backward=False, **attributes):
    """Of two heads, with stats."""
    q, k = [1, 2, queries, features], [1, 2, keys, features]
    shapes = {"q": q, "k": k, "v": k, "o": q, "stats": [1, 2, queries, 1]}
    outputs = ["o", "stats"]
    if backward:
        shapes |= {"do": q, "dq": q, "dk": k, "dv": k}
        outputs = ["dq", "dk", "dv"]
    node = {"type": f"Sdpa{'Backward' * backward}Attributes", "inputs": {}, "outputs": {}}
    node["parameters" if backward else "attributes"] = {"diagonal_alignment": "TOP_LEFT", **attributes}
    tensors = []
    for uid, (name, dims) in enumerate(shapes.items(), 1):
        node["outputs" if name in outputs else "inputs"][f"{name}_tensor_uid"] = uid
        tensors.append(tensor(uid, name, dims, "float" if name == "stats" else data_type))
    return graph("attention", [node], tensors)


def paste_allowance(tree, record):
    """Does what a failure says to do."""
    toml = record["reason"].partition("If that is meant, put this in ")[2].partition(":\n")[2]
    assert toml, record["reason"]
    file = tree / ".claimgate" / f"{record['engine']}.toml"
    file.parent.mkdir(exist_ok=True)
    with file.open("a") as config:
        config.write(toml + "\n")
