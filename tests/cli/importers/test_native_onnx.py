"""ONNX as it is: native forms on the real ONNX Runtime, and the `executable` level."""

import json
import random

import pytest
from harness import BUILD, CONDA, claimgate, edit, require, run
from importing import bring, cases_in, onnx_model, onnx_node, onnx_tensor

LIBRARY = CONDA / "onnxruntime/lib/libonnxruntime.so.1"
ORT = ("--plugin", "onnxruntime", "--engine-library", LIBRARY, "--engine", "ORT_CPU")
NEWER_ONEDNN = CONDA / "onednn/lib/libdnnl.so.3"


@pytest.fixture(autouse=True)
def tools():
    require(LIBRARY.exists() and (BUILD / "lib/claimgate/onnxruntime.so").exists(), "ONNX Runtime")


@pytest.fixture
def cosine(tree, tmp_path):
    bring(tree, onnx_model(tmp_path / "m.onnx", [onnx_node("Cos", "x", "y")], {"x": [2, 3]}))
    return tree / "quick/OnnxCos/m"


def results(tree, *flags, code=0):
    return [record for record in run(tree, *ORT, *flags, code=code).records if record["engine"] == "ORT_CPU"]


def test_an_op_with_no_reference_is_run_and_never_called_verified(tree, tmp_path):
    bring(tree, onnx_model(tmp_path / "m.onnx", [onnx_node("RandomNormalLike", "x", "y")], {"x": [2, 3]}))
    result = run(tree, *ORT, code=0)
    assert "0 verified, 1 only ran" in result.out
    assert [record["cleared"] for record in result.records] == ["executable"]
    findings = claimgate("lint", tree, "--for", "hipdnn").out
    assert "the level executable is claimgate's own" in findings and "stands in for a native form" in findings


def test_a_malformed_form_is_a_bad_case_that_names_the_place(tree, cosine):
    def misspell(sweep):
        sweep["cases"][0]["values"]["native"]["onnx"]["nodes"][0]["input"] = ["x"]

    edit(cosine / "sweep.json", misspell)
    result = run(tree, *ORT, code=1)
    assert [record["outcome"] for record in result.records] == ["bad-case"]
    assert "sweep.json:" in result.out and '"input"' in result.out


def test_the_engine_runs_the_form_and_is_judged_by_the_nodes(tree, tmp_path):
    bring(tree, onnx_model(tmp_path / "m.onnx", [onnx_node("Softmax", "x", "y", axis=1)], {"x": [2, 5, 3]}))
    assert [case.ops for case in cases_in(tree)] == [["Softmax"]]
    assert [record["implementation"] for record in results(tree)] == ["Softmax"]

    def other_op(sweep):
        sweep["cases"][0]["values"]["native"]["onnx"]["nodes"][0]["op"] = "Hardmax"

    edit(tree / "quick/Softmax/m/sweep.json", other_op)
    assert [record["outcome"] for record in results(tree, code=1)] == ["mismatch"]


@pytest.mark.parametrize(
    ("nodes", "inputs", "constants", "op"),
    [
        (
            [onnx_node("Attention", "q k v", "y", is_causal=1)],
            {"q": [2, 4, 6, 8], "k": [2, 2, 6, 8], "v": [2, 2, 6, 8]},
            [],
            "Sdpa",
        ),
        (
            [onnx_node("RotaryEmbedding", "x cos sin", "y")],
            {"x": [1, 2, 5, 8], "cos": [1, 5, 4], "sin": [1, 5, 4]},
            [],
            "Gather",
        ),
        (
            [
                onnx_node("Pow", "x two", "squares"),
                onnx_node("ReduceMean", "squares last", "mean"),
                onnx_node("Add", "mean epsilon", "padded"),
                onnx_node("Sqrt", "padded", "root"),
                onnx_node("Reciprocal", "root", "inverse"),
                onnx_node("Mul", "x inverse", "normal"),
                onnx_node("Mul", "normal scale", "y"),
            ],
            {"x": [2, 3, 32], "scale": [32]},
            [
                onnx_tensor("two", [], [2.0]),
                onnx_tensor("last", [1], [-1]),
                onnx_tensor("epsilon", [], [1e-6]),
            ],
            "RMSNorm",
        ),
    ],
)
def test_todays_layers_have_meanings(tree, tmp_path, nodes, inputs, constants, op):
    bring(tree, onnx_model(tmp_path / "m.onnx", nodes, inputs, constants, opset=23))
    keys = {case.key for case in cases_in(tree) if op in case.ops}
    assert keys and keys <= {record["key"] for record in results(tree) if record.get("cleared") == "full"}


def test_a_quantised_matmul_is_verified_on_both_engines(tree, tmp_path):
    nodes = [
        onnx_node("QuantizeLinear", "x step zero", "small"),
        onnx_node("DequantizeLinear", "small step zero", "a"),
        onnx_node("DequantizeLinear", "w steps", "b", axis=1),
        onnx_node("MatMul", "a b", "y"),
    ]
    constants = [
        onnx_tensor("step", [], [0.02]),
        onnx_tensor("zero", [], b"\x03"),
        onnx_tensor("w", [32, 24], random.Random(1).randbytes(32 * 24)),
        onnx_tensor("steps", [24], [0.01] * 24),
    ]
    bring(tree, onnx_model(tmp_path / "m.onnx", nodes, {"x": [8, 32]}, constants))
    [fused] = [case for case in cases_in(tree) if "Matmul" in case.ops and len(case.ops) > 1]
    # The whole model saturates on a CPU without VNNI.
    in_parts = results(tree, "--filter=*-*OnnxModel*")
    assert {record["key"]: record["cleared"] for record in in_parts}[fused.key] == "full"

    require(NEWER_ONEDNN.exists(), "oneDNN 3")
    flags = ("--plugin", "onednn", "--engine-library", NEWER_ONEDNN, "--engine", "ONEDNN_ENGINE")
    records = run(tree, *flags, code=0).records
    [record] = [r for r in records if r["key"] == fused.key and r["engine"] == "ONEDNN_ENGINE"]
    assert record["cleared"] == "full" and "," not in record["implementation"], json.dumps(record)
