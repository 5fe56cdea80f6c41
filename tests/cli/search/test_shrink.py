"""`shrink`, and the pattern of a mismatch."""

import json
import math
import re
from pathlib import Path

import pytest
from harness import (
    BUILD,
    CONDA,
    ROOT,
    add_graph,
    claimgate,
    graph,
    matmul_graph,
    pointwise_node,
    python_engine,
    require,
    run,
    tensor,
)
from importing import bring_lines

LEFT_OVER_COLUMNS = """
    @engine.op("Matmul")
    def matmul(a, b):
        c = a @ b
        if c.shape[1] > 16:
            c[:, c.shape[1] // 16 * 16 :] = 0
        return c
"""


def shrink(tree, *flags, code=0, **options):
    return claimgate("shrink", tree, "--into", "small", *flags, code=code, **options).out


def shrunk_graphs():
    return [
        json.loads((each / f"{each.name}.json").read_text()) for each in sorted(Path("small").glob("quick/*"))
    ]


def dims_in(content):
    return [each["dims"] for each in content["tensors"]]


@pytest.mark.parametrize(
    "spoil, pattern",
    [
        ("c[:, 16:] = 0", "only columns 16 to 18; all are zero"),
        ("c[3::4] *= 2", "only rows 3 modulo 4; all are scaled by 2"),
        ("c[5, [0, 1, 9]] += 0.25", "only row 5; columns 0 to 1, 9; all are off by 0.25"),
        (
            "c[:, 1:] = c[:, :-1].copy()",
            "only columns 1 to 18; they are shifted: each belongs one place earlier along axis 1",
        ),
        ("out[:16] = c[:16]; return", "only row 16; none was written"),
    ],
)
def test_a_mismatch_shows_its_pattern(tree, spoil, pattern):
    tree.single("quick/M", content=matmul_graph(17, 5, 19))
    flags = python_engine(
        f'@engine.op("Matmul")\ndef matmul(a, b, out):\n    c = a @ b\n    {spoil}\n    return c'
    )
    result = run(tree, *flags, "--gtest_output=xml:junit.xml", code=1)
    assert f"wrong: {pattern}\n" in result.out and pattern in Path("junit.xml").read_text()
    assert "zero" not in pattern or "|................###|  axis 1 across, axis 0 down" in result.out


def test_the_printed_command_finds_the_smallest_size_and_run_repeats_it(tree):
    tree.single("quick/Big", content=matmul_graph(512, 512, 515))
    tree.single("quick/Fine", content=matmul_graph(4, 4, 32))
    flags = python_engine(LEFT_OVER_COLUMNS)
    command = re.search(r"claimgate (shrink .*) --into shrunk", run(tree, *flags, code=1).out)[1]
    assert "fails at N = 17, passes at 16\n" in claimgate(*command.split(), "--into", "small", code=0).out
    assert [dims_in(each) for each in shrunk_graphs()] == [[[1, 1], [1, 17], [1, 17]]]
    assert list(run("small", *flags, code=1).outcomes().values()) == ["mismatch"]
    assert "nothing to shrink" in shrink(tree, *flags, "--filter=*Fine*", code=1)


def test_a_kernel_that_fails_at_size_1_is_tried_at_round_sizes(tree):
    tree.single("quick/Odd", content=matmul_graph(40, 70, 9))
    flags = python_engine(
        'engine.op("Matmul")(lambda a, b: a[:, : len(b) // 32 * 32] @ b[: len(b) // 32 * 32])'
    )
    assert "fails at K = 1, passes at multiples of 32\n" in shrink(tree, *flags)


@pytest.mark.parametrize("claims", [None, {"MINE": {"cpu": ["linux"]}}])
def test_a_decline_ends_at_the_edge_of_support_and_not_at_another(tree, claims):
    tree.single("quick/Long", content=matmul_graph(64, 5000, 7), claims=claims)
    flags = python_engine(
        'engine.op("Matmul", lambda a, b: len(b) <= 3000 and len(a) % 16 == 0)(lambda a, b: a @ b)'
    )
    assert "K: 3,000 accepted, 3,001 declined" in shrink(tree, *flags)
    assert dims_in(shrunk_graphs()[0])[0] == [16, 3001]
    assert list(run("small", *flags, code=1).outcomes().values()) == ["claim-broken"]


@pytest.mark.parametrize(
    "fault, outcome",
    [("ctypes.string_at(1)", "crashed"), ("time.sleep(99)", "timed-out"), ("1 / 0", "execution-failed")],
)
def test_any_failure_keeps_only_the_node_the_gap_and_the_size_that_it_needs(tree, fault, outcome):
    nodes = [
        pointwise_node("neg", 1, output=2),
        pointwise_node("add", 2, 3, output=4),
        pointwise_node("neg", 4, output=5),
    ]
    tensors = [
        tensor(uid, name, [3, 4], "half", virtual=uid in (2, 4)) for uid, name in enumerate("xabcy", 1)
    ]
    tensors[2]["strides"] = [9, 1]
    tree.single("quick/Chain", content=graph("", nodes, tensors))
    flags = python_engine(f"""
        import ctypes, time
        engine.op("neg")(lambda x: -x)
        @engine.op("add")
        def add(a, b):
            if b.ndim == 2 and b.shape[0] > 2 and b.strides[0] > b.shape[1] * b.itemsize:
                {fault}
            return a + b
    """)
    text = shrink(tree, *flags, "--timeout=0.3")
    assert f"FOUND {outcome}" in text and "fails at axis 0 = 3, passes at 2" in text
    assert "needs the gap between rows of b\n" in text
    [small] = shrunk_graphs()
    assert dims_in(small) == [[3, 1]] * 3 and {each["data_type"] for each in small["tensors"]} == {"float"}


