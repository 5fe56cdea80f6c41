"""Finding cases, expanding sweeps, and what happens when a file is wrong."""

import json

import pytest
from harness import HERE, ROOT, add_graph, claimgate, group, run, write_json


def keys(tree, *flags):
    return [line.split("\t")[0] for line in claimgate("list", tree, *flags, code=0).out.splitlines()]


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    write_json(path, content)


def test_sidecars_are_never_cases(tree):
    tree.single("quick/One", claims={"ALPHA": HERE})
    tree.sweep("quick/Many", ["a", "b"], claims={"ALPHA": [group(["a"])]})
    write_json(tree / "quick/Many/golden/a/notes.json", add_graph())
    assert keys(tree) == ["quick/Many#a", "quick/Many#b", "quick/One"]


def test_keys_and_test_names(tree):
    write_json(tree / "quick/Conv fwd/other-name.json", add_graph())
    tree.sweep("quick/S", ["3x3.s1"])
    assert claimgate("list", tree, code=0).out.splitlines() == [
        "quick/Conv fwd/other-name\tfull\tPointwise\tquick_Conv_fwd.other_name",
        "quick/S#3x3.s1\tfull\tPointwise\tquick_S.3x3_s1",
    ]
    listed = claimgate("--gd", tree, "--gtest_list_tests", code=0).out
    assert listed == "quick_Conv_fwd.\n  other_name\nquick_S.\n  3x3_s1\n"


def test_a_bundles_own_folder_is_a_tree(tree, engine):
    tree.single("One", claims={"ALPHA": HERE})
    tree.sweep("Many", ["a"], claims={"ALPHA": [group(["a"])]})
    assert run(tree / "One", engine, code=0).outcomes() == {"One": "held"}
    assert run(tree / "Many", engine, code=0).outcomes() == {"a": "held"}


def test_two_bundles_cannot_share_a_key(tree, engine):
    tree.single("A/B")
    write_json(tree / "A/B.json", add_graph())
    assert "another bundle has the same key" in run(tree, engine, code=1).out


def test_a_tier_includes_those_before_it(tree):
    for top in ("quick", "standard", "comprehensive", "full", "other"):
        tree.single(f"{top}/A")
    assert keys(tree, "--tier", "standard") == ["quick/A", "standard/A"]
    assert len(keys(tree, "--tier", "full")) == 4 and len(keys(tree)) == 5


@pytest.mark.parametrize(
    "pattern, ids",
    [
        ("*.a?", "a1 a2"),
        ("quick_*-*2", "a1 b1"),
        ("-*1", "a2"),
        ("*b1:quick_S.a1", "a1 b1"),
        ("quick_S?a1", "a1"),
    ],
)
def test_filters(tree, pattern, ids):
    tree.sweep("quick/S", ["a1", "a2", "b1"])
    assert keys(tree, f"--filter={pattern}") == [f"quick/S#{i}" for i in ids.split()]


def test_a_filter_is_applied_before_expansion(tree, engine):
    tree.sweep("S", ["good", "bad"])
    edit(tree / "S/sweep.json", lambda sweep: sweep["cases"][1].pop("values"))
    tree.sweep("T", ["x"])
    (tree / "T/sweep.json").write_text("{")
    assert run(tree, engine, "--filter=S.good", code=0).outcomes() == {"good": "passed"}
    assert run(tree, engine, code=1).outcomes() == {"good": "passed", "bad": "bad-case", "T": "bad-case"}


def test_links_are_followed_and_loops_survived(tree, tmp_path):
    tree.single("quick/A")
    write_json(tmp_path / "elsewhere/B/B.json", add_graph())
    (tree / "quick/linked").symlink_to(tmp_path / "elsewhere")
    (tree / "quick/A/loop").symlink_to(tree.path)
    assert keys(tree) == ["quick/A", "quick/linked/B"]


def test_stray_json_is_a_warning_unless_it_has_companions(tree, engine):
    tree.single("A")
    write_json(tree / "package.json", {"name": "x"})
    assert "package.json: this is not a graph" in run(tree, engine, code=0).out
    write_json(tree / "package.meta.json", {})
    assert run(tree, engine, code=1).outcomes()["package"] == "bad-case"


