"""--strict, --require-engine, and the warnings and counts that say what a green run left out."""

import json
from pathlib import Path

import pytest
from harness import (
    HERE,
    add_graph,
    claimgate,
    commit,
    entry,
    group,
    run,
    unknown_graph,
    write_config,
    write_json,
)

IDS = [f"c{number}" for number in range(12)]


@pytest.fixture
def claimed(tree):
    tree.sweep("quick/Sums", IDS, claims={"ALPHA": [group(IDS)]})
    return tree


def test_a_claim_that_was_not_taken_to_its_level_fails_only_if_strict(claimed, engine):
    run(claimed, engine, "--strict", code=0)
    assert run(claimed, engine, "--strict", "--max-level=buildable", code=1).guards == ["claim-not-held"]
    claimed.configure(entry("test_skips", "*.c1*"))
    assert run(claimed, engine, "--require-engine=ALPHA", code=0).out.endswith("; 3 skipped\n")
    result = run(claimed, engine, "--strict", code=1)
    assert result.guards == ["claim-not-held"] and "quick/Sums#c10, ALPHA: skipped: a known bug" in result.out


def test_strict_needs_claims_but_none_of_an_engine_that_is_not_loaded(tree, engine):
    tree.single("A", claims={"ALPHB": HERE})
    assert run(tree, engine, "--strict", code=1).guards == ["no-claims-checked"]
    tree.single("B", claims={"ALPHA": HERE})
    run(tree, engine, "--strict", code=0)


def sidecar_named(name):
    return lambda tree: write_json(tree / name, {"version": 1, "claims": {"ALPHA": [group(["c0"])]}})


@pytest.mark.parametrize(
    "spoil, told",
    [
        (lambda tree: (tree / "quick/v1.2").symlink_to("gone"), "this link leads nowhere"),
        *[
            (
                sidecar_named(f"quick/Sums/{name}"),
                'its claims are not read; did you mean "support.json"?',
            )
            for name in (
                "Support.json",
                "suport.json",
                "support.JSON",
                "support (1).json",
                ".support.json",
                "claims.json",
                "support.jsn",
            )
        ],
        (sidecar_named("quick/A.support.json.txt"), 'did you mean "NAME.support.json"?'),
        (
            lambda tree: tree.configure(entry("test_skips", "quick_Smus.*")),
            'matches no case: "quick_Smus.*"; did you mean "quick_Sums.*"?',
        ),
        (
            lambda tree: tree.configure(entry("expected_failures", "quick/Sums#c1")),
            'did you mean "quick_Sums.c1"?',
        ),
        (lambda tree: tree.configure(entry("expected_failure", "*")), 'did you mean "expected_failures"?'),
        (
            lambda tree: tree.configure(
                entry("expected_failures", "*", archs=["gfx90a"], untill="2020-01-01")
            ),
            'did you mean "until"?',
        ),
        (lambda tree: tree.configure(entry("exact_pass_skips", "*", ticket="x")), 'unknown key "ticket"'),
        (
            lambda tree: tree.single("quick/A", inputs={"1": {"kind": "fixed", "valeu": 2}}),
            'did you mean "value"?',
        ),
    ],
)
def test_a_warning_about_the_tree_is_linted_and_fails_only_if_strict(claimed, engine, spoil, told):
    spoil(claimed)
    assert told in run(claimed, engine, code=0).out
    assert told in claimgate("lint", claimed, code=0).out
    assert run(claimed, engine, "--strict", code=1).guards == ["strict-warning"]


@pytest.mark.parametrize(
    "spoil, flag, told",
    [
        (lambda tree: None, "--filter=*c1:*c99", '"*c99" matches no case'),
        (lambda tree: tree.single("Quick/A"), "--tier=quick", 'did you mean "quick"?'),
        (lambda tree: tree.configure(engine="Alpha"), "-j1", 'did you mean "ALPHA.toml"?'),
        (lambda tree: tree.single("A", claims={"alpha": HERE}), "-j1", 'did you mean "ALPHA"?'),
        (
            lambda tree: tree.single("A", claims={"ALPHA": {"GFX942": ["linux"]}}),
            "-j1",
            'did you mean "gfx942"?',
        ),
    ],
)
def test_a_slip_that_only_a_run_can_see(claimed, engine, spoil, flag, told):
    spoil(claimed)
    result = run(claimed, engine, flag, "--strict", code=1)
    assert result.guards == ["strict-warning"] and told in result.out


def test_what_is_no_cause_for_a_warning(claimed, engine):
    claimed.single("standard/support_ops", content=add_graph("claims"))
    for name in ("support.json.orig", "support.json~", "support-matrix.md", "._support.json"):
        sidecar_named(f"quick/Sums/{name}")(claimed)
    (claimed / "quick/Sums/tensor1.bin").symlink_to("not-pulled")
    claimed.configure(entry("test_skips", "standard*"))
    claimed.configure(engine="ELSEWHERE")
    assert "warning" not in run(claimed, engine, "--strict", "--tier=quick", "--filter=*c1", code=0).out


