"""`golden write` and `golden check`."""

import hashlib
import json
import struct

import pytest
from harness import claimgate, random_graphs, run, unknown_graph, write_json


def golden(action, tree, *arguments, code):
    return claimgate("golden", action, tree, *arguments, code=code).out


def floats(file):
    return [value for (value,) in struct.iter_unpack("<f", file.read_bytes())]


@pytest.fixture
def every_op(tree):
    assert len(random_graphs(tree, 48)) == 48
    return tree


def test_written_data_checks_and_judges_an_engine(tree, engine):
    tree.single("A")
    tree.sweep("S", ["one", "../two"])
    assert "3 cases written" in golden("write", tree, code=0)
    assert "3 cases checked, 0 failed, 0 not checked" in golden("check", tree, code=0)
    assert {
        record["oracle"] for record in run(tree, engine, "--verification-mode=golden", code=0).records
    } == {"golden"}
    run(tree, engine.on("execute", "wrong"), "--verification-mode=golden", code=1)
    assert len(list((tree / "S/golden").glob("*/tensor3.bin"))) == 2


def test_every_op_checks_after_writing_and_fails_once_one_element_is_spoilt(every_op):
    golden("write", every_op, code=0)
    assert "48 cases checked, 0 failed" in golden("check", every_op, code=0)
    for file in every_op.path.glob("quick/*/*_????????.json"):
        content = json.loads(file.read_text())
        node = content["nodes"][-1]
        written = node.get("outputs") or {
            k: v for k, v in node.items() if k.split("_")[0] in ("out", "y", "dx")
        }
        uid = next(uid for uid in written.values() if uid is not None)
        stored = file.with_suffix(f".tensor{uid}.bin")
        data = bytearray(stored.read_bytes())
        top_byte = {"double": 7, "float": 3, "half": 1, "bfloat16": 1}.get(
            content["tensors"][uid]["data_type"], 0
        )
        data[top_byte] ^= 0x40 if top_byte else 0x04
        stored.write_bytes(data)
    assert "0 cases checked, 48 failed" in golden("check", every_op, code=1)


def test_the_provenance_names_the_seed_and_every_file(tree):
    tree.single("A", seed=7)
    golden("write", tree, code=0)
    provenance = json.loads((tree / "A/A.tensors.provenance").read_text())
    hashes = {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in (tree / "A").glob("*.bin")}
    assert provenance["inputs"] == "seed 7" and provenance["sha256"] == hashes and len(hashes) == 3


def test_a_sweep_gains_locations_and_keeps_the_rest_of_its_text(tree):
    tree.sweep("S", [])
    before = '{"cases": [\n\t{ "id": "a", "values": {"name": "", "x": 1.0}},'
    before += '{"id":"b","golden":null,"values":{"name":""}}]}'
    (tree / "S/sweep.json").write_text(before)
    golden("write", tree, code=0)
    assert (tree / "S/sweep.json").read_text() == before.replace(
        '{ "id"', '{ "golden": {"path": "golden/a/tensors.dvc"}, "id"'
    ).replace("null", '{"path": "golden/b/tensors.dvc"}')


def test_data_that_is_there_is_replaced_only_on_request(tree):
    tree.single("A")
    golden("write", tree, code=0)
    tree.single("A", seed=7)
    before = tree.snapshot()
    assert "--overwrite replaces it" in golden("write", tree, code=0)
    assert tree.snapshot() == before
    golden("write", tree, "--overwrite", code=0)
    assert tree.snapshot()["A/A.tensor3.bin"] != before["A/A.tensor3.bin"]
    golden("check", tree, code=0)


def test_stored_inputs_are_used(tree):
    tree.single("A")
    for uid in (1, 2):
        (tree / f"A/A.tensor{uid}.bin").write_bytes(struct.pack("<6f", *range(6)))
    golden("write", tree, code=0)
    assert floats(tree / "A/A.tensor3.bin") == [0, 2, 4, 6, 8, 10]


def test_both_fail_when_they_can_do_nothing_and_say_why(tree):
    tree.single("Small", level="buildable")
    tree.single("Unknown", content=unknown_graph())
    written = golden("write", tree, code=1)
    assert "the reference lacks the op Mystery" in written and "its level is below full" in written
    (tree / "Small/Small.tensors.dvc").write_text("")
    checked = golden("check", tree, code=1)
    assert "nothing could be checked" in checked and "dvc pull" in checked and "no golden data" in checked


def test_a_weak_check_is_not_counted(tree):
    tree.single("A", tolerance={"absolute": 10})
    golden("write", tree, code=0)
    assert "all zeros would pass" in golden("check", tree, code=1)


def test_a_broken_case_fails_alone(tree):
    tree.single("A")
    write_json(tree / "B/B.json", {"nodes": []})
    assert "1 case written, 1 failed" in golden("write", tree, code=1)
    (tree / "A/A.tensor2.bin").unlink()
    assert "A.tensor2.bin: it is missing" in golden("check", tree, "--filter=A.*", code=1)


def test_the_sdpa_meaning_changes_what_is_right(every_op):
    only = "--filter=quick_Attention_*"
    files = list(every_op.path.glob("quick/Attention_*/*_????????.json"))
    for file in files:
        content = json.loads(file.read_text())
        content["nodes"][0]["attributes"]["attn_scale_value"] = None
        write_json(file, content)
    golden("write", every_op, only, "--sdpa-meaning=later", code=0)
    golden("check", every_op, only, "--sdpa-meaning=later", code=0)
    assert f"{len(files)} failed" in golden("check", every_op, only, code=1)
