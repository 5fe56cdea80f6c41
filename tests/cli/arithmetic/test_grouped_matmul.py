"""hipDNN's grouped matmul for mixtures of experts, on random graphs of both directions."""

import json

import pytest
from harness import metadata, python_engine, random_graphs, run, write_json

KERNELS = """
def groups(offsets, rows):
    limits = [*offsets.flatten(), rows]
    return [slice(first, end) for first, end in zip(limits, limits[1:])]

@engine.op("MoeGroupedMatmul")
def forward(token, weight, offsets, index=None, ks=None, *, mode, top_k):
    rows = token[0, index.flatten()] if mode == "gather" else token[0]
    output = np.zeros((len(rows), weight.shape[2]))
    for expert, group in enumerate(groups(offsets, len(rows))):
        output[group] = rows[group].astype(float) @ weight[expert].astype(float)
    if mode == "scatter":
        output[(index * top_k + ks).flatten()] = output.copy()
    return output[None]

@engine.op("MoeGroupedMatmulBwd")
def backward(doutput, token, offsets):
    parts = groups(offsets, token.shape[1])
    return np.stack([token[0, part].T.astype(float) @ doutput[0, part].astype(float) for part in parts])
"""


@pytest.fixture
def graphs(tree):
    return random_graphs(tree, 40, "--op=Moe", "--dtype=float", "--dtype=half", "--seed=3")


def test_right_kernels_pass_every_pass(tree, graphs):
    modes = {json.loads(file.read_text())["nodes"][0].get("mode") for file in graphs}
    assert modes == {None, "none", "gather", "scatter"}
    records = run(tree, *python_engine(KERNELS), code=0).records
    assert all(record["outcome"] == "passed" and "exact" in record["passes"] for record in records)


@pytest.mark.parametrize(
    "right, wrong, least",
    [
        ("slice(first, end)", "slice(first, end - 1)", 36),
        ("weight[expert]", "weight[0]", 10),
        ("+ ks", "", 2),
    ],
)
def test_a_wrong_route_fails(tree, graphs, right, wrong, least):
    outcomes = run(tree, *python_engine(KERNELS.replace(right, wrong)), code=1).outcomes()
    assert list(outcomes.values()).count("mismatch") >= least


def test_offsets_that_no_kernel_could_follow_are_a_bad_case(tree, graphs):
    graph = json.loads(graphs[0].read_text())
    offsets = graph["nodes"][0]["inputs"]["first_token_offset_tensor_uid"]
    inputs = {str(offsets): {"kind": "fixed", "value": 100_000}}
    write_json(graphs[0].with_suffix(".meta.json"), metadata("full", inputs=inputs))
    record = run(tree, *python_engine(KERNELS), code=1).record(f"quick/{graphs[0].stem}")
    assert record["outcome"] == "bad-case" and "holds 100000" in record["reason"]