def test_a_claim_whose_case_is_gone_fails_alone(tree, engine):
    tree.sweep("S", ["kept"], claims={"OTHER": [group(["kept", "renamed"])]})
    tree.single("Deleted", claims={"ALPHA": HERE})
    (tree / "Deleted/Deleted.json").unlink()
    write_json(tree / "NoSweep/support.json", {"version": 1, "claims": {"ALPHA": [group(["a"])]}})
    result = run(tree, engine, code=1)
    assert result.outcomes() == {
        "kept": "unclaimed-support",
        **dict.fromkeys(["renamed", "Deleted", "NoSweep"], "orphaned-claim"),
    }
    assert 'support.json:7:11: sweep.json has no case "renamed"' in result.out


@pytest.mark.parametrize(
    "text, complaint",
    [
        ('{"version": 2, "claims": {}}', ":1:13: sidecar version 2 is not known"),
        ('{"claims": {}}', ':1:1: the key "version" is missing'),
        ('{"version": 1, "claims": {"A": {"x": "linux"}}}', ':1:38: expected an array, found "linux"'),
        (
            '{"version": 1, "claims": {"A": {"x": ["Linux"]}}}',
            ':1:39: unknown platform "Linux"; did you mean "linux"?',
        ),
        ('{"version": 1, "claims": {"A": {"gfx9*": []}}}', "patterns are not matched"),
        ('{"version": 1, "claims": {"A": {"gfx942:xnack-": []}}}', 'did you mean "gfx942"?'),
        ('{"version": 1, "claims": {"A": []}}', "expected an object, found an array"),
        ('{"version": 1, "claims": {"A": {}, "A": {}}}', ':1:36: the key "A" appears twice'),
        ('{"version": 1, "claims": {},}', ":1:29: not valid JSON: a trailing comma"),
        ('// mine\n{"version": 1, "claims": {}}', ":1:1: not valid JSON: comments"),
    ],
)
def test_a_sidecar_that_does_not_load_fails_alone(tree, engine, text, complaint):
    tree.single("A").write_text(text)
    result = run(tree, engine, code=1)
    assert [r["outcome"] for r in result.records] == ["bad-sidecar", "passed"]
    assert "A.support.json" in result.records[0]["reason"] and complaint in result.records[0]["reason"]


def test_a_case_in_two_groups_is_ambiguous(tree, engine):
    tree.sweep("S", ["a"], claims={"ALPHA": [group(["a"]), group(["a"], {"gfx90a": ["linux"]})]})
    assert 'the case "a" is in two groups of ALPHA' in run(tree, engine, code=1).out


def set_tensor(**fields):
    return lambda graph: graph["tensors"][0].update(fields)


@pytest.mark.parametrize(
    "change, complaint",
    [
        (set_tensor(data_type="flaot"), 'unknown data type "flaot"; did you mean "float"?'),
        (lambda g: g["nodes"][0]["inputs"].update(operation="ADD"), 'operation "ADD"; did you mean "add"?'),
        (set_tensor(dims=[1 << 40, 1 << 40]), "overflows 64 bits"),
        (set_tensor(strides=[1 << 62, 1 << 62]), "overflows 64 bits"),
        (set_tensor(dims=[1 << 64, 1]), "expected a 64-bit integer"),
        (set_tensor(dims=[0, 3]), "positive"),
        (set_tensor(dims=[2, 4]), "must broadcast to [2, 3]"),
        (set_tensor(strides=[1]), "has 2 dims but 1 stride"),
        (set_tensor(uid=9), "no tensor has the uid 1"),
        (set_tensor(uid=2), "two tensors have the uid 2"),
        (set_tensor(virtual=True), "no earlier node writes it"),
        (lambda g: g["tensors"][2].update(virtual=True), "the graph has no output"),
    ],
)
def test_a_bad_graph_names_the_file_and_the_cause(tree, engine, change, complaint):
    tree.single("A")
    edit(tree / "A/A.json", change)
    reason = run(tree, engine, code=1).record("A")["reason"]
    assert reason.startswith(f"{tree}/A/A.json:") and complaint in reason
    assert not engine.calls("query")


