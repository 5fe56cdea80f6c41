"""What people and programs read."""

import os
import pty
import subprocess
import xml.etree.ElementTree as ET

import pytest
from harness import (
    HERE,
    claimgate,
    command,
    entry,
    environment,
    group,
    matmul_graph,
    python_engine,
    run,
    write_config,
)


def on_a_terminal(*arguments, **variables):
    reader, writer = pty.openpty()
    with subprocess.Popen(
        command(*arguments), stdout=writer, env=environment({"TERM": "xterm", **variables})
    ):
        os.close(writer)
        shown = b""
        try:
            while chunk := os.read(reader, 4096):
                shown += chunk
        except OSError:  # The other end has closed.
            os.close(reader)
    return shown.decode()


def test_a_failure_says_all_that_is_needed_to_act(tree, engine):
    sidecar = tree.sweep("quick/it's here", ["a", "b"], claims={"ALPHA": [group(["a", "b"])]})
    engine.on("build", "print", reason="solver list is empty").on("build", "decline", "b", reason="no kernel")
    block = run(tree, engine, code=1).out.split("\n\n")[0].strip().splitlines()
    fields = dict(line.split(maxsplit=1) for line in block[1:])
    assert block[0] == "FAIL claim-broken: claimed, but now declined"
    assert fields["case"] == "quick/it's here#b" and fields["engine"] == "ALPHA on gfx942/linux"
    assert fields["rung"].startswith("buildable") and fields["sidecar"] == str(sidecar)
    assert (fields["reason"], fields["output"]) == ("no kernel", "| solver list is empty")
    assert block[-1].endswith("docs/support-claims-failures.md#claim-broken")

    repeated = subprocess.run(fields["repeat"], shell=True, capture_output=True, text=True)
    assert repeated.returncode == 1 and "1 case of" in repeated.stdout and "no kernel" in repeated.stdout


def test_thousands_of_failures_with_one_cause_are_told_once(tree, engine):
    ids = [f"case{i}" for i in range(3000)]
    tree.sweep("S", ids, "applicability", claims={"ALPHA": [group(ids)]})
    out = run(tree, engine.on("query", "decline"), code=1).out
    assert out.count("FAIL claim-broken") == 1 and "2,999 more cases like it" in out
    assert len(out.splitlines()) < 70


def test_colour_and_the_bar_are_only_for_terminals(tree, engine):
    tree.sweep("S", ["a", "b", "c"])
    arguments = ["run", tree, "--plugin", engine.on("execute", "pause", ms=250).file]
    assert "\x1b" not in claimgate(*arguments, code=0).out
    shown = on_a_terminal(*arguments)
    assert "\x1b[1;32mPASSED" in shown and "\r[" in shown
    assert "\x1b[1" not in on_a_terminal(*arguments, NO_COLOR="1")
    assert "\r[" not in on_a_terminal(*arguments, CI="true")


def test_names_and_reasons_stay_text(tree, engine, tmp_path):
    name = '<script>&"\x1b[2J'
    tree.sweep("S", [name], claims={"ALPHA": [group([name])]})
    engine.on("query", "decline", reason="]]></failure>\x07\n::error::x")
    out = run(tree, engine, "--gtest_output=xml:junit.xml", code=1).out
    assert "\x1b" not in out and "\x07" not in out and "\n::error" not in out
    text = ET.parse(tmp_path / "junit.xml").find(".//failure").text
    assert '<script>&"\\x1b[2J' in text and "]]></failure>" in text


def test_junit_has_every_record_and_every_failed_guard(tree, engine, tmp_path):
    tree.sweep("S", ["held", "broken", "declined"], claims={"ALPHA": [group(["held", "broken"])]})
    engine.on("query", "decline", "broken").on("query", "decline", "declined")
    run(tree, engine, "--gtest_output=xml:out/junit.xml", "--require-engine", "BETA", code=1)
    root = ET.parse(tmp_path / "out/junit.xml").getroot()
    assert [root.get(name) for name in ("tests", "failures", "skipped")] == ["4", "2", "1"]
    assert {case.get("name").split()[0]: [child.tag for child in case] for case in root.iter("testcase")} == {
        "held": [],
        "broken": ["failure"],
        "declined": ["skipped"],
        "engine-not-checked": ["failure"],
    }
    assert os.listdir(tmp_path / "out") == ["junit.xml"]


def test_a_results_file_has_a_header_and_an_end(tree, engine):
    tree.single("A", claims={"ALPHA": HERE})
    header, record, end = run(tree, engine, "--filter=A*", code=0).lines
    assert (header["schema"], header["filter"], header["mode"]) == ("claimgate_results/1", "A*", "B")
    assert header["plugins"][0]["library_version"] == "7.7"
    assert header["plugins"][0]["engines"] == [
        {"name": "ALPHA", "arch": "gfx942", "raw_arch": "gfx942:xnack-", "version": "7.7"}
    ]
    assert (record["outcome"], record["sidecar"]) == ("held", "A/A.support.json")
    assert (end["type"], end["passed"], end["records"]) == ("end", True, 1)
    tree.single("A", claims={})
    assert run(tree, engine, code=0).lines[0]["tree_hash"] != header["tree_hash"]


