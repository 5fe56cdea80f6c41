"""What must stay out of an archive, however it is spelled."""

import gzip
import json
import socket
import tarfile
import unicodedata
import zipfile
from urllib.parse import quote

import pytest
from evidence_harness import Checkout, adding_only, bundle, scores, without_tools
from harness import ScriptedPlugin, Tree, claimgate

UUID = "8f6c1d2e-77aa-4b3c-9d10-0123456789ab"


def everything_in(made):
    stored = made.path.read_bytes()
    unzipped = gzip.decompress(stored) if made.path.suffix == ".gz" else b""
    return b"\n".join([stored, unzipped, *made.members.values()]).lower()


def spellings(text):
    once = json.dumps(text)
    return [
        *(text, text.upper(), once, json.dumps(once), once.replace("/", "\\/"), quote(text, safe="")),
        *(text.replace("/", "\\"), text.replace("\\", "/"), repr(text.encode()), json.dumps("\n" + text)),
        text.encode("ascii", "xmlcharrefreplace").decode(),
        f"\x1b[31m{text}\x1b[0m",
    ]


@pytest.fixture
def marked(tmp_path):
    """A tester whose every private name holds "zqx"."""
    folders = {"HOME": tmp_path / "zqx-höme", "TMPDIR": tmp_path / "zqx tmp", "PWD": tmp_path / "zqx.cwd"}
    for folder in folders.values():
        folder.mkdir()
    names = {"USER": "zqxuser", "LOGNAME": "zqx", "HOSTNAME": "zqxhost.zqxlab.example"}
    variables = {"API_TOKEN": "zqxsecret", "CUDA_TOKEN": "zqxsecret", "GITHUB_RUN_ID": "zqxrun"}
    listed = {"CUDA_VISIBLE_DEVICES": f"GPU-{UUID}", "OMP_NUM_THREADS": "1"}
    private = [*map(str, folders.values()), *names.values(), "zqxhost", "zqxlab.example"]
    chatter = [spelled for text in private for spelled in spellings(text)]
    chatter += [f"on GPU-{UUID}", "Serial Number: zqx123-4", "GPU-0123456789abcdef"]
    return {**folders, **names, **variables, **listed}, chatter


@pytest.mark.parametrize("form", ["tar.gz", "zip"])
def test_no_marker_gets_into_an_archive_about_engines(marked, form, monkeypatch):
    monkeypatch.delenv("ONEDNN_MAX_CPU_ISA", raising=False)
    env, chatter = marked
    engine = ScriptedPlugin(env["HOME"], "zqxuser", ["ALPHA", {"name": "ZQXUSER_1", "arch": "zqxhost"}])
    engine.on("execute", "print", reason="\n".join(chatter))
    engine.on("execute", "error", reason="\n".join(chatter[::12]))
    tree = Tree(env["PWD"] / "tree")
    tree.single("zqxuser_case")
    tree.single("broken", content={"nodes": "zqxuser"})
    flags = [*adding_only(engine), "--tree", "tree", "--format", form]
    made = bundle("ALPHA", "ZQXUSER_1", flags=flags, env=env, cwd=env["PWD"], code=1)

    for marker in ("zqx", UUID, "0123456789abcdef"):
        assert marker.encode() not in everything_in(made)
    for label in ("$HOME", "$TMP", "$CWD", "$USER", "$HOST", "$UUID", "$SERIAL"):
        assert label in made.text("smoke_ALPHA.log") and label in made.text("failures_ALPHA.jsonl")
    assert "smoke_USER_1.log" in made.members
    assert made.diagnostics["environment"] == {"CUDA_VISIBLE_DEVICES": "GPU-$UUID", "OMP_NUM_THREADS": "1"}


def test_no_marker_gets_into_an_archive_about_vmaf(marked, tmp_path):
    env, chatter = marked
    vmaf = Checkout(tmp_path / "zqxrepo")
    chatter += [*spellings(str(vmaf.root)), socket.gethostname()]
    provenance = {**{text: [text] for text in chatter}, "Serial Number": "zqx9"}
    vmaf.plan("cpu", {**scores(), "provenance": provenance}, 'echo "$@"; cat "$out" >&2')
    vmaf.plan("hip", "\n".join(chatter).encode() + str(env["HOME"]).encode("latin-1"))
    vmaf.plan("sycl", "zqxuser at zqxhost".encode("utf-16-le"))
    made = vmaf.bundle("hip", "sycl", env=env, code=1)

    assert made.verdicts["cpu"] == "PASS"
    assert b"zqx" not in everything_in(made).replace(b"\0", b"")
    assert made.text("smoke_hip.log").count("\n$HOST") > 0
    assert socket.gethostname() not in made.text("smoke_hip.log").split() or "localhost" in chatter[-1]
    assert len(json.loads(made.members["smoke_cpu.json"])["provenance"]) == len(provenance)
    probed = claimgate("evidence", "probe", "--json", "--subject", "vmaf", env=env, cwd=vmaf.root, code=0)
    assert "zqx" not in probed.out


