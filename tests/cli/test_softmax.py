"""Softmax, on each real engine's own kernel."""

import pytest
from harness import BUILD, graph, require, run, tensor


def softmax(dims, stats=False, strides=None):
    tensors = [tensor(uid, "", dims) for uid in (1, 2)]
    if strides:
        tensors = [{**each, "strides": strides} for each in tensors]
    node = {
        "type": "SoftmaxAttributes",
        "inputs": {"p_tensor_uid": 1},
        "outputs": {"s_tensor_uid": 2, "stats_tensor_uid": 3 if stats else None},
    }
    tensors += [tensor(3, "", [*dims[:-1], 1])] if stats else []
    return graph("softmax", [node], tensors)


@pytest.mark.parametrize(("plugin", "name"), [("onednn", "ONEDNN_ENGINE"), ("onnxruntime", "ORT_CPU")])
def test_it_is_verified(tree, plugin, name):
    require((BUILD / "lib" / "claimgate" / f"{plugin}.so").exists(), plugin)
    tree.single("short", content=softmax([5]))
    tree.single("vocabulary", content=softmax([3, 50257]))
    tree.single("columns", content=softmax([2, 7, 33], strides=[231, 1, 7]))
    tree.single("large", content=softmax([4, 77]), inputs={"1": {"kind": "free", "lo": 200, "hi": 260}})
    tree.single("stats", content=softmax([4, 8], stats=True))
    result = run(tree, "--plugin", plugin, "--engine", name, code=0)
    verified = dict.fromkeys(["short", "vocabulary", "columns", "large"], "passed")
    assert result.outcomes(name) == {**verified, "stats": "declined"}


def test_its_shapes_are_checked(tree):
    bad = softmax([4, 8], stats=True)
    bad["tensors"][2] = tensor(3, "", [1, 8])
    tree.single("bad", content=bad)
    assert "must have [4, 1]" in run(tree, "--plugin", "example", code=1).record("bad")["reason"]
