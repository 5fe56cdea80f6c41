"""The receiver's side: checksums, verdicts worked out again, and archives that must be refused."""

import gzip
import hashlib
import json
import struct
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest
from evidence_harness import Checkout, adding_only, bundle, members_of, pack, resealed, scores
from harness import ROOT, claimgate

SAMPLE = ROOT / "tests/samples/v1/evidence.tar.gz"
FOLDER = "claimgate-evidence-again"


@pytest.fixture
def members():
    return members_of(SAMPLE)


def refusal(path):
    before = set(Path.cwd().rglob("*"))
    out = claimgate("evidence", "inspect", path, code=1).out
    assert "Refused" in out and "PASS\n" not in out and set(Path.cwd().rglob("*")) == before
    return out


@pytest.mark.parametrize(
    ("sample", "rows"),
    [
        (SAMPLE, ["EXAMPLE_ENGINE: PASS", "ABSENT: BACKEND_UNAVAILABLE"]),
        (SAMPLE.with_name("evidence-vmaf.zip"), ["cuda: PASS", "hip: FAIL"]),
    ],
)
def test_version_1_archives_are_intact_whatever_their_verdicts(sample, rows):
    out = claimgate("evidence", "inspect", sample, code=0).out
    assert all(row in out for row in rows) and "no claim of authenticity" in out


def test_checksums_are_laid_out_so_that_no_file_hashes_itself(tmp_path):
    made = bundle("cpu", code=0)
    assert hashlib.sha256(made.path.read_bytes()).hexdigest() in made.out
    subprocess.run(["tar", "xf", made.path], check=True)
    [folder] = tmp_path.glob("claimgate-evidence-*")
    checked = subprocess.run(["sha256sum", "-c", "SHA256SUMS"], cwd=folder, capture_output=True, check=True)
    assert checked.stdout.count(b": OK") == len(made.members) - 2
    assert resealed(made.members) == made.members
    assert {
        file.name: file.read_bytes() for file in (made.path.parent / folder.name).iterdir()
    } == made.members

    subprocess.run(["tar", "czf", "repacked.tgz", f"./{folder.name}"], check=True)
    claimgate("evidence", "inspect", "repacked.tgz", code=0)


@pytest.mark.parametrize("name", ["again.tar.gz", "again.zip"])
def test_a_change_to_any_member_is_caught(members, name):
    claimgate("evidence", "inspect", pack(members, name), code=0)
    for member, content in members.items():
        assert f"altered: {member}" in refusal(pack({**members, member: content + b"\n"}, name))
        others = {other: members[other] for other in members if other != member}
        assert f"missing: {member}" in refusal(pack(others, name))
    assert "extra: notes.txt" in refusal(pack({**members, "notes.txt": b""}, name))


def test_a_missing_field_of_the_diagnostics_is_named(members):
    diagnostics = json.loads(members["diagnostics.json"])
    for key in ("toolchain", "environment", "cpu", "accelerators"):
        lacking = json.dumps({other: value for other, value in diagnostics.items() if other != key})
        assert f'"{key}" is missing' in refusal(
            pack(resealed({**members, "diagnostics.json": lacking.encode()}))
        )


def test_a_change_to_any_line_of_the_manifest_is_caught(members):
    lines = members["manifest.json"].splitlines(keepends=True)
    for number in (n for n, line in enumerate(lines) if b": " in line and b"{" not in line):
        changed = [*lines[:number], lines[number].rstrip(b'",\n'), b"1", *lines[number + 1 :]]
        changed.insert(number + 2, lines[number][len(changed[number]) :])
        refusal(pack({**members, "manifest.json": b"".join(changed)}))


def with_json(members, name, change):
    value = json.loads(members[name])
    change(value)
    return resealed({**members, name: json.dumps(value).encode()})


@pytest.mark.parametrize("name", ["smoke_cpu.json", "smoke_EXAMPLE_ENGINE.json", "pinned_outputs.json"])
def test_verdicts_are_worked_out_again_from_the_numbers(members, name):
    def nudge(output):
        output["graphs"][0]["values"][5] += 0.001

    out = refusal(pack(with_json(members, name, nudge)))
    assert "recorded as PASS, but what is stored gives FAIL (element 5 of the graph add" in out


def test_a_verdict_that_was_improved_by_hand_is_caught(tmp_path):
    vmaf = Checkout(tmp_path / "vmafx")
    vmaf.plan("cuda", scores("cuda", vmaf=1))
    members = vmaf.bundle("cuda", code=1).members
    improved = resealed({name: content.replace(b"FAIL", b"PASS") for name, content in members.items()})
    assert "wrong verdict: cuda" in refusal(pack(improved))


