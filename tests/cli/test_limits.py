"""Past a stated limit comes a quick, clear refusal, under a cap on memory and time."""

import json
import resource

import pytest
from harness import SANITIZED, add_graph, claimgate, tensor, write_json


def capped(*arguments, code):
    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
        if not SANITIZED:  # A sanitizer reserves terabytes.
            resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))

    result = claimgate(*arguments, preexec_fn=cap, code=code)
    return result.out + result.err


def refusal(tree):
    return capped("run", tree, "--plugin", "example", "--jobs", 1, code=1)


@pytest.mark.parametrize("name", ["A.json", "A.meta.json", "A.support.json"])
def test_file_size(tree, name):
    tree.single("A")
    with (tree / "A" / name).open("wb") as sparse:
        sparse.truncate(1 << 40)
    assert f"{name}: the file is 1.0 TiB; the limit is 1.0 GiB" in refusal(tree)


def test_a_file_that_never_ends(tree):
    tree.single("A")
    (tree / "A/A.support.json").symlink_to("/dev/zero")
    assert "A.support.json: cannot read" in refusal(tree)


def test_json_nesting(tree):
    tree.single("A")
    (tree / "A/A.json").write_text("[" * 1_000_000)
    assert "A.json:1:65: not valid JSON: nested more than 64 deep" in refusal(tree)


def test_toml_nesting(tree, tmp_path):
    tree.single("A")
    for text in ["x = " + "[" * 100_000, "[" + "a." * 400_000 + "a]", "a." * 400_000 + "a = 1"]:
        (tmp_path / "c.toml").write_text(text)
        assert "c.toml:1:" in capped("run", tree, "--plugin", "example", "--config", "c.toml", code=2)


@pytest.mark.parametrize(
    "change, complaint",
    [
        (lambda g: g["tensors"].append(tensor(9, "t", [1] * 17)), "17 axes; the limit is 16"),
        (lambda g: g.update(nodes=g["nodes"] * 4097), "4,097 nodes; the limit is 4,096"),
        (lambda g: g.update(tensors=[{}] * 16_385), "16,385 tensors; the limit is 16,384"),
    ],
)
def test_graph_size(tree, change, complaint):
    graph = add_graph()
    change(graph)
    tree.single("A", content=graph)
    assert complaint in refusal(tree)


def test_cases_in_a_sweep(tree):
    tree.sweep("S", [])
    (tree / "S/sweep.json").write_text('{"cases": [' + "0," * 1_000_000 + "0]}")
    assert "1,000,001 cases; the limit is 1,000,000" in refusal(tree)


def test_a_sweep_cannot_multiply_a_value_without_end(tree):
    tree.sweep("S", [])
    write_json(tree / "S/graph.template.json", {**add_graph(), "extra": ["${case.big}"] * 100_000})
    (tree / "S/sweep.json").write_text(
        json.dumps({"cases": [{"id": "a", "values": {"big": "x" * 1_000_000}}]})
    )
    assert "the limit is 16.0 MiB" in refusal(tree)


def test_line_length_of_a_results_file(tmp_path):
    with (tmp_path / "r.jsonl").open("wb") as sparse:
        sparse.truncate(1 << 40)
    assert "r.jsonl:1:1: the line is longer than 16.0 MiB" in capped("merge", "r.jsonl", code=1)
