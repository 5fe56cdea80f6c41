"""Cases too large to compare whole: what a sample still catches, and how it is counted."""

import json
import subprocess
from pathlib import Path

import pytest
from harness import (
    BUILD,
    HERE,
    SANITIZED,
    add_graph,
    claimgate,
    command,
    commit,
    graph,
    python_engine,
    require,
    run,
    tensor,
    write_json,
)

ZERO_WEIGHTS = {"2": {"kind": "fixed", "value": 0}}
large = pytest.mark.skipif(SANITIZED, reason="a sanitizer makes it far slower, and adds its own memory")


def matmul(rows, depth, columns):
    ports = {"inputs": {"a_tensor_uid": 1, "b_tensor_uid": 2}, "outputs": {"c_tensor_uid": 3}}
    shapes = {"a": (rows, depth), "b": (depth, columns), "c": (rows, columns)}
    tensors = [tensor(uid, name, dims) for uid, (name, dims) in enumerate(shapes.items(), 1)]
    return graph("A", [{"type": "MatmulAttributes", **ports}], tensors)


@large
def test_a_sample_is_counted_with_its_share(tree):
    require((BUILD / "lib/claimgate/onednn.so").exists(), "oneDNN")
    tree.single("A", content=matmul(3000, 3000, 3000), sample=True)
    result = run(tree, "--only-engine=ONEDNN_ENGINE", "--passes=ordinary", code=0)
    record = result.record("A")
    assert 0 < record["compared_elements"] < record["elements"] == 9_000_000
    said = f"1  result sampled: {record['compared_elements']:,} of 9,000,000 elements were compared"
    assert said in result.out and "; 1 sampled" in result.out
    Path("all.jsonl").write_text("".join(json.dumps(line) + "\n" for line in result.lines))
    assert said in claimgate("merge", "all.jsonl", code=0).out


@large
@pytest.mark.parametrize(
    ("action", "said"),
    [
        ("write-nothing", "9,000,000 of 9,000,000 elements never written"),
        ("nan-in-the-middle", "worst at [1666, 2000]: expected 0, actual nan"),
    ],
)
def test_every_element_must_be_written_and_finite(tree, engine, action, said):
    tree.single("A", content=matmul(3000, 3000, 3000), sample=True, inputs=ZERO_WEIGHTS)
    assert said in run(tree, engine.on("execute", action), code=1).record("A")["reason"]


@large
@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("pass", None),
        ("out[1234, 2345] += 1", "1 of 9,000,000 elements wrong; worst at [1234, 2345]"),
        ("out[1100:1104, 1700:1704] = out[1100:1104, 1956:1960]", "rows 1,100 to 1,103"),
    ],
)
def test_the_exact_pass_compares_every_element_of_a_sampled_product(tree, fault, said):
    tree.single("A", content=matmul(3000, 3000, 3000), sample=True)
    source = f"""
    @engine.op("Matmul")
    def product(a, b, out):
        out[...] = a @ b
        if a[0, 0] == round(a[0, 0]):
            {fault}
    """
    result = run(tree, *python_engine(source), code=1 if said else 0)
    assert (said or "had 100% of the elements compared in the exact pass") in result.out


def test_a_small_case_is_compared_whole_whatever_it_asks(tree, engine):
    tree.single("A", sample=True)
    assert "sampled" not in run(tree, engine, code=0).out
    run(tree, engine.on("execute", "wrong"), code=1)


def test_diff_sees_the_key(tree):
    tree.single("A", claims={"ALPHA": HERE})
    commit()
    tree.single("A", claims={"ALPHA": HERE}, sample=True)
    assert "only a sample of the outputs is now compared" in claimgate("diff", "HEAD", tree, code=1).out


@pytest.mark.parametrize(
    ("side", "level", "is_sampled"), [(512, "full", False), (8192, "full", True), (65536, "buildable", False)]
)
def test_import_samples_where_the_tensors_fit(tree, side, level, is_sampled):
    result = claimgate("import", write_json(Path("g.json"), matmul(side, side, side)), "--into", tree, code=0)
    [case] = json.loads(next(tree.path.rglob("sweep.json")).read_text())["cases"]
    assert (case["metadata"]["enforcement_level"], "sample" in case["metadata"]) == (level, is_sampled)
    assert ("and so sampled: 1" in result.out) == is_sampled


@large
def test_a_check_holds_little_besides_its_tensors(tree, engine):
    tree.single("A", content=add_graph("A", (4096, 4096)))
    timed = ["/usr/bin/time", "-f", "%M", *command("run", tree, "--plugin", engine.file, "--passes=ordinary")]
    peak_kib = subprocess.run(timed, check=True, capture_output=True, text=True).stderr
    # The engine itself copies one of the three.
    assert int(peak_kib) < (4 * 64 + 100) * 1024