def test_a_failure_on_stored_inputs_takes_them_along(tree):
    tree.single("quick/Add", content=add_graph(dims=[9]), inputs={"1": {"kind": "fixed", "value": 0.625}})
    claimgate("golden", "write", tree, code=0)
    tree.single("quick/Add", content=add_graph(dims=[9]))
    flags = python_engine('engine.op("add")(lambda a, b: a + b + (a == 0.625))')
    assert "needs the values of a" in shrink(tree, *flags)
    run("small", *flags, code=1)


def test_what_the_engine_is_not_to_blame_for_is_said_and_not_shrunk(tree, engine):
    tree.single("quick/Broken", content={"nodes": []})
    assert (
        "Not shrunk: quick/Broken" in shrink(tree, "--plugin", engine.file, code=1)
        and not Path("small").exists()
    )


@pytest.mark.parametrize("library, kept", [("kernels", False), ("native", True)])
def test_a_native_form_follows_the_extents_or_is_said_to_be_dropped(tree, library, kept):
    bring_lines(tree, "./benchdnn --matmul --attr-post-ops=relu 40x30:30x20")
    only_native = "'native' in graph.text and " if kept else ""
    flags = python_engine(
        f"""
        class Picky(claimgate.Engine):
            def query(self, graph):
                first = graph.nodes[0]
                if {only_native}first.op == "Matmul" and first.inputs["b"].shape[-1] > 8:
                    raise claimgate.Declined("too wide")
                return "picky"
        Picky("PICKY")
    """,
        f"{library}.py",
    )
    text = shrink(tree, *flags, "--only-engine=PICKY", "--max-level=applicability")
    [small] = shrunk_graphs()
    assert "N: 8 accepted, 9 declined" in text and ("native" in small) == kept
    assert ("needs its native form" if kept else "its native form was dropped") in text
    if kept:
        assert [each["dims"] for each in small["native"]["onednn"]["arguments"]] == [[1, 1], [1, 9], [1, 9]]


SAME_FOR_EVERY_BATCH = ("w", "dw", "scale", "dscale", "bias", "dbias", "epsilon", "other")


def grown(content, factor):
    """With a larger batch, and a ReLU of the last result, or else of the first input."""
    [last] = [
        uid
        for key, uid in content["nodes"][-1].get("outputs", content["nodes"][-1]).items()
        if key.split("_")[0] in ("out", "y", "c", "dx", "dw")
    ]
    batch = content["tensors"][0]["dims"][0]
    for each in content["tensors"]:
        if each["dims"][0] == batch and not each["name"].startswith(SAME_FOR_EVERY_BATCH):
            each["dims"][0] *= factor
    [result] = [each for each in content["tensors"] if each["uid"] == last]
    last = content["tensors"][0]["uid"] if result["data_type"] == "boolean" else last
    content["tensors"].append(tensor(99, "added", result["dims"]))
    content["nodes"].append({"compute_data_type": "float", **pointwise_node("relu_fwd", last, output=99)})
    return content


ONEDNN_BUGS = ROOT / "examples/onednn-bugs/quick"
# With another batch, their strides would overlap or no longer be unusual.
NEED_THEIR_BATCH = {
    "GroupedDataGradient",
    "MatmulOddUnitStride",
    "MatmulPostOpCrash",
    "MatmulPostOpOddUnitStride",
}


@pytest.mark.parametrize("name", sorted(each.name for each in ONEDNN_BUGS.iterdir()))
def test_each_onednn_bug_grown_shrinks_back(tree, name):
    folder = ONEDNN_BUGS / name
    newer = CONDA / "onednn/lib/libdnnl.so.3"
    require((BUILD / "lib/claimgate/onednn.so").exists() and newer.exists(), "oneDNN 3")
    text = (folder / f"{folder.name}.json").read_text()
    metadata = json.loads((folder / f"{folder.name}.meta.json").read_text())
    factor = 1 if name in NEED_THEIR_BATCH else 3
    tree.single("quick/Grown", content=grown(json.loads(text), factor), inputs=metadata.get("inputs", {}))
    for library in ([], ["--engine-library", newer]):
        flags = ["--plugin=onednn", "--only-engine=ONEDNN_ENGINE", *library]
        if run(tree, *flags, env={"ONEDNN_MAX_CPU_ISA": "AVX2"}).records[0]["fails"]:
            shrink(tree, *flags, code=None, env={"ONEDNN_MAX_CPU_ISA": "AVX2"})
    if not shrunk_graphs():
        pytest.skip("left out: a bug of oneDNN that does not show on this CPU")

    def size(content):
        return len(content["nodes"]), sum(map(math.prod, dims_in(content)))

    # Where a bug starts to show can depend on the CPU's caches, so the original's size is not required.
    grown_size = size(grown(json.loads(text), factor))
    assert all(
        nodes <= grown_size[0] and elements < grown_size[1] for nodes, elements in map(size, shrunk_graphs())
    )
