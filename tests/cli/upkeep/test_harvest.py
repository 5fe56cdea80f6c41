"""claimgate harvest."""

import gzip
import io
import json
import lzma
import random
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest
from harness import HERE, Tree, add_graph, canonical, claimgate, claims_in, command, group, run, write_json

TAG = "[[HIPDNN_SUPPORT_OBS]] "
EMIT = "--emit-support-observations"


def seen(bundle, verdict="supported", at="2026-01-01T00:00:00Z", **more):
    cell = {"bundle": bundle, "engine": "ALPHA", "arch": "gfx942", "platform": "linux"}
    rest = {"verdict": verdict, "enforcement_level": "full", "timestamp": at}
    return json.dumps({"schema": "support_observation/1", **cell, **rest, **more}, ensure_ascii=False)


def harvest(tree, lines, *flags, code=0):
    return claimgate("harvest", tree, "-", *flags, input="\n".join(lines).encode(), code=code)


def git(*arguments, **options):
    subprocess.run(["git", *arguments], check=True, capture_output=True, **options)


def cells(sidecar):
    return {
        (case, engine, arch, platform)
        for engine, groups in (claims_in(sidecar) if sidecar.exists() else {}).items()
        for one in groups
        for case in one["cases"]
        for arch, platforms in one["support"].items()
        for platform in platforms
    }


def claimed(sidecar):
    return {cell[0] for cell in cells(sidecar)}


def test_shards_and_archs_harvest_to_what_write_runs_give(tree, engine, tmp_path):
    tree.single("quick/A")
    tree.sweep("quick/S", {"a": "full", "b": "buildable", "no": "full", "wrong": "full", "odd": "full"})
    written = Tree(shutil.copytree(tree.path, tmp_path / "written"))
    engine.on("execute", "wrong", "wrong").on("query", "error", "odd")
    for arch in ["gfx90a", "gfx942"]:
        engine.offer({"name": "ALPHA", "arch": arch})
        run(written, engine, "--write-support-claims")
        for shard in [1, 2]:
            log = run(tree, engine, "--shard", f"{shard}/2", EMIT, "seen.jsonl").out
            (tmp_path / f"{arch}.{shard}.log").write_text(log)
        engine.on("query", "decline", "no")
    result = claimgate("harvest", tree, *tmp_path.glob("*.log"), "--apply", code=0)
    assert tree.snapshot() == written.snapshot()
    assert "Added 7 claims in 2 sidecars; 0 rest on acceptance alone." in result.err
    assert "2 cells accepted, but failed higher up (first: quick/S#wrong)" in result.err
    assert claimgate("harvest", tree, "seen.jsonl", code=0).out == ""


@pytest.mark.parametrize("repository, start_in", [(True, "."), (True, "tree"), (False, ".")])
def test_the_patch_applies_and_nothing_is_written_without_apply(tree, tmp_path, repository, start_in):
    names = ['a b/é"x', "Marked", "Unended", "Wide"]
    sidecars = [tree.single(name, claims={"OTHER": HERE} if name != names[0] else None) for name in names]
    text = sidecars[1].read_text()
    sidecars[1].write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    sidecars[2].write_text(text.strip())
    sidecars[3].write_bytes(text.encode("utf-16"))
    if repository:
        git("init")
    before = tree.snapshot()
    (tmp_path / "log").write_text("\n".join(map(seen, names)))
    words = command("harvest", tree, tmp_path / "log")
    patch = subprocess.run(words, cwd=start_in, capture_output=True, check=True).stdout
    assert tree.snapshot() == before
    git("apply", input=patch, cwd=start_in)
    assert claims_in(sidecars[0]) == {"ALPHA": HERE}
    both = canonical({"version": 1, "claims": {"ALPHA": HERE, "OTHER": HERE}}).encode()
    assert [sidecar.read_bytes() for sidecar in sidecars[1:]] == [both] * 3


def test_one_new_claim_is_one_line_of_patch(tree):
    ids = [f"c{i:03}" for i in range(200)]
    others = [group(set(ids) - {"c050", "c150"})]
    tree.sweep("S", ids, claims={"ALPHA": others, "BETA": others})
    patch = harvest(tree, [seen("S#c050"), seen("S#c150")]).out.splitlines()[3:]
    assert [line.replace(" ", "") for line in patch if line[0] in "+-"] == ['+"c050",', '+"c150",']


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(content):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        (member := tarfile.TarInfo("log")).size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def decorated(text, pattern):
    return "".join(pattern.format(line) for line in text.splitlines()).encode()


