"""claimgate import: what it does to a tree, whatever the input."""

import json
import shlex
import struct
import subprocess

import pytest
from harness import BUILD, add_graph, claimgate, claims_in, command, require, run, unknown_graph, write_json
from importing import bring, bring_lines, cases_in


def conv(batch=2, size=8, channels=4):
    return f"MIOpenDriver conv -n {batch} -c {channels} -H {size} -W {size} -k {channels} -y 3 -x 3 -F 1"


def test_one_topology_is_one_sweep_with_ids_that_never_change(tree):
    result = bring_lines(tree, conv(2), conv(3), conv(2), flags=["--name", "net", "--tier", "standard"])
    assert [case.key for case in cases_in(tree)] == [
        "standard/ConvolutionFwd/net#2x4x8x8_4x4x3x3_float_f5e044",
        "standard/ConvolutionFwd/net#3x4x8x8_4x4x3x3_float_e0ffa3",
    ]
    assert [case.metadata["enforcement_level"] for case in cases_in(tree)] == ["full", "full"]
    assert "Imported 2 cases" in result.out


def test_the_command_that_it_ends_with_writes_claims(tmp_path):
    tree = tmp_path / "my graphs"
    require((BUILD / "lib/claimgate/onednn.so").exists(), "oneDNN")
    result = bring_lines(tree, "benchdnn --matmul 4x8:8x4")
    subprocess.run(shlex.split(result.out.splitlines()[-1]), check=True)
    assert claims_in(next(tree.rglob("support.json")))
    assert "--plugin hipdnn" in bring(tree, write_json(tmp_path / "sum.json", add_graph())).out


def test_importing_again_changes_nothing_whatever_the_name_or_tier(tree):
    bring_lines(tree, conv())
    before = tree.snapshot()
    result = bring_lines(tree, conv(), flags=["--name", "other", "--tier", "full", "--level", "buildable"])
    assert "Imported 0 cases" in result.out and "1 was there already" in result.out
    assert tree.snapshot() == before


def test_new_cases_leave_every_old_byte_and_claim_alone(tree, tmp_path, engine):
    bring(tree, write_json(tmp_path / "a.json", add_graph(dims=(2, 3))), "--name", "n")
    run(tree, engine, "--write-support-claims", code=0)
    sweep = tree / "quick/Add/n/sweep.json"
    sweep.write_bytes(json.dumps(json.loads(sweep.read_text()), indent="\t").replace("\n", "\r\n").encode())
    before, claims = sweep.read_bytes(), claims_in(sweep.with_name("support.json"))

    bring(tree, write_json(tmp_path / "b.json", add_graph("named otherwise", dims=(4, 5))), "--name", "n")
    ending = b"\r\n\t]\r\n}"
    assert sweep.read_bytes().startswith(before.removesuffix(ending)) and sweep.read_bytes().endswith(ending)
    assert claims_in(sweep.with_name("support.json")) == claims
    assert len(run(tree, engine, code=0).records) == 2


def test_a_graph_is_recognised_under_other_names_uids_and_spellings(tree, tmp_path):
    tree.single("full/ByHand")
    same = add_graph("other")
    same["nodes"][0]["inputs"] = {"in_1_tensor_uid": 20, "in_0_tensor_uid": 30, "operation": "add"}
    same["nodes"][0]["outputs"] = {"out_0_tensor_uid": 10}
    for tensor, uid in zip(same["tensors"], (10, 20, 30), strict=True):
        tensor.update(uid=uid, name="", data_type="FLOAT", alignment=16)
    assert "1 was there already" in bring(tree, write_json(tmp_path / "same.json", same)).out
    same["tensors"][1]["strides"] = [1, 2]
    assert "Imported 1 case " in bring(tree, write_json(tmp_path / "same.json", same)).out


def test_equal_graphs_stay_apart_if_their_golden_data_differs(tree, tmp_path, engine):
    for name, addend in (("one", 1.0), ("again", 1.0), ("two", 2.0)):
        write_json(tmp_path / f"{name}.json", add_graph(dims=[1]))
        write_json(tmp_path / f"{name}.meta.json", {"seed": 7})
        for uid, value in ((1, 1.0), (2, addend), (3, 1 + addend)):
            (tmp_path / f"{name}.tensor{uid}.bin").write_bytes(struct.pack("<f", value))
    bring(tree, "one.json", "again.json", write_json(tmp_path / "bare.json", add_graph(dims=[1])))
    assert "Imported 1 case " in bring(tree, "again.json", "two.json").out
    assert [case.metadata["seed"] for case in cases_in(tree)] == [7, 7]
    records = run(tree, engine, "--verification-mode", "golden", code=0).records
    assert [record["oracle"] for record in records] == ["golden", "golden"]