def test_data_types_match_in_any_letter_case(tree, engine):
    tree.single("A")
    edit(tree / "A/A.json", set_tensor(data_type="FLOAT"))
    assert run(tree, engine, code=0).outcomes() == {"A": "passed"}


def write_sweep(tree, change=lambda case: None):
    """A sweep of one case that expands to add_graph("deep")."""
    template = add_graph("${case.names.graph}")
    for tensor in template["tensors"]:
        tensor.update(dims="${case.dims}", virtual="${case.virtual}", alignment=16)
    tensors = [{"uid": uid, "dims": [2, 3], "virtual": False} for uid in (1, 2)] + [{"uid": 3, "dims": [9]}]
    patches = [
        {"uid": uid, "set": {"dims": [2, 3], "alignment": 4}, "remove": ["alignment"]} for uid in (1, 2, 3)
    ]
    values = {"names": {"graph": "deep"}, "dims": [7], "virtual": False, "tensors": tensors}
    case = {"id": "a", "values": values, "tensor_patches": patches}
    change(case)
    write_json(tree / "S/graph.template.json", template)
    write_json(tree / "S/sweep.json", {"version": 1, "cases": [case]})


def test_a_sweep_case_expands_to_the_graph_it_stands_for(tree, engine):
    write_sweep(tree)
    tree.single("deep")
    expanded, written = run(tree, engine, code=0).records
    assert expanded["graph_hash"] == written["graph_hash"]


@pytest.mark.parametrize(
    "change, complaint",
    [
        (lambda c: c["values"].pop("names"), 'needs a value for "names.graph"'),
        (lambda c: c["values"]["tensors"][0].pop("dims"), 'gives no "dims" for the uid 1'),
        (lambda c: c["values"]["tensors"].append({"uid": 1}), "the uid 1 appears twice"),
        (lambda c: c["values"]["tensors"].append({"uid": 8}), "no tensor with the uid 8"),
        (lambda c: c["tensor_patches"].append({"uid": 8}), "no tensor with the uid 8"),
        (lambda c: c.pop("id"), 'the key "id" is missing'),
        (lambda c: c.update(metadata={"format_version": 3}), "format_version 3 is not known"),
        (lambda c: c.update(golden={"path": "../x/tensors.dvc"}), "inside the sweep's folder"),
    ],
)
def test_sweep_errors(tree, engine, change, complaint):
    write_sweep(tree, change)
    [record] = run(tree, engine, code=1).records
    assert "sweep.json:" in record["reason"] and complaint in record["reason"]


def test_a_repeated_id_fails_that_case(tree, engine):
    tree.sweep("S", ["a", "b"])
    edit(tree / "S/sweep.json", lambda sweep: sweep["cases"].append(sweep["cases"][0]))
    assert run(tree, engine, code=1).outcomes() == {"a": "bad-case", "b": "passed"}


@pytest.mark.parametrize(
    "text, complaint",
    [
        ("", "must start with `[meta]`"),
        ("[meta]\nversion = 2", "c.toml:2:11: this version is not known"),
        ('[meta]\nversion = 1\n[[test_skips]]\nfilters = ["*"]', 'c.toml:3:1: the key "reason" is missing'),
        ("[meta]\nversion = 1\n[[test_skip]]", 'did you mean "test_skips"?'),
        ("[meta]\nversion = 1\n[[\n", "c.toml:3:3: not valid TOML"),
        ("[meta]\nversion = 1\n[=", "c.toml:3:2: not valid TOML"),
        ("[meta\n", "c.toml:1:6: not valid TOML"),
    ],
)
def test_a_bad_engine_config_stops_the_run(tree, engine, tmp_path, text, complaint):
    (tmp_path / "c.toml").write_text(text)
    engine.offer({"name": "ALPHA", "arch": "an_arch_too_long_for_a_small_string"})
    assert complaint in run(tree, engine, "--config", "c.toml", code=2).err


def test_there_is_no_default_tree(tree):
    assert "no tree was given" in claimgate("run", cwd=ROOT, code=2).err
    assert "no such folder" in claimgate("run", "absent", code=2).err
    tree.single("A")
    claimgate("--plugin", "example", env={"HIPDNN_TEST_GOLDEN_DATA_DIR": tree}, code=0)