FORMS = {
    "bare": lambda t: t.replace(TAG, "").encode("utf-8-sig"),
    "bare, with no line ends": lambda t: t.replace(TAG, "{job} ").replace("\n", "").encode(),
    "ctest in actions": lambda t: decorated(t, "2026-01-01T00:00:00.1234567Z 12: {}\r\n"),
    "colour": lambda t: decorated(t.replace("] {", "]\x1b[0m {\x1b[1;32m"), "\x1b[0K{{job}} {}\x1b[0m }}\n"),
    "powershell": lambda t: t.replace("\n", "\r\n").encode("utf-16"),
    "unmarked big-endian": lambda t: t.encode("utf-16-be"),
    "gzip": lambda t: gzip.compress(t[:999].encode()) + gzip.compress(t[999:].encode()),
    "xz": lambda t: lzma.compress(t.encode()),
    "zip": lambda t: zipped({"d/": "", "d/empty": "", "../é.gz": gzip.compress(t.encode("utf-16"))}),
    "tar of zip": lambda t: tarred(zipped({"1_job.txt": t})),
    "endless line": lambda t: b"\xff progress\r" * 400_000 + t.encode(),
    "killed job": lambda t: (t[:80] + t + t[:80]).encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_logs_as_ci_services_hand_them_over(tree, tmp_path, form):
    ids = [f"{'😀' * 40}#{i}" for i in range(400)]
    sidecar = tree.sweep("S#1", ids)
    log = FORMS[form]("".join(f"{TAG}{seen(f'S#1#{i}')}\nnoise\n" for i in ids))
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs" / "log").write_bytes(log)
    piped = claimgate("harvest", tree, "-", input=log, code=0)
    result = claimgate("harvest", tree, "logs", "--apply", code=0)
    assert claimed(sidecar) == set(ids) and result.out == piped.out
    assert ("2 records cut off or malformed" in result.err) == (form == "killed job")


@pytest.mark.parametrize("pack", [gzip.compress, lambda text: zipped({"a": text})])
def test_a_damaged_archive_is_an_error_and_nothing_is_written(tree, pack):
    sidecar = tree.single("A")
    whole = pack("\n".join(seen("A", run_id=i) for i in range(3000)).encode())
    Path("cut").write_bytes(whole[: len(whole) // 2])
    assert "error: cut" in claimgate("harvest", tree, "cut", "--apply", code=2).err
    assert not sidecar.exists()


def test_inputs_that_say_nothing_fail(tree):
    tree.single("A")
    assert "hold no observation" in harvest(tree, ["just a log"], code=1).err
    assert "gone: no such file" in claimgate("harvest", tree, "gone", code=2).err


@pytest.mark.parametrize("order", [1, -1])
def test_the_newest_observation_wins_in_any_order(tree, order):
    early, late = "2026-01-01T13:00:00+02:00", "2026-01-01T11:00:00.5Z"
    histories = {
        "gained": [{"verdict": "declined", "at": early}, {"at": late}],
        "lost": [{"at": early}, {"verdict": "declined", "at": late}],
        "tie": [{}, {"verdict": "declined"}],
        "flaky": [{"at": early}, {"verdict": "unknown", "at": late}],
        "repaired": [{"held": "no", "at": early}, {"held": "yes", "at": late}],
        "still wrong": [{"held": "no", "at": early}, {"held": "not-run", "at": late}],
        "undated": [{"at": "yesterday"}, {"verdict": "declined"}],
    }
    sidecar = tree.sweep("S", list(histories))
    harvest(tree, [seen(f"S#{i}", **one) for i in histories for one in histories[i]][::order], "--apply")
    assert claimed(sidecar) == {"gained", "flaky", "repaired"}


def test_only_what_held_at_todays_level_is_confirmed(tree):
    levels = {"held": "full", "asked": "full", "raised": "full", "shallow": "applicability", "skip": "full"}
    sidecar = tree.sweep("S", levels)
    rejected = tree.single("R", expected_rejection=True)
    lines = [seen("S#held", held="yes"), seen("S#asked"), seen("S#shallow"), seen("S#skip", held="skipped")]
    lines += [seen("S#raised", held="yes", enforcement_level="buildable"), seen("R")]
    assert "Proposed 4 claims in 1 sidecar; 2 rest on acceptance alone" in harvest(tree, lines).err
    harvest(tree, lines, "--confirmed-only", "--apply")
    assert claimed(sidecar) == {"held", "shallow"} and not rejected.exists()


def test_a_graph_that_changed_since_is_not_proposed(tree, engine):
    edited, reformatted = tree.single("A"), tree.single("B")
    run(tree, engine, EMIT, "seen", code=0)
    write_json(tree / "A/A.json", add_graph("A", dims=(5, 5)))
    (tree / "B/B.json").write_text(json.dumps(add_graph("B")))
    report = claimgate("harvest", tree, "seen", "--apply", code=0).err
    assert "1 cell whose graph has changed since (A)" in report and "not observed: A" in report
    assert reformatted.exists() and not edited.exists()


def test_a_record_is_never_a_path_nor_a_name_that_a_sidecar_cannot_hold(tree, tmp_path):
    outside = Tree(tmp_path / "outside")
    outside.single("A")
    tree.single("A")
    tree.sweep("S", ["a"])
    before = (tree.snapshot(), outside.snapshot())
    lines = [seen(key) for key in ["../outside/A", str(outside / "A"), "./A", "S", "S#", "S#b", "\x1b[2J"]]
    lines += [seen("A", engine="*"), seen("A", arch=""), seen("A", platform="mac"), seen("A", "maybe")]
    report = harvest(tree, [*lines, seen("A", schema="support_observation/2")], "--apply").err
    assert (tree.snapshot(), outside.snapshot()) == before
    for count in [
        "5 records of a bundle that",
        "2 cells of a case that",
        "4 records cut",
        "1 record of a schema",
    ]:
        assert count in report


def test_coverage_names_what_was_not_observed(tree):
    ids = [f"c{i:02}" for i in range(15)]
    tree.sweep("S", ids, claims={"ALPHA": [group(["c00", "c14"], {"gfx90a": ["windows"]})]})
    lines = [seen("S#c00", "declined"), seen("S#c01"), seen("S#c02", "unknown")]
    report = harvest(tree, lines).err
    assert "gfx90a/windows: observed 0 of 2 claim-bearing cases" in report
    assert "gfx942/linux: observed 1 of 2 claim-bearing cases, and 2 of all 15 cases" in report
    assert "cases\n    not observed: S#c14\n    not observed: S#c02\n" in report and "and 3 more" in report
    assert harvest(tree, lines, "--list-unobserved").err.count("not observed") == 13


def test_a_sidecar_that_does_not_load_is_left_whole_and_the_rest_are_written(tree):
    broken, fine = tree.single("A"), tree.single("B")
    broken.write_text("{ half")
    assert str(broken) in harvest(tree, [seen("A"), seen("B")], "--apply", code=1).err
    assert broken.read_text() == "{ half" and claims_in(fine) == {"ALPHA": HERE}


@pytest.mark.parametrize("seed", range(4))
def test_harvest_never_removes_a_cell_and_its_patch_is_what_apply_writes(tree, tmp_path, seed):
    pick = random.Random(seed)
    ids = [f"c{i}" for i in range(pick.choice([3, 30]))]
    sidecar = tree.sweep("S", ids)
    twin = shutil.copytree(tree.path, tmp_path / "twin")
    for _ in range(6):
        axes = [ids, "AB", ["x", "y"], ["linux", "windows"]]
        verdicts = {
            tuple(map(pick.choice, axes)): pick.choice(["supported", "declined", "unknown"])
            for _ in range(25)
        }
        lines = [seen(f"S#{c}", v, engine=e, arch=a, platform=p) for (c, e, a, p), v in verdicts.items()]
        before = cells(sidecar)
        git("apply", "--allow-empty", input=harvest(tree, lines).out.encode())
        assert cells(sidecar) == before | {cell for cell in verdicts if verdicts[cell] == "supported"}
        harvest(twin, lines, "--apply")
        assert (twin / "S/support.json").read_bytes() == sidecar.read_bytes()


def test_nothing_is_proposed_for_macos(tree):
    sidecar = tree.single("A")
    result = harvest(tree, [seen("A", platform="macos")], "--apply")
    assert "cannot have claims" in result.err and not sidecar.exists()
