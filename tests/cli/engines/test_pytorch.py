"""The pytorch engines, on the real PyTorch."""

import textwrap
from pathlib import Path

import pytest
from harness import (
    ROOT,
    assert_judged,
    claimgate,
    graph,
    matmul_graph,
    pointwise_node,
    python_with,
    run,
    tensor,
)


@pytest.fixture
def pytorch(monkeypatch):
    monkeypatch.setenv("ATEN_CPU_CAPABILITY", "avx2")
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    return ["--plugin", "pytorch", "--python", python_with("torch")]


def attention(positions=8, v_features=16):
    node = {
        "type": "SdpaAttributes",
        "inputs": {"q_tensor_uid": 1, "k_tensor_uid": 2, "v_tensor_uid": 3},
        "outputs": {"o_tensor_uid": 4},
        "attributes": {"diagonal_alignment": "TOP_LEFT", "causal_mask": True},
    }
    features = {"q": 16, "k": 16, "v": v_features, "o": v_features}
    return graph(
        "",
        [node],
        [tensor(uid, name, [1, 2, positions, features[name]]) for uid, name in enumerate("qkvo", 1)],
    )


def test_the_answers_and_the_names_are_pytorchs_own(tree, pytorch):
    claims = {"TORCH_CPU_OPTIMIZED": {"avx2": ["linux"]}}
    tree.single("quick/Fused", content=attention(), claims=claims)
    tree.single("quick/Math", content=attention(v_features=24), claims=claims)
    tree.single("quick/Enormous", "buildable", content=attention(positions=1 << 29), claims=claims)
    bytes_ = [tensor(1, "x", [4], "fp8_e4m3"), tensor(2, "y", [4], "fp8_e4m3")]
    tree.single("quick/Fp8", content=graph("", [pointwise_node("erf", 1, output=2)], bytes_))
    misshapen = matmul_graph(2, 3, 4)
    misshapen["tensors"][1]["dims"] = [5, 4]
    tree.single("quick/Misshapen", content=misshapen, expected_rejection=True)
    result = run(tree, *pytorch, code=1)
    assert result.outcomes("TORCH_CPU_OPTIMIZED") == {
        "quick/Fused": "held",
        "quick/Math": "claim-broken",
        "quick/Enormous": "held",
        "quick/Fp8": "declined",
        "quick/Misshapen": "rejected-as-expected",
    }
    assert result.record("quick/Enormous", "TORCH_CPU")["implementation"] == "FLASH_ATTENTION"
    assert result.record("quick/Math", "TORCH_CPU")["cleared"] == "full"
    assert result.record("quick/Math", "TORCH_CPU_OPTIMIZED")["reason"] == "PyTorch falls back to MATH"
    assert "not implemented for" in result.record("quick/Fp8", "TORCH_CPU")["reason"]
    assert "COMPILED" not in result.out


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_a_query_reads_no_image_whatever_its_layout(tree, pytorch, axes):
    ones = [1] * axes
    window = {"stride": ones, "dilation": ones, "pre_padding": [0] * axes, "post_padding": [0] * axes}
    node = {
        "type": "ConvolutionFwdAttributes",
        "inputs": {"x_tensor_uid": 1, "w_tensor_uid": 2},
        "outputs": {"y_tensor_uid": 3},
        "parameters": {"conv_mode": "CROSS_CORRELATION", **window},
    }
    image = [1 << 28, 8, *[4] * axes]
    tensors = [tensor(1, "x", image), tensor(2, "w", [8, 8, *ones]), tensor(3, "y", image)]
    tensors[0]["strides"] = [8 * 4**axes, 1, *(8 * 4**axis for axis in reversed(range(axes)))]
    tree.single("quick/Conv", "buildable", content=graph("", [node], tensors))
    assert run(tree, *pytorch, code=0).record("quick/Conv", "TORCH_CPU")["implementation"] == "Mkldnn"


def test_the_compiled_engine_is_there_when_it_is_named(tree, pytorch, tmp_path):
    tree.single("quick/Add")
    cache = {"TORCHINDUCTOR_CACHE_DIR": tmp_path / "cache"}
    record = run(tree, *pytorch, "--engine", "TORCH_CPU_COMPILED", env=cache, code=0).record(
        "quick/Add", "TORCH_CPU_COMPILED"
    )
    assert (record["cleared"], record["implementation"]) == ("full", "inductor: add")
    assert list((tmp_path / "cache").rglob("*.so"))


