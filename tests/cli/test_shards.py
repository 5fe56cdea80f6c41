"""--shard, merge and --min-cases."""

import json
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest
from harness import HERE, claimgate, group, run, write_json

IDS = [f"case{i}" for i in range(40)]


@pytest.fixture
def grown(tree):
    tree.sweep("quick/S", IDS, "applicability", claims={"ALPHA": [group(IDS[:30])]})
    tree.sweep("quick/S/Inner", ["z", "a"], "buildable")
    for name in ("S!", "S$", "T"):  # Around "#" in the order of keys.
        tree.single(f"quick/{name}", claims={"ALPHA": HERE})
    tree.single("standard/U")
    return tree


def shard(tree, engine, number, count, *flags, name="shard"):
    file = Path(f"{name}{number}.jsonl")
    claimgate("run", tree, "--plugin", engine.file, "--shard", f"{number}/{count}", "--results", file, *flags)
    return file


def shards(tree, engine, count, *flags, **options):
    return [shard(tree, engine, number, count, *flags, **options) for number in range(1, count + 1)]


def listed(tree, *flags, **variables):
    return claimgate("list", tree, *flags, env=variables, code=0).out.splitlines()


def test_shards_split_the_cases_by_a_hash_that_never_changes(grown):
    parts = [listed(grown, "--shard", f"{number}/3") for number in (1, 2, 3)]
    assert sorted(sum(parts, [])) == sorted(listed(grown))

    def shard_of(key):
        fnv = 0xCBF29CE484222325
        for byte in key.encode():
            fnv = (fnv ^ byte) * 0x100000001B3 % 2**64
        return ((fnv ^ fnv >> 32) * 0x9E3779B97F4A7C15 % 2**64 >> 32) % 3

    assert [{shard_of(line.split("\t")[0]) for line in part} for part in parts] == [{0}, {1}, {2}]


def test_the_shard_can_come_from_the_environment(grown):
    second = listed(grown, "--shard", "2/3")
    assert listed(grown, GTEST_TOTAL_SHARDS=3, GTEST_SHARD_INDEX=1) == second
    assert listed(grown, "--shard", "auto", CI_NODE_TOTAL=3, CI_NODE_INDEX=2) == second
    slurm = {
        f"SLURM_ARRAY_TASK_{name}": n for name, n in dict(ID=12, MIN=10, MAX=14, STEP=2, COUNT=3).items()
    }
    assert listed(grown, "--shard", "auto", **slurm) == second
    assert listed(grown, **slurm) == listed(grown)
    with_gaps = {**slurm, "SLURM_ARRAY_TASK_MAX": 20}
    assert "gaps" in claimgate("list", grown, "--shard", "auto", env=with_gaps, code=2).err


@pytest.mark.parametrize("text", ["0/2", "3/2", "1", "1/0", "auto"])
def test_a_shard_that_does_not_exist_is_refused(grown, text):
    assert "--shard" in claimgate("list", grown, "--shard", text, code=2).err


def test_only_a_shard_that_the_split_left_empty_passes(tree, engine):
    tree.single("A", claims={"ALPHA": HERE})
    results = [run(tree, engine, "--shard", f"{n}/2", "--require-engine", "ALPHA", code=0) for n in (1, 2)]
    assert sorted(len(result.records) for result in results) == [0, 1]
    assert run(tree, engine, "--shard", "1/2", "--filter=B*", code=1).guards == ["empty-query"]


def test_shards_merge_to_the_bytes_of_an_unsharded_run(grown, engine):
    write_json(
        grown / "quick/S/Inner/support.json", {"version": 1, "claims": {"ALPHA": [group(["gone", "lost"])]}}
    )
    (grown / "quick/T/T.json").write_text("{")
    engine.offer("ALPHA", "BETA").on("query", "decline", "case?5")
    outputs = lambda name: ["--results", f"{name}.out", f"--gtest_output=xml:{name}.xml"]  # noqa: E731
    whole = claimgate("run", grown, "--plugin", engine.file, *outputs("whole"), code=1)
    merged = claimgate(
        "merge", *reversed(shards(grown, engine, 4)), "--tree", grown, *outputs("merged"), code=1
    )
    assert merged.out[merged.out.index("\nFAIL") :] == whole.out[whole.out.index("\nFAIL") :]
    for suffix in ("out", "xml"):
        assert Path(f"merged.{suffix}").read_text() == Path(f"whole.{suffix}").read_text()


def without_line(index):
    def spoil(file):
        lines = file.read_text().splitlines(keepends=True)
        del lines[index]
        file.write_text("".join(lines))

    return spoil