def test_an_output_that_cannot_be_written_is_an_error(tree, engine):
    tree.single("A")
    result = claimgate("run", tree, "--plugin", engine.file, "--results", "/dev/full", code=2)
    assert "/dev/full: cannot write: No space left on device" in result.err


def test_engines_lists_what_is_loaded(engine):
    out = claimgate("engines", "--plugin", engine.file, "--plugin", "example", code=0).out
    rows = [line.split()[:3] for line in out.splitlines()]
    assert ["ALPHA", "gfx942", "linux"] in rows and ["EXAMPLE_ENGINE", "cpu", "linux"] in rows


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("--skip-graph-validation", "--max-level=applicability"),
        ("--gtest_color=yes", "--color=yes"),
        ("--gtest_filter=A.*", "--filter=A.*"),
        ("GTEST_FILTER=A.*", "--filter=A.*"),
        ("--gtest_repeat=2", "--repeat=2"),
        ("--vm=golden", "--verification-mode=golden"),
        ("HIPDNN_TEST_VERIFICATION_MODE=golden", "--verification-mode=golden"),
        ("--te=BETA", "--engine=BETA"),
        ("--test-engine=BETA", "--engine=BETA"),
        ("--tc=skip.toml", "--config=skip.toml"),
        ("--test-config=skip.toml", "--config=skip.toml"),
    ],
)
def test_upstream_flags_do_what_ours_do(tree, engine, tmp_path, theirs, ours):
    tree.single("A")
    tree.single("B")
    write_config(tmp_path / "skip.toml", entry("test_skips", "A.*"))
    engine.offer("BETA")

    def effect(*words, **variables):
        result = claimgate("--ta", engine.file, "--gd", tree, "--results=r.jsonl", *words, env=variables)
        return result.code, "\x1b[" in result.out, (tmp_path / "r.jsonl").read_text()

    given = effect(theirs) if theirs.startswith("--") else effect(**dict([theirs.split("=")]))
    assert given == effect(ours) != effect()


@pytest.mark.parametrize("flag", ["--validator", "--reference-executor"])
def test_upstream_flags_that_change_nothing_still_check_their_values(tree, flag):
    tree.single("A")
    assert run(tree, flag, "cpu", "--test-article", "example", code=0).outcomes() == {"A": "passed"}
    assert flag in run(tree, flag, "abacus", code=2).err


@pytest.mark.parametrize(
    "flags, advice",
    [
        ("--no-bundles", "--filter"),
        ("--fail-on-unsupported", "--write-support-claims"),
        ("--generate-support-matrix", "claimgate matrix"),
        ("--generate-support-matrix=m.md", "claimgate matrix"),
        ("--capture-bundles out", "claimgate import"),
        ("--benchmark-iterations 5", "does not time"),
        ("--graph-capture", "does not time"),
        ("--validator gpu", "use auto or cpu"),
        ("--gtest_output=json:x", "--results"),
        ("--jobs 0", "from 1"),
        ("--timeout soon", "not a number"),
        ("--allow mismatch", "only no-oracle"),
        ("--allow-removals", "--write-support-claims"),
        ("--max-level ful", 'did you mean "full"'),
    ],
)
def test_flags_that_are_refused_by_name(tree, flags, advice):
    error = claimgate("run", tree, *flags.split(), code=2).err
    assert flags.split()[0].split("=")[0] in error and advice in error


def test_usage_errors_exit_2(tree):
    assert 'did you mean "list"' in claimgate("lisst", code=2).err
    assert "--nonsense" in claimgate("run", tree, "--nonsense", code=2).err
    assert "ALLOW_BUNDLES" in claimgate("run", tree, env={"HIPDNN_TEST_ALLOW_BUNDLES": 0}, code=2).err
    assert "run" in claimgate("--help", code=0).out


def test_failures_of_different_causes_are_not_folded(tree):
    for rows in range(2, 8):
        tree.single(f"M{rows}", content=matmul_graph(rows, 3, 3))
    tree.single("Add")
    flags = python_engine("""
        @engine.op("Matmul")
        @engine.op("add")
        def kernel(a, b):
            if len(a) > 3:
                raise KeyError("tile") if len(a) > 5 else ValueError(f"{len(a)} rows")
            return a * 0
    """)
    text = run(tree, *flags, code=1).out
    assert (text.count("FAIL mismatch"), text.count("FAIL execution-failed")) == (2, 2)
    assert text.count("1 more case like it") == 3