@pytest.mark.parametrize("padding", [0, 5, 10])
def test_no_part_of_a_name_is_left_where_long_text_is_cut(engine, padding):
    text = "." * padding + "zqxzqxzqxzqx1\n" * 400 + "." * padding
    engine.on("build", "print", reason=text).on("build", "error", reason=text)
    made = bundle("ALPHA", flags=adding_only(engine), env={"USER": "zqxzqxzqxzqx1"}, code=1)
    assert set(made.text("smoke_ALPHA.log").split()) >= {"$USER", "..."}
    assert not {"z", "q"} & set(made.text("smoke_ALPHA.log"))


def redacted(vmaf, lines, env, flags=()):
    vmaf.plan("cpu", {**scores(), "lines": lines})
    return json.loads(vmaf.bundle("cpu", flags=flags, env=env, code=0).members["smoke_cpu.json"])["lines"]


def test_every_spelling_of_a_windows_path(tmp_path):
    env = {
        "USERPROFILE": r"C:\Users\Zoë Quist",
        "USERNAME": "zq",
        "COMPUTERNAME": "DESKTOP-ZQ77",
        "TEMP": r"D:\scratch\t",
    }
    expected = {
        r"C:\Users\Zoë Quist\a.dll": r"$HOME\a.dll",
        "c:/users/zoë quist/a": "$HOME/a",
        r"C:\USERS\ZOË QUIST": "$HOME",
        r"C:\\Users\\Zo\u00eb Quist\\a": r"$HOME\\a",
        r"C:\\\\Users\\\\Zo\\u00EB Quist": "$HOME",
        r"\\?\C:\Users\Zoë Quist": r"\\?\$HOME",
        "file:///C:/Users/Zo%C3%AB%20Quist/a": "file:///$HOME/a",
        r"/mnt/c/Users/Zoë\ Quist/a": "/mnt$HOME/a",
        r"\Users\Zoë Quist": "$HOME",
        r"C:\Users\ZOQUIS~1\AppData": r"C:\Users\$USER\AppData",
        r"d:/Scratch\T\x": r"$TMP\x",
        r"desktop-zq77\zq": r"$HOST\$USER",
    }
    assert redacted(Checkout(tmp_path / "vmafx"), list(expected), env) == list(expected.values())


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_a_name_is_found_composed_or_decomposed(tmp_path, form):
    name = unicodedata.normalize(form, "Nguyễn한")
    lines = [
        f"by {unicodedata.normalize(written, text)}."
        for written in ("NFC", "NFD")
        for text in (name, name.upper())
    ]
    assert redacted(Checkout(tmp_path / "vmafx"), lines, {"USER": name}) == ["by $USER."] * 4


def test_what_is_not_private_stays(tmp_path):
    lines = ["a device", "dev's", "/var/tmp/x", "/tmpfs", "Acme Corp", "serialized: 3", "on gfx942"]
    env = {"USER": "dev", "HOME": "/", "TMP": "/tmp", "HOSTNAME": "gfx942"}
    flags = ["--redact", "acme", "--reveal", "gfx942"]
    expected = ["a device", "$USER's", "/var/tmp/x", "/tmpfs", "$REDACTED Corp", "serialized: 3", "on gfx942"]
    assert redacted(Checkout(tmp_path / "vmafx"), lines, env, flags) == expected


@pytest.mark.parametrize(("user", "host"), [("vmaf", "cuda"), ("frames", "cpu"), ("graphs", "add")])
def test_a_name_that_is_also_a_word_of_the_format_changes_no_verdict(tmp_path, user, host):
    env = {"USER": user, "HOSTNAME": host}
    assert Checkout(tmp_path / "vmafx").bundle("cuda", env=env, code=0).verdicts.keys() == {"cpu", "cuda"}
    bundle("EXAMPLE_ENGINE", flags=["--plugin", "example"], env=env, code=0)


def test_an_observation_is_withheld_aloud_rather_than_altered(engine, tree):
    tree.sweep("sums", ["bob_1", "bobbin"])
    flags = [*adding_only(engine), "--tree", tree]
    made = bundle("ALPHA", flags=flags, env={"USER": "bob"}, code=0)
    assert [seen["bundle"] for seen in made.lines("observations_ALPHA.jsonl")] == ["sums#bobbin"]
    for text in (made.out, made.text("report.md"), claimgate("evidence", "inspect", made.path).out):
        assert "1 observation withheld" in text
    made = bundle("ALPHA", flags=[*flags, "--reveal", "bob"], env={"USER": "bob"}, code=0)
    assert len(made.lines("observations_ALPHA.jsonl")) == 2


def test_metadata_is_the_same_on_every_machine():
    env = without_tools({"TZ": "Pacific/Auckland"})
    path = bundle("cpu", env=env, umask=0o077, code=0).path
    assert path.read_bytes()[3:8] == bytes(5)  # gzip's flags and time.
    with tarfile.open(path) as archive:
        assert archive.getnames() == sorted(archive.getnames())
        assert {(e.mode, e.uid, e.gid, e.uname, e.gname, e.mtime) for e in archive} == {
            (0o644, 0, 0, "", "", 0)
        }
    with zipfile.ZipFile(bundle("cpu", flags=["--format", "zip"], env=env, code=0).path) as archive:
        stamps = {(entry.date_time, entry.external_attr >> 16) for entry in archive.infolist()}
        assert stamps == {((1980, 1, 1, 0, 0, 0), 0o100644)}