def test_far_fewer_claims_fail_strict_only_if_more_could_be_written(tree, engine):
    both, other = {"gfx90a": ["linux"], **HERE}, {"gfx90a": ["linux"]}
    tree.sweep("S", IDS, claims={"ALPHA": [group(["c0"], both), group(IDS[1:], other)]})
    told = "ALPHA has far fewer claims for gfx942/linux than for gfx90a/linux: 1 against 12"
    assert told in run(tree, engine, code=0).out
    assert run(tree, engine, "--strict", code=1).guards == ["strict-warning"]
    for case in IDS[1:]:
        engine.on("query", "decline", case)
    assert told in run(tree, engine, "--strict", code=0).out


def test_a_required_engine_must_hold_a_claim_on_that_arch(tree, engine):
    tree.single("A", claims={"ALPHA": HERE, "BETA": HERE})
    tree.single("Free")
    engine.offer("ALPHA", "BETA")
    run(tree, engine, "--require-engine=ALPHA@gfx942", "--require-engine=BETA", code=0)
    assert "the engine is on gfx942" in run(tree, engine, "--require-engine=ALPHA@gfx90a", code=1).out
    as_sibling = ["--engine=ALPHA", "--require-engine=BETA"]
    assert "only queried" in run(tree, engine, *as_sibling, code=1).out
    run(tree, engine, *as_sibling, "--max-level=applicability", code=0)
    run(tree, engine, "--require-engine=ALPHA", "--max-level=buildable", code=0)
    tree.configure(entry("test_skips", "A.*"))
    for level in ("full", "buildable"):
        assert run(tree, engine, "--require-engine=ALPHA", "--max-level", level, code=1).guards == [
            "engine-not-checked"
        ]


def test_the_summary_counts_each_liberty(tree, engine):
    tree.single("Configured")
    tree.single("Own", tolerance={"absolute": 0.01}, inputs={"1": {"kind": "free"}})
    tree.single("Waived", content=unknown_graph())
    tree.configure(entry("tolerance_overrides", "Configured.*", atol=0.01, rtol=0))
    out = run(tree, engine, "--allow=no-oracle", code=0).out
    for line in [
        "under --allow=no-oracle",
        f"ALPHA is configured by {tree}/.claimgate/ALPHA.toml",
        "1  no-oracle: built, but there is nothing to compare with (waived)",
        "1  result judged by a fixed tolerance from the engine's configuration",
        "1  result judged by a fixed tolerance from the case's metadata",
        "1  result ran on inputs that the case's metadata sets",
    ]:
        assert line in [printed.strip() for printed in out.splitlines()]
    assert out.endswith("; 2 judged by a fixed tolerance, 1 with the comparison waived\n")


def shard(tree, engine, part, *flags, name=None):
    file = name or f"{part[0]}.jsonl"
    claimgate("run", tree, "--plugin", engine.file, "--shard", part, "--results", file, *flags)
    return file


def test_shards_must_have_run_under_the_same_rules(claimed, engine):
    skip = entry("test_skips", "*.c1")
    first = shard(claimed, engine, "1/2", "--config", write_config(Path("a.toml"), skip))
    same = write_config(Path("b/ALPHA.toml"), "# The same, in other words.", skip.replace("known", "old"))
    claimgate("merge", first, shard(claimed, engine, "2/2", "--config", same.parent), code=0)
    for flags, what in [
        (["--config", write_config(Path("c.toml"), entry("test_skips", "*.c2"))], "configuration"),
        (["--allow=no-oracle"], "--allow flags"),
        (["--engine-threads=2"], "--engine-threads"),
        (["--timeout=9"], "--timeout"),
    ]:
        second = shard(claimed, engine, "2/2", "--config", same, *flags)
        assert f"differ in their {what}" in claimgate("merge", first, second, code=1).out
    assert (
        "differ in their configuration"
        in claimgate("merge", first, shard(claimed, engine, "2/2"), code=1).out
    )


def test_a_merge_is_strict_if_asked_or_if_a_shard_was(claimed, engine):
    claimed.configure(entry("test_skips", "*.c1"))
    files = [shard(claimed, engine, part) for part in ("1/2", "2/2")]
    claimgate("merge", *files, "--tree", claimed, code=0)
    assert "FAIL claim-not-held" in claimgate("merge", *files, "--strict", code=1).out
    shard(claimed, engine, "2/2", "--strict")
    assert "FAIL claim-not-held" in claimgate("merge", *files, code=1).out
    claimed.configure()
    assert "it has changed since" in claimgate("merge", *files, "--tree", claimed, code=1).out


def test_a_strict_shard_may_draw_no_claim(tree, engine):
    tree.sweep("S", IDS, claims={"ALPHA": [group(["c0"])]})
    files = [shard(tree, engine, f"{number}/3", "--strict") for number in (1, 2, 3)]
    assert all(json.loads(Path(file).read_text().splitlines()[-1])["passed"] for file in files)
    claimgate("merge", *files, code=0)


