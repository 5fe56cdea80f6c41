"""Engines that are Python files."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import (
    ROOT,
    add_graph,
    claimgate,
    graph,
    matmul_graph,
    pointwise_node,
    python_engine,
    python_with,
    run,
    tensor,
)
from importing import bring, onnx_model, onnx_node, onnx_tensor

ADD = """
    @engine.op("add")
    def add(a, b):
        return a + b
"""


def test_the_manual_catches_a_matmul_that_is_wrong_in_its_last_columns(tree):
    source = re.search(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)[1]
    assert len(source.splitlines()) < 15
    Path("kernels.py").write_text(source)
    tree.single("quick/Whole", content=matmul_graph(3, 5, 32))
    tree.single("quick/LeftOver", content=matmul_graph(3, 5, 35))
    tree.single("quick/Half", content=matmul_graph(3, 5, 32, "half"))
    result = run(tree, "--plugin", "kernels.py", env={"CLAIMGATE_PYTHON": python_with("numpy")}, code=1)
    assert result.outcomes() == {
        "quick/Whole": "passed",
        "quick/LeftOver": "mismatch",
        "quick/Half": "declined",
    }
    assert result.record("quick/Whole")["implementation"] == "matmul"
    assert f"--python {python_with('numpy')}" not in result.out and not Path("__pycache__").exists()


@pytest.mark.parametrize("data_type", ["float", "bfloat16"])
def test_the_example_softmax_is_right_and_needs_its_maximum(tree, data_type):
    node = {"type": "SoftmaxAttributes", "inputs": {"p_tensor_uid": 1}, "outputs": {"s_tensor_uid": 2}}
    tensors = [tensor(1, "p", [3, 40], data_type), tensor(2, "s", [3, 40], data_type)]
    tree.single("quick/Softmax", content=graph("", [node], tensors))
    example, python = ROOT / "examples/python/softmax.py", ["--python", python_with("numpy")]
    assert run(tree, "--plugin", example, *python, code=0).outcomes() == {"quick/Softmax": "passed"}
    Path("naive.py").write_text(example.read_text().replace(" - x.max(axis=-1, keepdims=True)", ""))
    assert run(tree, "--plugin", "naive.py", *python, code=1).records[0]["failed_pass"] == "large-values"


@pytest.mark.parametrize("data_type", ["double", "half", "bfloat16", "fp8_e4m3", "fp8_e5m2_fnuz", "int32"])
def test_tensors_are_views_with_their_own_strides_and_bits(tree, data_type):
    tensors = [tensor(uid, name, [4, 3], data_type) for uid, name in enumerate("abc", 1)]
    tensors[0]["strides"], tensors[2]["strides"] = [1, 7], [5, 1]
    tree.single("quick/Add", content=graph("", [pointwise_node("add", 1, 2, output=3)], tensors))
    flags = python_engine(f"""
        @engine.op("add", accepts=lambda a, b: a.dtype == claimgate.dtype("{data_type}") and a.size == 12)
        def add(a, b, out):
            assert a.strides == (a.itemsize, 7 * a.itemsize) and not a.flags.owndata
            np.add(a, b, out=out)
    """)
    assert run(tree, *flags, code=0).outcomes() == {"quick/Add": "passed"}


def test_a_chain_is_accepted_when_each_node_is_and_settings_arrive_by_name(tree):
    def chain(last):
        nodes = [pointwise_node("add", 1, 2, output=3), pointwise_node(last, 3, output=4)]
        nodes[1]["inputs"]["relu_upper_clip"] = 0.5
        tensors = [tensor(uid, name, [9], virtual=name == "c") for uid, name in enumerate("abcd", 1)]
        return graph("", nodes, tensors)

    tree.single("quick/Relu", content=chain("relu_fwd"))
    tree.single("quick/Tanh", content=chain("tanh_fwd"))
    result = run(
        tree,
        *python_engine(
            ADD
            + """
    @engine.op("relu_fwd")
    def clip(x, relu_upper_clip, relu_lower_clip=0):
        return np.clip(x, relu_lower_clip, relu_upper_clip)
    """
        ),
        code=0,
    )
    assert result.outcomes() == {"quick/Relu": "passed", "quick/Tanh": "declined"}
    assert result.record("quick/Relu")["implementation"] == "add + clip"
    assert result.record("quick/Tanh")["reason"] == "MINE has no function for tanh_fwd"


@pytest.mark.parametrize(
    "body, outcome, said",
    [
        ("return a + missing", "execution-failed", 'kernels.py", line 6, in add'),
        ("raise NotImplementedError('later')", "execution-failed", "NotImplementedError: later"),
        ("raise SystemExit(0)", "execution-failed", "SystemExit"),
        ("return (a + b)[0]", "execution-failed", "has the shape (3,), not (2, 3)"),
        ("pass", "mismatch", "never written"),
        ("a += b; return a", "stray-write", '"a"'),
        ("np.lib.stride_tricks.as_strided(out, [7], [4])[6] = 1; return a + b", "stray-write", '"sum"'),
        ("import ctypes; ctypes.string_at(1)", "crashed", "in add"),
        ("import time; time.sleep(60)", "timed-out", "--timeout"),
    ],
)
def test_what_goes_wrong_in_a_kernel_costs_one_case(tree, body, outcome, said):
    tree.single("quick/Add")
    flags = python_engine(f'@engine.op("add")\ndef add(a, b, out):\n    {body}\n')
    result = run(tree, *flags, "--timeout", "2", code=1)
    assert result.outcomes() == {"quick/Add": outcome} and said in result.out


def test_an_exception_in_a_query_is_no_decline_and_removes_no_claim(tree):
    sidecar = tree.single("quick/Add", claims={"MINE": {"cpu": ["linux"]}})
    before = sidecar.read_text()
    flags = python_engine('engine.op("add", accepts=lambda a, b: 1 / 0)(lambda a, b: a + b)')
    result = run(tree, *flags, "--write-support-claims", "--allow-removals", code=1)
    assert result.outcomes() == {"quick/Add": "errored-before-assert"} and "ZeroDivisionError" in result.out
    assert sidecar.read_text() == before


def test_the_lower_layer_and_the_rules_of_the_abi(tree):
    tree.single("quick/Add", start_offsets=[{"uid": 1, "start_offset": 16}], format_version=2)
    tree.single("quick/Huge", "buildable", content=add_graph(dims=[1 << 20, 1 << 20]))
    flags = python_engine(
        ADD
        + """
    class Whole(claimgate.Engine):
        def query(self, graph):
            if graph.nodes[0].settings.get("operation") != "add":
                raise claimgate.Declined("only additions")
            return "whole"

        def build(self, graph):
            return [tensor.uid for tensor in graph.tensors.values()]

        def execute(self, graph, plan, buffers):
            with self.arrays.views(graph, buffers) as arrays:
                a, b, out = (arrays[uid] for uid in plan)
                out[...] = a + b

    Whole("WHOLE", "some_arch", version="7")
    print("chatter at import")
    """
    )
    assert [record["outcome"] for record in run(tree, *flags, code=0).records] == ["passed"] * 4
    assert "8 rules kept" in claimgate("engines", "--check", *flags[1:], code=0).out


def test_what_is_missing_is_said_with_what_to_do(tree, tmp_path):
    tree.single("quick/Add")
    flags = python_engine(ADD)
    assert "--python PATH" in run(tree, *flags, "--python", "no-such-python", code=2).err
    subprocess.run([python_with("numpy"), "-m", "venv", "--without-pip", "bare"], check=True)
    assert "pip install numpy" in run(tree, *flags, "--python", "bare/bin/python", code=2).err
    assert "exited with status 1" in run(tree, *flags, "--python", shutil.which("false"), code=2).err
    for source, said in [("import claimgate", "claimgate.Engine("), ("def (", "SyntaxError")]:
        Path("kernels.py").write_text(source)
        assert said in run(tree, *flags, code=2).err
    Path("sitecustomize.py").write_text("import sys; sys.modules['torch'] = None")
    assert (
        "has no PyTorch"
        in run(tree, "--plugin", "pytorch", *flags[2:], env={"PYTHONPATH": tmp_path}, code=2).err
    )


def test_no_python_engine_is_a_default_one():
    assert "TORCH" not in claimgate("engines", env={"CLAIMGATE_PYTHON": python_with("numpy")}, code=0).out


ONNX_ENGINE = """
    import onnxruntime

    class ByOnnx(claimgate.Engine):
        def query(self, graph):
            onnxruntime.InferenceSession(graph.onnx())
            return "session"

        def build(self, graph):
            return graph.onnx()

        def execute(self, graph, model, buffers):
            outputs = model.outputs(buffers)
            results = onnxruntime.InferenceSession(model).run(list(outputs), model.inputs(buffers))
            for view, result in zip(outputs.values(), results):
                view[...] = result

    ByOnnx("BY_ONNX")
