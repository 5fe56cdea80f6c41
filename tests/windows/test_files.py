"""Paths, line ends, and what the two platforms must agree on."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import (
    CONDA,
    HERE,
    ROOT,
    Tree,
    add_graph,
    canonical,
    claimgate,
    claims_in,
    group,
    require,
    run,
    write_json,
)
from wine import DRIVE_C, PACKAGE, PREFIX, PROGRAM, ScriptedPlugin, on_linux, windows_path

WRITE = "--write-support-claims"
EXAMPLE = ["--plugin", "example"]


def test_the_example_engines_claims_are_written_for_windows_and_enforced(tree):
    sidecar = tree.single("quick/Add")
    on_linux("run", tree, *EXAMPLE, WRITE)
    run(tree, *EXAMPLE, "--require-claims", code=1)
    run(tree, *EXAMPLE, WRITE, code=0)
    claims = {"EXAMPLE_ENGINE": {"cpu": ["linux", "windows"]}}
    assert sidecar.read_bytes() == canonical({"version": 1, "claims": claims}).encode()
    assert run(tree, *EXAMPLE, "--require-claims", code=0).outcomes() == {"quick/Add": "held"}

    broadcast = add_graph()
    broadcast["tensors"][0].update(dims=[1, 3])
    write_json(tree / "quick/Add/Add.json", broadcast)
    assert run(tree, *EXAMPLE, code=1).outcomes() == {"quick/Add": "claim-broken"}


@pytest.fixture
def awkward_tree():
    """C:\\Users\\Zoë 测试\\tree, which is also on drive D: and on the share \\\\server\\models."""
    home = DRIVE_C / "users" / "Zoë 测试"
    tree = Tree(home / "tree")
    (PREFIX / "dosdevices/unc/server").mkdir(parents=True, exist_ok=True)
    for name in ("d:", "unc/server/models"):
        (PREFIX / "dosdevices" / name).unlink(missing_ok=True)
        (PREFIX / "dosdevices" / name).symlink_to(home)
    yield tree
    shutil.rmtree(home)
    for name in ("d:", "unc/server/models"):
        (PREFIX / "dosdevices" / name).unlink()


@pytest.mark.parametrize(
    "spelling",
    [
        "C:\\Users\\Zoë 测试\\tree",
        "c:/users/zoë 测试/TREE/",
        "\\Users\\Zoë 测试\\tree",
        "C:Users\\Zoë 测试\\tree",
        ".\\Users\\..\\Users\\Zoë 测试\\tree\\",
        "D:\\tree",
        "\\\\server\\models\\tree",
    ],
)
def test_every_spelling_of_a_path_gives_the_same_keys(awkward_tree, spelling):
    sidecar = awkward_tree.sweep("quick/größe 😀", ["a"])
    shutil.copy(PACKAGE / "lib/claimgate/example.dll", awkward_tree.path.parent / "motör.dll")
    article = spelling.rstrip("\\/")[: -len("tree")] + "motör.dll"
    [record] = run(spelling, "--plugin", article, WRITE, cwd=DRIVE_C, code=0).records
    assert (record["key"], record["sidecar"]) == ("quick/größe 😀#a", "quick/größe 😀/support.json")
    assert claims_in(sidecar) == {"EXAMPLE_ENGINE": [group(["a"], {"cpu": ["windows"]})]}
    assert sorted(os.listdir(sidecar.parent)) == ["graph.template.json", "support.json", "sweep.json"]


def test_lint_and_import_work_on_a_share(awkward_tree):
    share = "\\\\server\\models"
    awkward_tree.single("quick/A", claims={"EXAMPLE_ENGINE": {"cpu": ["windows"]}}).write_text("{")
    assert "A.support.json:1:" in claimgate("lint", f"{share}\\tree\\quick\\A\\A.json", code=1).out
    claimgate("import", f"{share}\\tree\\quick\\A\\A.json", "--into", f"{share}\\copy", code=0)
    assert len(claimgate("list", f"{share}\\copy", code=0).out.splitlines()) == 1


def test_variables_are_unicode_too(awkward_tree):
    awkward_tree.single("Ünï")
    variables = {"HIPDNN_TEST_GOLDEN_DATA_DIR": awkward_tree}
    assert claimgate("list", env=variables, code=0).out.startswith("Ünï")


def test_a_star_in_an_argument_is_not_matched_against_files(tree, tmp_path):
    tree.single("Add")
    (tmp_path / "Add.txt").touch()
    assert run(tree, *EXAMPLE, "--filter", "Add*", code=0).outcomes() == {"Add": "passed"}


def test_all_that_is_written_has_lf_line_ends(tree, engine, tmp_path):
    sidecar = tree.sweep("S", ["a", "b"], claims={"ALPHA": [group(["b"])]})
    for file in sidecar.parent.iterdir():
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    outputs = ["--results", "out/results.jsonl", "--gtest_output=xml:out/junit.xml"]
    engine.on("query", "decline", "b")
    result = claimgate("run", tree, "--plugin", engine.file, WRITE, *outputs, code=1)
    assert sorted(os.listdir("out")) == ["junit.xml", "results.jsonl"]
    texts = [result.out, claimgate("--help").out, claimgate("lisst").err]
    texts += [file.read_bytes().decode() for file in [sidecar, *(tmp_path / "out").iterdir()]]
    assert all("\n" in text and "\r" not in text for text in texts)


def test_both_platforms_read_a_tree_alike(tree, tmp_path):
    tree.sweep("quick/S é", ["b", "a"])
    tree.single("quick/Z")
    tree.single("quick/a")
    on_linux("run", tree, *EXAMPLE, "--results", "linux.jsonl")
    header, *records, _ = map(json.loads, (tmp_path / "linux.jsonl").read_text().splitlines())
    result = run(tree, *EXAMPLE, code=0)
    assert result.lines[0]["tree_hash"] == header["tree_hash"]
    assert result.records == [{**record, "platform": "windows"} for record in records]


def test_the_command_to_repeat_a_failure_runs_in_powershell(tmp_path):
    powershell = CONDA / "powershell" / "bin" / "pwsh"
    require(powershell.exists(), "PowerShell")
    tree = Tree(tmp_path / "it's Zoë’s $HOME; `a` (b) @c,d")
    tree.single("Broken", claims={"ALPHA": HERE})
    tree.single("Other")
    engine = ScriptedPlugin(tmp_path / "a&b", "alpha", ["ALPHA"]).on("query", "decline", "Broken")
    out = run(tree, engine, env={"HIP_VISIBLE_DEVICES": "1,0"}, code=1).out
    [repeat] = [line.split(maxsplit=1)[1] for line in out.splitlines() if line.split()[:1] == ["repeat"]]

    # This PowerShell is Linux's, so the program's path is made to stand for starting it under Wine.
    start = f"$env:HIP_VISIBLE_DEVICES; $args; wine '{windows_path(PROGRAM)}' @args; exit $LASTEXITCODE"
    script = f"function Start-It {{ {start} }}\n" + repeat.replace(f"'{windows_path(PROGRAM)}'", "'Start-It'")
    (tmp_path / "repeat.ps1").write_text(script)
    quiet = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off", "HOME": str(tmp_path)}
    quiet["DOTNET_ROOT"] = str(CONDA / "powershell" / "lib" / "dotnet")
    done = subprocess.run(
        [powershell, "-NoProfile", "-File", "repeat.ps1"],
        env=os.environ | quiet,
        capture_output=True,
        text=True,
    )
    assert done.stdout.splitlines()[:3] == ["1,0", "run", windows_path(tree)], done.stderr
    assert done.returncode == 1 and "1 case of" in done.stdout and "FAIL claim-broken" in done.stdout


def test_a_sidecar_that_is_read_only_or_held_open_is_named_and_left_whole(tree, engine, tmp_path):
    read_only, held, free = (tree.single(name, claims={"OTHER": HERE}) for name in "ABC")
    read_only.chmod(0o444)
    before = tree.snapshot()
    # cmd.exe keeps a file open while it is a command's input.
    start = f'"{windows_path(PROGRAM)}" run tree --plugin plugins\\alpha.dll {WRITE}'
    (tmp_path / "hold.bat").write_text(f"%START% < {windows_path(held)}\n")
    done = subprocess.run(
        ["wine", "cmd", "/c", "hold.bat"], env=os.environ | {"START": start}, capture_output=True
    )
    assert b"A.support.json: cannot write: the file is read-only" in done.stdout
    assert b"B.support.json: cannot write" in done.stdout
    assert {name for name, content in tree.snapshot().items() if content != before.get(name)} == {
        str(free.relative_to(tree.path))
    }


def test_the_reference_gives_what_it_gives_on_linux(tmp_path):
    shutil.copytree(PACKAGE / "share/claimgate/suite/quick", tmp_path / "suite")
    on_linux("golden", "write", "suite")
    claimgate("golden", "check", "suite", code=0)


def test_a_path_that_starts_with_a_slash_is_no_flag(tree):
    tree.single("Add")
    assert claimgate("list", tree.path.as_posix(), code=0).out.startswith("Add")


def test_onnx_is_imported_as_on_linux(tmp_path):
    model = shutil.copy(ROOT / "examples/import/transformer.onnx", tmp_path / "modèle.onnx")
    words = ["import", Path(model), "--dim=batch=2", "--into"]
    claimgate(*words, "here", env={"WINEPATH": CONDA / "windows-python"}, code=0)
    on_linux(*words, "there")
    assert Tree(tmp_path / "here").snapshot() == Tree(tmp_path / "there").snapshot() != {}