def test_a_merge_names_a_claimed_arch_with_no_results(tree, engine):
    tree.single("A", claims={"ALPHA": {arch: ["linux"] for arch in ("gfx1100", "gfx90a", "gfx942")}})
    files = [
        shard(tree, engine.offer({"name": "ALPHA", "arch": arch}), "1/1", name=arch)
        for arch in ("gfx942", "gfx90a")
    ]
    required = ["--strict", "--require-engine=ALPHA@gfx942", "--require-engine=ALPHA@gfx90a"]
    out = claimgate("merge", *files, *required, code=0).out
    assert "warning: ALPHA is claimed for gfx1100/linux, for which there are no results" in out
    out = claimgate("merge", *files, "--require-engine=ALPHA@gfx1100", code=1).out
    assert out.count("ALPHA@gfx1100 is not loaded") == 1


@pytest.mark.parametrize("failure", ["error", "invalid"])
def test_a_query_that_errors_fails_a_strict_run_and_a_write_run(claimed, engine, failure):
    claimed.single("quick/Odd")
    engine.on("query", failure, "Odd")
    assert run(claimed, engine, code=0).out.endswith("1 with an error for a verdict\n")
    for flag in ("--strict", "--write-support-claims"):
        assert run(claimed, engine, flag, code=1).guards == ["query-failed"]
    claimgate("run", claimed, "--plugin", engine.file, "--results=all.jsonl", code=0)
    claimgate("merge", "all.jsonl", "--strict", code=1)
    claimed.configure(entry("expected_failures", "*Odd", outcomes=["support-unknown"]))
    run(claimed, engine, "--strict", code=0)


def with_stored_data(tree, level="full"):
    tree.single("A", claims={"ALPHA": HERE})
    claimgate("golden", "write", tree, code=0)
    tree.single("A", level)
    return sorted(tree.path.glob("A/*.bin"))


@pytest.mark.parametrize("level", ["full", "executable"])
def test_stored_inputs_that_are_gone_fail_if_strict(tree, engine, level):
    for file in with_stored_data(tree, level):
        file.unlink()
    assert run(tree, engine, code=0).out.endswith("1 without their stored data\n")
    assert run(tree, engine, "--strict", code=1).guards == ["checked-less"]


def test_stored_inputs_that_git_ignores_fail_if_strict(tree, engine):
    with_stored_data(tree)
    Path(".gitignore").write_text("*.bin\n")
    commit()
    assert run(tree, engine, code=0).out.endswith("1 with stored data that git ignores\n")
    assert run(tree, engine, "--strict", code=1).guards == ["checked-less"]
    (tree / "A/A.tensors.dvc").write_text("md5: 1\n")
    run(tree, engine, "--strict", code=0)


def test_a_git_lfs_pointer_of_the_tensors_size_is_no_data(tree, engine):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 128\n"
    tree.single("A", claims={"ALPHA": HERE}, content=add_graph("A", [len(pointer) // 4]))
    for uid in (1, 2):
        (tree / f"A/A.tensor{uid}.bin").write_text(pointer)
    record = run(tree, engine, code=1).record("A")
    assert record["outcome"] == "bad-golden-data" and "git lfs pull" in record["reason"]
    assert "Git LFS pointer" in claimgate("lint", tree, code=1).out


def test_a_native_form_of_an_unknown_kind_fails_if_strict(tree, engine):
    tree.single("A", "buildable", {"ALPHA": HERE}, add_graph() | {"native": {"onxx": {}}})
    assert run(tree, engine, code=0).out.endswith("1 with a native form passed over\n")
    assert run(tree, engine, "--strict", code=1).guards == ["checked-less"]


def test_the_last_line_names_the_claims_of_engines_that_did_not_load(claimed, engine):
    claimed.single("quick/B", claims={"BETA": HERE, "GAMMA": HERE})
    assert run(claimed, engine, code=0).out.endswith("2 claims not checked, since not loaded: BETA, GAMMA\n")


@pytest.mark.parametrize(
    "variables, told",
    [
        ({"GTEST_FILTER": "*.c1"}, "narrowed by GTEST_FILTER=*.c1"),
        ({"GTEST_TOTAL_SHARDS": 2, "GTEST_SHARD_INDEX": 1}, "by GTEST_TOTAL_SHARDS=2 GTEST_SHARD_INDEX=1"),
        (
            {"HIPDNN_TEST_VERIFICATION_MODE": "golden"},
            "waived; narrowed by HIPDNN_TEST_VERIFICATION_MODE=golden",
        ),
    ],
)
def test_the_last_line_names_a_variable_that_narrowed_the_run(claimed, engine, variables, told):
    claimgate("golden", "write", claimed, code=0)
    assert run(claimed, engine, "--strict", env=variables, code=0).out.endswith(told + "\n")