def test_a_folder_that_holds_something_else_is_left_alone(tree):
    tree.single("quick/ConvolutionFwd/net")
    before = tree.snapshot()
    bring_lines(tree, conv(), flags=["--name", "net"])
    assert cases_in(tree)[0].key.startswith("quick/ConvolutionFwd/net_2#")
    assert before.items() <= tree.snapshot().items()


def test_what_is_too_much_work_is_sampled(tree):
    result = bring_lines(tree, conv(16, 28, 2048))
    [case] = cases_in(tree)
    assert case.metadata["enforcement_level"] == "full" and case.metadata["sample"] is True
    assert "sampled" in result.out


def test_what_cannot_be_checked_at_full_is_buildable_and_says_why(tree, tmp_path):
    result = bring_lines(tree, conv(4096, 224, 64))
    bring(tree, write_json(tmp_path / "mystery.json", unknown_graph()))
    reasons = [case.metadata["enforcement_level_reason"] for case in cases_in(tree)]
    assert {case.metadata["enforcement_level"] for case in cases_in(tree)} == {"buildable"}
    assert "GiB" in reasons[0] and "the op Mystery" in reasons[1]
    assert reasons[0] in result.out


def test_level_sets_the_level(tree):
    bring_lines(tree, conv(), flags=["--level", "applicability"])
    assert cases_in(tree)[0].metadata["enforcement_level"] == "applicability"


def test_importing_nothing_fails_and_makes_no_tree(tmp_path):
    result = bring_lines(tmp_path / "new", "MIOpenDriver convint8 -n 1 -F 2", code=1)
    assert "only for a plain forward convolution" in result.out and "convint8 (1)" in result.out
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", "this is no ONNX model"),
        ("dear diary\n", "this is no ONNX model"),
        ('{"nodes": [', "bad:1:"),
        (json.dumps(add_graph()).replace('"dims": [2, 3]', '"dims": [2, 4]', 1), "must broadcast"),
        (f"{conv()}\nMIOpenDriver conv -n two\n", "bad:2:1: this line is malformed"),
    ],
)
def test_malformed_input_leaves_the_tree_as_it_was(tree, tmp_path, content, complaint):
    tree.single("quick/Add")
    before = tree.snapshot()
    (tmp_path / "good").write_text(conv(5))
    (tmp_path / "bad").write_text(content)
    assert complaint in bring(tree, "good", "bad", code=2).err
    assert tree.snapshot() == before


def test_a_write_that_fails_takes_back_those_before_it(tree):
    bring_lines(tree, conv())
    (tree / "quick/ResampleFwd").write_text("in the way")
    before = tree.snapshot()
    result = bring_lines(tree, conv(3), conv().replace("-F 1", "-F 2"), "MIOpenDriver pool -F 1", code=2)
    assert "ResampleFwd" in result.err
    assert tree.snapshot() == before and not (tree / "quick/ConvolutionBwd").exists()


def test_imports_at_the_same_time_lose_nothing(tree, tmp_path):
    for batch in range(1, 7):
        (tmp_path / f"{batch}.log").write_text(conv(batch))
    imports = [
        subprocess.Popen(command("import", f"{batch}.log", "--into", tree, "--name", "n"))
        for batch in range(1, 7)
    ]
    assert [process.wait() for process in imports] == [0] * 6
    assert sorted(case["x"]["dims"][0] for case in cases_in(tree)) == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("flags", [("--name", "../up"), ("--dim", "batch"), ("--dim", "batch=0")])
def test_wrong_flags_are_refused(tree, flags):
    assert flags[0] in bring_lines(tree, conv(), flags=flags, code=2).err
    assert claimgate("list", tree).out.count("#") == 0


def test_the_shares_are_those_of_the_tree(tree):
    small, other = "benchdnn --matmul 2x3:3x4", "benchdnn --matmul 2x3:3x5"
    bring_lines(tree, small, flags=["--level=applicability"])
    assert "0% verified, 0% only run, 100% only accepted" in bring_lines(tree, small, flags=["--check"]).out
    assert (
        "50.0% only accepted, 50.0% not in the tree"
        in bring_lines(tree, small, other, flags=["--check"], code=1).out
    )
