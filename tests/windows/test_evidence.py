"""A tester on Windows, and a maintainer on Linux."""

import json
import shutil

import pytest
from evidence_harness import Evidence, adding_only
from harness import Tree, claimgate, claims_in, run
from test_evidence_privacy import everything_in, spellings
from wine import DRIVE_C, ScriptedPlugin, on_linux, through_cmd, windows_path


def inspected_archive_in(folder):
    [path] = folder.glob("claimgate-evidence-*.zip")
    assert "The archive is intact" in on_linux("evidence", "inspect", path)
    return Evidence(path, "")


def test_an_archive_made_here_is_inspected_and_harvested_on_linux(tree, tmp_path):
    sidecar = tree.single("quick/Größe")
    on_linux("run", tree, "--plugin", "example", "--write-support-claims")
    flags = ["--backend", "EXAMPLE_ENGINE", "--plugin", "example", "--gd", tree]
    claimgate("evidence", "bundle", *flags, code=0)
    made = inspected_archive_in(tmp_path)
    assert made.verdicts == {"cpu": "PASS", "EXAMPLE_ENGINE": "PASS"}
    assert "(Wine)" in made.text("diagnostics.json")
    assert not any(b"\r" in content for content in made.members.values())
    claimgate("evidence", "inspect", made.path, code=0)

    on_linux("harvest", tree, made.path, "--apply")
    assert claims_in(sidecar) == {"EXAMPLE_ENGINE": {"cpu": ["linux", "windows"]}}
    run(tree, "--plugin", "example", "--require-claims", code=0)


@pytest.fixture
def home():
    folder = DRIVE_C / "users" / "Zqx Zoë"
    yield folder
    shutil.rmtree(folder)


def test_no_spelling_of_a_private_path_gets_into_an_archive(home):
    temporary, work = home / "zqx-temp", home / "zqx.work"
    temporary.mkdir(parents=True)
    paths = [windows_path(folder).replace("users", "Users") for folder in (home, temporary, work)]
    chatter = [spelled for path in paths for spelled in spellings(path) + spellings(path.lower())]
    chatter += [f"\\\\?\\{paths[0]}", "C:\\Users\\ZQXZO~1\\AppData", "zqxpc\\zqxname"]
    engine = ScriptedPlugin(home, "alpha", ["ALPHA"]).on("execute", "print", reason="\n".join(chatter))
    engine.on("execute", "shell", command="echo temp is %TEMP%& echo home is %USERPROFILE%")
    engine.on("execute", "error")
    Tree(work / "tree").single("A")

    variables = {"USERPROFILE": paths[0], "TEMP": paths[1], "TMP": paths[1]}
    variables |= {"USERNAME": "zqxname", "COMPUTERNAME": "ZQXPC"}
    arguments = ["evidence", "bundle", "--backend", "ALPHA", *adding_only(engine), "--gd", "tree"]
    assert through_cmd(*arguments, variables=variables, cwd=work).returncode == 1
    made = inspected_archive_in(work)

    assert not [line for line in everything_in(made).splitlines() if b"zqx" in line]
    log = made.text("smoke_ALPHA.log")
    assert all(label in log for label in ("temp is $TMP", "home is $HOME", "$CWD", "$HOST\\$USER"))
    assert not list(temporary.iterdir())


def test_the_probe_knows_the_machine():
    probe = json.loads(claimgate("evidence", "probe", "--json", "--plugin", "example", code=0).out)
    assert "sse4_2" in json.dumps(probe) and "Windows 10" in json.dumps(probe)
    assert "EXAMPLE_ENGINE" in probe["bundle_command"]