@pytest.mark.parametrize(
    "body, outcome",
    [
        ("return a + b", "passed"),
        ("out[0] = (a + b)[0]", "mismatch"),
        ("out.as_strided([7], [1])[6] = 1; return a + b", "stray-write"),
    ],
)
def test_device_buffers_go_up_and_come_back_whole(tree, body, outcome):
    """The CPU stands in for a device, with the copies that one gets."""
    tree.single("quick/Add", start_offsets=[{"uid": 1, "start_offset": 16}], format_version=2)
    Path("kernels.py").write_text(
        "import claimgate\n"
        "engine = claimgate.Engine('MINE', torch_device='cpu')\n"
        "engine.arrays.copies = True\n"
        "@engine.op('add', accepts=lambda a, b: a.is_meta)\n"
        f"def add(a, b, out):\n    assert a.data_ptr() % 64 == 16\n    {body}\n"
    )
    assert run(tree, "--plugin", "kernels.py", "--python", python_with("torch")).outcomes() == {
        "quick/Add": outcome
    }


def on_torch(tree, source):
    """The one record of a run in which the CPU stands in for a device."""
    start = "import claimgate, torch\nengine = claimgate.Engine('MINE', torch_device='cpu')\n"
    Path("kernels.py").write_text(start + "engine.arrays.copies = True\n" + textwrap.dedent(source))
    [record] = run(tree, "--plugin", "kernels.py", "--python", python_with("torch")).records
    return record


def test_buffers_move_although_the_allocator_gives_the_same_blocks(tree):
    tree.single("quick/Add")
    source = """
        import itertools
        turns, blocks = itertools.cycle(range(3)), [torch.empty(1 << 16, dtype=torch.uint8) for _ in range(3)]
        torch.empty = lambda size, **_: blocks[next(turns)][:size]
        addresses = set()
        @engine.op("add")
        def add(a, b):
            addresses.add(a.data_ptr())
            return a + b if len(addresses) == 1 else a - b
    """
    assert on_torch(tree, source)["outcome"] == "mismatch"


def test_pytorchs_own_error_is_out_of_memory(tree):
    tree.single("quick/Add")
    record = on_torch(tree, "@engine.op('add')\ndef add(a, b): raise torch.OutOfMemoryError('no room')")
    assert record["outcome"] == "execution-failed" and "out of memory" in record["reason"]


def test_4_bit_elements_come_as_their_bits(tree):
    tensors = [tensor(1, "x", [64], "int4"), tensor(2, "y", [64])]
    tree.single("quick/Widen", content=graph("", [pointwise_node("identity", 1, output=2)], tensors))
    assert on_torch(tree, "engine.op('identity')(lambda x: (x.int() % 16 ^ 8) - 8)")["outcome"] == "passed"


def test_tensors_reach_another_library_and_come_back_by_dlpack(tree):
    tree.single("quick/Add")
    source = """
        import numpy as np
        claimgate.engine.engines.clear()
        engine = claimgate.Engine("OTHER", torch_device="cpu", from_dlpack=np.from_dlpack)
        engine.op("add")(lambda a, b: a + b if type(a) is np.ndarray else None)
    """
    assert on_torch(tree, source)["outcome"] == "passed"


def test_a_gpu_gives_its_arch_and_memory_and_takes_no_context_to_be_listed():
    Path("kernels.py").write_text(
        textwrap.dedent("""
        import claimgate, torch, types
        torch.cuda.is_available, torch.cuda.device_count = lambda: True, lambda: 2
        torch.cuda.get_device_properties = lambda index: types.SimpleNamespace(
            major=8 + index, minor=0, total_memory=80 << 30)
        engine = claimgate.Engine("MINE", torch_device="cuda")
        assert (engine.device, engine.memory_bytes) == ("gpu:1", 80 << 30)
        """)
    )
    flags = ["--plugin", "kernels.py", "--python", python_with("torch"), "--device-index"]
    assert "sm_90" in claimgate("engines", *flags, 1, code=0).out
    absent = claimgate("engines", *flags, 2)
    assert "PyTorch has no cuda device 2" in absent.out + absent.err


def test_autograd_through_an_unfused_softmax_is_no_false_alarm(tree, pytorch):
    """It takes the mean gradient of a row from its own probabilities, not from `o`."""
    names = ["q", "k", "v", "o", "do", "stats", "dq", "dk", "dv"]
    ports = [(f"{name}_tensor_uid", uid) for uid, name in enumerate(names)]
    band = {"diagonal_alignment": "TOP_LEFT", "left_bound": 6, "right_bound": 0}
    node = {"type": "SdpaBackwardAttributes", "inputs": dict(ports[:6]), "outputs": dict(ports[6:])}
    tensors = [tensor(uid, name, [4, 64, 8, 1 if name == "stats" else 4]) for uid, name in enumerate(names)]
    tree.single("quick/A", content=graph("", [node | {"parameters": band}], tensors))
    assert run(tree, *pytorch, "--only-engine", "TORCH_CPU", code=0).outcomes() == {"quick/A": "passed"}


def test_the_known_bugs_of_pytorch_are_judged(pytorch):
    assert_judged(run(ROOT / "examples/pytorch-bugs", *pytorch, "--only-engine", "TORCH_CPU"))


def test_the_plugin_keeps_the_rules(pytorch):
    assert "8 rules kept" in claimgate("engines", "--check", *pytorch[1:], code=0).out