def test_fitting_checksums_excuse_nothing_else(members):
    assert "no row accounts for it" in refusal(pack(resealed({**members, "more.jsonl": b""})))
    name = "observations_EXAMPLE_ENGINE.jsonl"
    moved = members[name].replace(b"EXAMPLE_ENGINE", b"ABSENT")
    assert "no observation of EXAMPLE_ENGINE" in refusal(pack(resealed({**members, name: moved})))
    for change, message in [
        (lambda d: d["validations"].clear(), "first row must be the CPU's"),
        (lambda d: d.update(schema="claimgate_evidence/2"), "reads claimgate_evidence/1"),
    ]:
        assert message in refusal(pack(with_json(members, "diagnostics.json", change)))


def entry(name, kind=tarfile.REGTYPE, **fields):
    made = tarfile.TarInfo(name)
    for field, value in {"type": kind, **fields}.items():
        setattr(made, field, value)
    return made


@pytest.mark.parametrize(
    ("odd", "message"),
    [
        (entry(f"{FOLDER}/link", tarfile.SYMTYPE, linkname="report.md"), "is a link"),
        (entry(f"{FOLDER}/link", tarfile.LNKTYPE, linkname=f"{FOLDER}/report.md"), "is a link"),
        (entry(f"{FOLDER}/pipe", tarfile.FIFOTYPE), "not a plain file"),
        (entry("../up"), "unsafe name"),
        (entry(f"{FOLDER}/../up"), "unsafe name"),
        (entry(f"{FOLDER}/..\\up"), "unsafe name"),
        (entry("/rooted"), "unsafe name"),
        (entry(f"{FOLDER}/\x1b[2J"), "unsafe name"),
        (entry("other/file"), "outside the folder"),
        (entry(f"{FOLDER}/report.md"), "appears twice"),
        (entry(f"{FOLDER}/REPORT.md"), "appears twice"),
    ],
)
def test_odd_members_are_refused(members, odd, message):
    out = refusal(pack(members, more=[odd]))
    assert message in out and "\x1b" not in out


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize(
    ("name", "mode", "size", "message"),
    [
        ("link", 0o120777, 1, "is a link"),
        ("../../up", 0o100644, 1, "unsafe name"),
        ("report.md", 0o100644, 1, "appears twice"),
        ("big.log", 0o100644, 2**24 + 1, "larger than its limit of 16.0 MiB"),
    ],
)
def test_odd_members_of_a_zip_are_refused(members, name, mode, size, message):
    with zipfile.ZipFile(path := pack(members, "odd.zip"), "a") as archive:
        odd = zipfile.ZipInfo(f"{FOLDER}/{name}")
        odd.external_attr = mode << 16
        archive.writestr(odd, b"x" * size, zipfile.ZIP_DEFLATED)
    assert message in refusal(path)


@pytest.mark.parametrize("aes", [False, True])
def test_an_encrypted_zip_is_an_error(tree, aes):
    """The program has no cipher linked in, so libarchive must stop before it would call one."""
    member = zipfile.ZipInfo(f"{FOLDER}/run.log")
    member.extra = struct.pack("<HHH2sBH", 0x9901, 7, 2, b"AE", 3, 0) if aes else b""
    with zipfile.ZipFile("locked.zip", "w") as archive:
        archive.writestr(member, bytes(100))
    data = bytearray(Path("locked.zip").read_bytes())
    for flags in (data.index(b"PK\3\4") + 6, data.index(b"PK\1\2") + 8):
        struct.pack_into("<HH", data, flags, 1, 99 if aes else 0)
    Path("locked.zip").write_bytes(data)
    tree.single("quick/A")
    assert "locked.zip" in claimgate("harvest", tree, "locked.zip", code=2).err
    assert "Passphrase required" in refusal(Path("locked.zip"))


def test_limits_are_met_before_anything_is_read(tmp_path):
    (tmp_path / "huge").write_bytes(
        gzip.compress(entry(f"{FOLDER}/a.jsonl", size=2**32).tobuf() + bytes(4096))
    )
    assert "larger than its limit of 256.0 MiB" in refusal("huge")
    assert "more than 1,024 members" in refusal(pack({f"f{i}": b"" for i in range(1025)}))


def test_what_is_no_archive_is_refused(tmp_path):
    whole = SAMPLE.read_bytes()
    for content in (b"", b"hello", whole[: len(whole) // 2], gzip.compress(whole), b"PK\x03\x04"):
        (tmp_path / "file").write_bytes(content)
        refusal("file")
    assert "gone.zip" in claimgate("evidence", "inspect", "gone.zip", code=2).err


def test_an_engines_words_stay_text(engine):
    words = "`` <script> \x1b[2J [a](b)"
    made = bundle("ALPHA", flags=adding_only(engine.on("build", "error", reason=words)), code=1)
    [why] = [line for line in made.text("report.md").splitlines() if "<script>" in line]
    assert why.startswith("- why: ``` ") and why.endswith(" ```")
    assert "\x1b" not in made.out + why + claimgate("evidence", "inspect", made.path).out
