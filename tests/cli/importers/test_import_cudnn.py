"""The graphs that cuDNN's frontend logs, in its earlier form. test_cudnn.py has the real library's log."""

import json
from pathlib import Path

import pytest
from importing import bring, cases_in


def logged(**changes):
    def tensor(dims, **more):
        return {
            "data_type": None,
            "dim": dims,
            "stride": [],
            "is_virtual": False,
            "pass_by_value": None,
            **more,
        }

    window = {"pre_padding": [1, 1], "post_padding": [1, 1], "stride": [2, 2], "dilation": [1, 1]}
    nodes = [
        {"tag": "CONV_FPROP", "inputs": {"X": "x", "W": "w"}, "outputs": {"Y": "c"}, **window, **changes},
        {"tag": "POINTWISE", "mode": "RELU_FWD", "inputs": {"IN_0": "c"}, "outputs": {"OUT_0": "y"}},
    ]
    tensors = {"x": tensor([1, 8, 6, 6], stride=[288, 1, 48, 8]), "w": tensor([4, 8, 3, 3])}
    tensors |= {"c": tensor([], is_virtual=True), "y": tensor([])}
    context = {"compute_data_type": "FLOAT", "intermediate_data_type": "FLOAT", "io_data_type": "HALF"}
    return {"context": context, "cudnn_frontend_version": 10700, "nodes": nodes, "tensors": tensors}


@pytest.mark.parametrize("before, indent", [("[cudnn_frontend] INFO: x\n", None), ("{\nother\n", 4), ("", 4)])
def test_a_graph_on_one_line_or_many_gets_its_shapes_and_types(before, indent):
    Path("bug.txt").write_text(before + json.dumps(logged(), indent=indent) + "\n")
    bring("tree", "bug.txt")
    [case] = cases_in("tree")
    assert case.ops == ["ConvolutionFwd", "relu_fwd"] and case["x"]["strides"] == [288, 1, 48, 8]
    assert (case["out_0"]["dims"], case["out_0"]["data_type"]) == ([1, 4, 3, 3], "half")


def test_what_graphs_lack_is_left_out_and_nonsense_is_an_error():
    lines = [logged(), logged(tag="GENSTATS"), logged(inputs={"X": "x", "W": "w", "Z": "x"})]
    Path("a.log").write_text("".join(json.dumps(each) + "\n" for each in lines))
    out = bring("tree", "a.log").out
    assert (
        "1 of 3 ops expressed" in out and "no node like GENSTATS" in out and "a port that graphs lack" in out
    )
    Path("b.log").write_text("x\n" + json.dumps(logged(stride=[0, 0])) + "\n")
    assert "b.log:2:1: this line is malformed" in bring("tree", "b.log", code=2).err