@pytest.mark.parametrize(
    "spoil, complaint",
    [
        (Path.unlink, "shard 2/3 of gfx942/linux is missing"),
        (lambda f: f.write_text(""), "shard2.jsonl: the run never started"),
        (without_line(-1), "shard 2/3: shard2.jsonl: cut short"),
        (lambda f: f.write_bytes(f.read_bytes()[:-9]), "shard 2/3: shard2.jsonl: cut short"),
        (without_line(2), "results, but the file holds"),
        (without_line(0), "shard2.jsonl:1:1: this is not a results file"),
        (lambda f: f.write_text(Path("shard1.jsonl").read_text()), "shard 1/3 of gfx942/linux is repeated"),
        (lambda f: f.write_text(f.read_text() * 2), "more after the end marker"),
        (lambda f: f.write_text(f.read_text().replace("#case", "#other")), "shard 2/3: shard2.jsonl"),
    ],
)
def test_a_spoilt_shard_fails_the_merge(grown, engine, spoil, complaint):
    files = shards(grown, engine, 3)
    claimgate("merge", *files, code=0)
    spoil(files[1])
    out = claimgate("merge", *files, "--results", "merged.out", code=1).out
    assert "FAIL incomplete-results" in out and complaint in out
    claimgate("merge", "merged.out", code=1)


def test_each_field_of_a_header_may_be_wrong(grown, engine):
    header, rest = shard(grown, engine, 1, 1, "--filter=quick*:standard*").read_text().split("\n", 1)
    for key in json.loads(header).keys() - {"type", "claimgate"}:
        Path("spoilt.jsonl").write_text(json.dumps(json.loads(header) | {key: 0.5}) + "\n" + rest)
        assert "spoilt.jsonl:1:" in claimgate("merge", "spoilt.jsonl", code=1).out, key


@pytest.mark.parametrize("resave", [str.rstrip, lambda text: text.replace("\n", " \r\n\r\n")])
def test_line_ends_and_blank_lines_do_not_spoil_a_shard(grown, engine, resave):
    file = shard(grown, engine, 1, 1)
    clean = claimgate("merge", file, code=0).out
    file.write_text(resave(file.read_text()))
    assert claimgate("merge", file, code=0).out == clean


def test_shards_of_different_runs_do_not_merge(grown, engine):
    first = shard(grown, engine, 1, 2)
    for flags, what in [
        (["--filter=quick*"], "filter"),
        (["--tier", "quick"], "tier"),
        (["--plugin", "example"], "engines"),
        (["--max-level", "buildable"], "--max-level"),
        (["--verification-mode", "cpu"], "verification flags"),
        (["--enforce-support-claims=false"], "--enforce-support-claims"),
    ]:
        assert (
            f"differ in their {what}"
            in claimgate("merge", first, shard(grown, engine, 2, 2, *flags), code=1).out
        )
    grown.single("quick/New")
    assert "differ in their tree" in claimgate("merge", first, shard(grown, engine, 2, 2), code=1).out


def test_with_a_tree_every_selected_case_needs_a_result(grown, engine):
    files = shards(grown, engine, 2, "--filter=quick*")
    claimgate("merge", *files, "--tree", grown, code=0)
    grown.single("quick/New")
    out = claimgate("merge", *files, "--tree", grown, code=1).out
    assert "1 selected case has no result; the first is quick/New" in out


def test_several_archs_merge_at_once_each_complete_on_its_own(grown, engine):
    first = shards(grown, engine, 2)
    second = shards(grown, engine.offer({"name": "ALPHA", "arch": "gfx90a"}), 3, name="other")
    flags = ["--gtest_output=xml:all.xml", "--emit-support-observations=seen.jsonl"]
    assert "46 cases of" in claimgate("merge", *first, *second, "--tree", grown, *flags, code=0).out
    assert ET.parse("all.xml").getroot().get("tests") == "92"
    seen = [json.loads(line) for line in Path("seen.jsonl").read_text().splitlines()]
    assert len({(line["bundle"], line["arch"]) for line in seen}) == len(seen) == 92

    assert "shard 3/3 of gfx90a/linux is missing" in claimgate("merge", *first, *second[:2], code=1).out
    assert (
        "on gfx90a/linux: --require-claims"
        in claimgate("merge", *first, *second, "--require-claims", code=1).out
    )


def test_floors_hold_for_a_run_and_for_a_merge_but_not_for_a_shard(grown, engine):
    run(grown, engine, "--min-cases", "quick=45", "--min-cases", "standard=1", code=0)
    result = run(grown, engine, "--min-cases", "quick=46", "--min-cases", "full=1", code=1)
    assert (
        result.guards == ["too-few-cases"] * 2
        and "the quick tier has 45 cases; its floor is 46" in result.out
    )
    run(grown, engine, "--shard", "1/2", "--min-cases", "quick=45", code=0)
    files = shards(grown, engine, 2)
    claimgate("merge", *files, "--min-cases", "quick=45", code=0)
    assert "too-few-cases" in claimgate("merge", *files, "--min-cases", "quick=46", code=1).out


def test_a_merge_never_overwrites_its_input(grown, engine):
    [file] = shards(grown, engine, 1)
    assert "both an input and an output" in claimgate("merge", file, "--results", file, code=2).err
    claimgate("merge", file, code=0)
