"""The metadata's aliases, start_offsets and live_rows."""

import json
import struct

import pytest
from harness import BUILD, HERE, add_graph, claimgate, require, run, tensor

ALIAS = {"aliases": [{"uid": 2, "of": 1, "byte_offset": 16}]}
OFFSET = {"start_offsets": [{"uid": 1, "start_offset": 16}, {"uid": 3, "start_offset": 80}]}
ODD_OFFSET = {"start_offsets": [{"uid": 1, "start_offset": 2}]}


def unaligned_graph():
    content = add_graph("A")
    content["tensors"][0]["alignment"] = 0
    return content


@pytest.mark.parametrize("keys", [ALIAS, OFFSET])
def test_a_plugin_that_has_not_asked_for_such_buffers_never_gets_them(tree, engine, keys):
    tree.single("A", claims={"ALPHA": HERE}, format_version=2, **keys)
    tree.single("B")
    result = run(tree, engine, code=0)
    assert result.record("A")["outcome"] == "skipped" and next(iter(keys)) in result.record("A")["reason"]
    assert engine.calls("execute") == {("B", "ALPHA")}


def test_onednn_takes_views_and_whole_elements(tree):
    require((BUILD / "lib/claimgate/onednn.so").exists(), "the onednn plugin")
    for name, keys in {"view": ALIAS, "offset": OFFSET, "both": ALIAS | OFFSET, "odd": ODD_OFFSET}.items():
        tree.single(name, content=unaligned_graph(), format_version=2, **keys)
    result = run(tree, "--plugin", "onednn", "--only-engine", "ONEDNN_ENGINE", code=0)
    assert {r["key"] for r in result.records if r.get("oracle") == "cpu"} == {"view", "offset", "both"}
    assert "no multiple of the element size" in result.record("odd")["reason"]


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"aliases": [{"uid": 3, "of": 1, "byte_offset": 0}]}, "is an output"),
        ({"aliases": [{"uid": 2, "of": 1, "byte_offset": 4}]}, "no multiple of 16"),
        ({"aliases": [{"uid": 2, "of": 2, "byte_offset": 0}]}, "a view itself"),
        ({"aliases": [{"uid": 2, "of": 7, "byte_offset": 0}]}, "no tensor has the uid 7"),
        ({"start_offsets": [{"uid": 1, "start_offset": 256}]}, "from 1 to 255"),
        ({"live_rows": [{"uid": 1, "axis": 1, "lengths": 2}]}, "is no output"),
        ({"live_rows": [{"uid": 3, "axis": 0, "lengths": 2}]}, "not on axis 0"),
        ({"live_rows": [{"uid": 3, "axis": 1, "lengths": 2}]}, "int32 or int64"),
    ],
)
def test_a_faulty_entry_is_named(tree, keys, complaint):
    tree.single("A", format_version=2, **keys)
    assert complaint in claimgate("lint", tree, code=1).out


def test_only_live_rows_are_compared_and_the_summary_says_so(tree, engine):
    content = add_graph("A")
    content["tensors"].append(tensor(4, "lengths", [2], "int32"))
    tree.single("A", content=content, format_version=2, live_rows=[{"uid": 3, "axis": 1, "lengths": 4}])

    def store(uid, form, *values):
        (tree / f"A/A.tensor{uid}.bin").write_bytes(struct.pack(f"<{len(values)}{form}", *values))

    store(1, "f", *[1] * 6)
    store(2, "f", *[2] * 6)
    store(3, "f", 3, 9, 9, 3, 3, 3)
    store(4, "i", 1, 3)
    result = run(tree, engine, "--verification-mode", "golden", code=0)
    assert "live_rows" in result.out and "live rows only" in json.dumps(result.records)
    store(4, "i", 2, 3)
    run(tree, engine, "--verification-mode", "golden", code=1)
