"""`compare`. Engines report their own times here, so that no test depends on the machine's speed."""

from pathlib import Path

import pytest
from harness import (
    BUILD,
    CONDA,
    HERE,
    ROOT,
    ScriptedPlugin,
    claimgate,
    entry,
    python_engine,
    require,
    require_avx2,
    run,
)


@pytest.fixture
def upgrade(tree, tmp_path):
    for name in ("Same", "Lost", "Gained", "Wrong", "Right", "Bad|<b>"):
        tree.single(f"quick/{name}", claims={"ALPHA": HERE} if name == "Gained" else None)
    tree.configure(entry("expected_failures", "*Wrong*"))
    before = (
        ScriptedPlugin(tmp_path / "old", "alpha", ["ALPHA"])
        .on("query", "decline", "Gained")
        .on("execute", "wrong", "Right")
    )
    after = (
        ScriptedPlugin(tmp_path / "new", "alpha", ["ALPHA"])
        .on("query", "decline", "Lost")
        .on("execute", "wrong", "Wrong")
    )
    return before, after.on("build", "crash", "Bad*")


def sections(text):
    """The cases under each heading."""
    parts = [part.splitlines() for part in text.split("\n\n")[1:-1]]
    return {part[0].split(" (")[0]: [line.split()[0] for line in part[1:]] for part in parts}


EXPECTED = {
    "Now failing": ["quick/Bad|<b>", "quick/Wrong"],
    "Support lost": ["quick/Lost"],
    "No longer failing": ["quick/Right"],
    "Support gained": ["quick/Gained"],
}


def test_two_plugins_differ_whatever_is_claimed_or_expected(tree, upgrade):
    before, after = upgrade
    builds = ["--before", before.file, "--after", after.file]
    text = claimgate("compare", tree, *builds, "--max-slowdown=1000", code=1).out
    assert EXPECTED.items() <= sections(text).items() and "FAILED: 3 changes for the worse" in text
    markdown = claimgate("compare", tree, *builds, "--format=md", code=1).out
    assert "### Support lost (1)" in markdown and "<b>" not in markdown
    claimgate("compare", tree, *builds, "--filter=*Gained*:*Right*", code=0)


def test_two_results_files_say_the_same_and_a_missing_case_is_for_the_worse(tree, upgrade):
    for name, plugin in zip("ab", upgrade, strict=True):
        claimgate("run", tree, "--plugin", plugin.file, "--results", f"{name}.jsonl")
    assert sections(claimgate("compare", "a.jsonl", "b.jsonl", code=1).out) == EXPECTED
    claimgate("compare", "a.jsonl", "a.jsonl", code=0)
    for less in ("--filter=-*Same*", "--max-level=buildable"):
        claimgate("run", tree, "--plugin", upgrade[0].file, "--results", "less.jsonl", less)
        text = claimgate("compare", "a.jsonl", "less.jsonl", code=1).out
        assert "quick/Same" in sections(text)["No longer checked as far"] and "the runs differ in" in text


def test_a_build_that_does_not_load_is_one_for_git_bisect_to_skip(tree, engine):
    tree.single("quick/A")
    Path("broken.so").write_text("not a library")
    for after in ("./broken.so", "./missing.so"):
        claimgate("compare", tree, "--before", engine.file, "--after", after, code=125)
    claimgate("compare", tree, "--before", engine.file, "--after", engine.file, "--filter=none", code=125)
    claimgate("compare", tree, "--before", "./missing.so", "--after", engine.file, code=2)


def timed_engine(name, seconds):
    return python_engine(
        f"""
        class Timed(claimgate.Engine):
            def execute(self, *arguments):
                super().execute(*arguments)
                return {seconds}
        Timed("TIMED").op("add")(lambda a, b: a + b)
        with open(__file__ + ".starts", "a") as starts:
            nth_worker = starts.tell()
            starts.write(".")
    """,
        name,
    )


@pytest.mark.parametrize(
    "seconds, flags, heading, code",
    [
        ("0.003", [], "Slower than allowed", 1),
        ("0.003", ["--max-slowdown=3.5"], "Slower", 0),
        ("0.0004", [], "Faster", 0),
        ("0.0011", [], None, 0),
        ("0.003 * 4 ** min(nth_worker - 1, 1)", [], "Perhaps slower, but too noisy to tell", 0),
    ],
)
def test_a_ratio_is_reported_only_beyond_the_noise(tree, seconds, flags, heading, code):
    tree.single("quick/Add")
    python = timed_engine("before.py", "0.001")[2:]
    timed_engine("after.py", seconds)
    result = claimgate("compare", tree, "--before=before.py", "--after=after.py", *python, *flags, code=code)
    assert sections(result.out) == dict.fromkeys(filter(None, [heading, "Times"]), ["quick/Add"])


@pytest.mark.parametrize(
    "before, after, is_worse",
    [
        (("execute", "wrong"), ("execute", "crash"), True),
        (("execute", "wrong"), ("build", "error"), True),
        (("query", "error"), ("query", "crash"), True),
        (("execute", "wrong"), ("execute", "wrong"), False),
        (("build", "error"), ("execute", "wrong"), False),
    ],
)
def test_a_failure_that_becomes_another_is_for_the_worse(tree, tmp_path, before, after, is_worse):
    tree.single("A", claims={"ALPHA": HERE})
    builds = [
        ScriptedPlugin(tmp_path, name, ["ALPHA"]).on(*rule).file
        for name, rule in [("a", before), ("b", after)]
    ]
    text = claimgate("compare", tree, "--before", builds[0], "--after", builds[1], code=int(is_worse)).out
    assert ("Now failing in another way" in text) == is_worse


def test_a_crash_while_a_build_is_timed_is_for_the_worse(tree):
    tree.single("quick/Add")
    python = timed_engine("before.py", "0.001")[2:]
    timed_engine("after.py", "0.001 if nth_worker == 0 else __import__('os').abort()")
    result = claimgate("compare", tree, "--before=before.py", "--after=after.py", *python, code=1)
    assert sections(result.out) == {"Failed while it was timed": ["quick/Add"]}
    assert "the later build, crashed" in result.out


def test_a_name_after_an_at_sign_mentions_nobody(tree, upgrade):
    before, after = upgrade
    after.on("query", "decline", "Same", reason="ask @octocat about #12")
    text = claimgate("compare", tree, "--before", before.file, "--after", after.file, "--format=md").out
    assert "ask `@octocat` about `#12`" in text


def test_the_real_upgrade_of_onednn(tree):
    require_avx2()
    newer = CONDA / "onednn/lib/libdnnl.so.3"
    require((BUILD / "lib/claimgate/onednn.so").exists() and newer.exists(), "oneDNN 3")
    older = run(tree, "--plugin=onednn").lines[0]["plugins"][0]["library_file"]
    options = {"env": {"ONEDNN_MAX_CPU_ISA": "AVX2"}}
    text = claimgate(
        "compare", ROOT / "examples/regression", "--before", older, "--after", newer, code=1, **options
    ).out
    assert {key.split("#")[1] for key in sections(text)["Support lost"]} == {"c128_3x3_4k", "c3_7x7_pad8"}
    assert "x64:gemm:jit -> ref:any" in text