"""


def test_a_graph_gives_itself_as_onnx(tree, tmp_path):
    nodes = [onnx_node("Softmax", "x", "s", axis=0), onnx_node("MatMul", "s w", "y")]
    bring(tree, onnx_model(tmp_path / "m.onnx", nodes, {"x": [3, 2]}, [onnx_tensor("w", [2, 2], [0.37] * 4)]))
    strided = matmul_graph(4, 5, 6)
    strided["tensors"][0]["strides"] = [1, 4]
    tree.single("quick/Strided", content=strided)
    shutil.copytree(
        ROOT / "suite/quick/Sdpa", tree / "quick/Sdpa", ignore=shutil.ignore_patterns("*support.json")
    )
    result = run(tree, *python_engine(ONNX_ENGINE), "--only-engine", "BY_ONNX", "--passes", "exact", code=0)
    outcomes = result.outcomes()
    attention = [outcomes.pop(r.get("case_id", r["key"])) for r in result.records if "Sdpa" in r["key"]]
    assert list(outcomes.values()) == ["passed"] * 4 and attention.count("passed") >= 5


def test_a_python_engine_lets_go_of_the_intermediates_of_a_chain(tree):
    nodes = [pointwise_node("neg", uid, output=uid + 1) for uid in range(9)]
    tree.single(
        "A", content=graph("A", nodes, [tensor(uid, "", [4], virtual=0 < uid < 9) for uid in range(10)])
    )
    source = """
    import weakref
    seen = []

    @engine.op("neg")
    def neg(x):
        seen.append(weakref.ref(x))
        assert sum(each() is not None for each in seen[-6:]) <= 3
        return -x
    """
    run(tree, *python_engine(source), code=0)
