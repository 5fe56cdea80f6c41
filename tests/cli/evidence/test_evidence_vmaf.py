"""The vmaf subject, against a stand-in: each rule of the verdict, in the order in which they apply."""

import hashlib
import itertools
import json
import shutil
import time
from pathlib import Path

import pytest
from evidence_harness import (
    DISTORTED,
    METRICS,
    MODEL,
    REFERENCE,
    SNAPSHOT,
    Checkout,
    pooled,
    scores,
    without_tools,
)
from harness import claimgate


@pytest.fixture
def vmaf(tmp_path):
    return Checkout(tmp_path / "vmafx")


def edited(change, backend="cuda"):
    output = scores(backend)
    change(output)
    return output


def test_the_cpu_runs_first_and_once_and_each_backend_gets_its_device(vmaf):
    backends = ["hip", "cuda", "hip", "sycl", "metal"]
    made = vmaf.bundle(*backends, flags=["--device-index", 3], env={"CUDA_VISIBLE_DEVICES": "7"}, code=0)
    assert vmaf.order() == list(made.verdicts) == ["cpu", "hip", "cuda", "sycl", "metal"]
    assert set(made.verdicts.values()) == {"PASS"}
    assert "cpu (automatic reference): PASS" in made.out
    assert [(r["requested_by_user"], r["device_index"]) for r in made.rows.values()][:2] == [
        (False, None),
        (True, 3),
    ]
    for backend in made.rows:
        visible, *words = vmaf.call(backend)
        device = [] if backend in ("cpu", "cuda") else [f"--{backend}_device", "3"]
        assert visible == ("3" if backend == "cuda" else "7")
        assert words == [
            *("--reference", str(vmaf.root / REFERENCE), "--distorted", str(vmaf.root / DISTORTED)),
            *("--width", "576", "--height", "324", "--pixel_format", "420", "--bitdepth", "8"),
            *("--frame_cnt", "4", "--model", f"path={vmaf.root / MODEL}", *device, "--backend", backend),
            *("--json", "--output", words[-2], "--quiet"),
        ]
        assert not Path(words[-2]).parent.exists()
    assert made.rows["cuda"]["environment_overrides"] == {"CUDA_VISIBLE_DEVICES": "3"}
    assert made.rows["cuda"]["command_argv"][-2] == "$REPORT_TMP/smoke.json"
    files = {file["path"]: file for file in made.diagnostics["artifacts"]}
    assert files["$REPO/build/tools/vmaf"]["version"] == "3.0.0-stand-in"
    for name in ("build/tools/vmaf", MODEL, REFERENCE, DISTORTED, SNAPSHOT):
        assert files[f"$REPO/{name}"]["sha256"] == hashlib.sha256((vmaf.root / name).read_bytes()).hexdigest()
    assert "does not prove that each feature ran on that backend" in made.text("report.md")


@pytest.mark.parametrize("name", ["build/tools/vmaf", MODEL, REFERENCE, DISTORTED, SNAPSHOT])
def test_nothing_runs_without_the_binary_and_every_input(vmaf, name):
    (vmaf.root / name).unlink()
    made = vmaf.bundle("cuda", code=2)
    assert made.verdicts == {"cpu": "SKIPPED", "cuda": "SKIPPED"} and vmaf.order() == []
    assert Path(name).name in made.rows["cpu"]["notes"]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(scores()) + " " * 2**20,
        "{",
        "[]",
        json.dumps(scores(frames=3)),
        json.dumps(scores(integer_adm2=float("nan"))),
    ],
    ids=["oversized", "unparsable", "no object", "short", "nan"],
)
def test_nothing_runs_with_an_unusable_snapshot(vmaf, text):
    (vmaf.root / SNAPSHOT).write_text(text)
    made = vmaf.bundle("cpu", code=2)
    assert f"{SNAPSHOT}" in made.rows["cpu"]["notes"] and vmaf.order() == []


def test_a_snapshot_as_windows_saves_it(vmaf):
    (vmaf.root / SNAPSHOT).write_text(json.dumps(scores(), indent=2), encoding="utf-8-sig", newline="\r\n")
    vmaf.bundle("cpu", code=0)


@pytest.mark.parametrize("output", [None, scores("cuda"), {"error": "not compiled in", "exit_code": 100}])
def test_status_100_is_unavailable_whatever_the_output(vmaf, output):
    vmaf.plan("cuda", output, "echo no such device >&2; exit 100")
    made = vmaf.bundle("cuda", code=100)
    assert made.verdicts == {"cpu": "PASS", "cuda": "BACKEND_UNAVAILABLE"}
    assert "=== STDERR ===\nno such device" in made.text("smoke_cuda.log")
    assert json.loads(made.members.get("smoke_cuda.json", "null")) == output


@pytest.mark.parametrize(
    ("ending", "status", "note"),
    [
        ("exit 1", 1, "exited with status 1"),
        ("exit 255", 255, "exited with status 255"),
        ("kill -SEGV $$", -11, "signal 11"),
        ("exec yes", 125, "printing more than 1.0 MiB"),
        ("yes | head -c 600000; yes | head -c 600000 >&2", 125, "printing more than 1.0 MiB"),
    ],
)
def test_any_other_ending_fails_even_with_good_scores(vmaf, ending, status, note):
    vmaf.plan("cuda", scores("cuda"), ending)
    made = vmaf.bundle("cuda", code=1)
    row = made.rows["cuda"]
    assert (row["verdict"], row["process_exit_code"]) == ("FAIL", status) and note in row["notes"]
    assert len(made.members["smoke_cuda.log"]) < 2**20 + 100


def test_a_binary_that_cannot_start_fails(vmaf):
    vmaf.binary.write_text("#!/no/such/interpreter\n")
    assert vmaf.bundle("cpu", code=1).rows["cpu"]["process_exit_code"] == 127


def has_ended(process):
    for _ in range(200):
        try:
            if Path(f"/proc/{process}/stat").read_text().rsplit(")")[-1].split()[0] == "Z":
                return True
        except (FileNotFoundError, ProcessLookupError):
            return True
        time.sleep(0.05)
    return False


def test_a_hang_is_ended_with_its_children_even_if_they_ignore_the_request(vmaf):
    vmaf.plan("cpu", scores(), "trap '' TERM; sleep 300 & echo $$ $! >\"$plans/ids\"; echo stuck; wait")
    made = vmaf.bundle("cpu", flags=["--timeout", 2], code=1)
    assert made.rows["cpu"]["process_exit_code"] == 124 and "stuck" in made.text("smoke_cpu.log")
    assert [has_ended(process) for process in (vmaf.plans / "ids").read_text().split()] == [True, True]


def test_a_child_left_holding_the_pipes_delays_nothing(vmaf):
    vmaf.plan("cpu", scores(), 'sleep 300 & echo $! >"$plans/ids"')
    vmaf.bundle("cpu", code=0)
    assert has_ended((vmaf.plans / "ids").read_text().strip())


GOOD = json.dumps(scores("cuda")).encode()
BAD_OUTPUTS = {
    "no file": (None, "was not written"),
    "oversized": (GOOD + b" " * 2**20, "larger than 1.0 MiB"),
    "empty": (b"", "empty"),
    "cut short": (GOOD[:-9], "not valid JSON"),
    "not utf-8": (GOOD.replace(b"3.0.0", b"\xff"), "not valid JSON"),
    "no object": ([scores("cuda")], "not a JSON object"),
    "silent fallback": (edited(lambda o: o.pop("backend_used")), "no backend_used"),
    "open fallback": (scores("cpu"), "cuda was requested, but cpu ran"),
    "other case": (scores("CUDA"), "but CUDA ran"),
    "two frames": (scores("cuda", frames=2), "2 frames, not 4"),
    "five frames": (scores("cuda", frames=5), "5 frames, not 4"),
    "out of order": (edited(lambda o: o["frames"].reverse()), "not numbered"),
    "no metric": (edited(lambda o: o["frames"][3]["metrics"].pop("integer_motion2")), "motion2 of frame 3"),
    "boolean": (edited(lambda o: o["frames"][0]["metrics"].update(integer_adm2=True)), "adm2 of frame 0"),
    "infinite": (scores("cuda", integer_adm2=float("inf")), "not a finite number"),
    "overflowing": (GOOD.replace(b"70.25", b"1e999", 1), "not a finite number"),
    "above 100": (scores("cuda", vmaf=30), "outside [0, 100]"),
    "below 0": (scores("cuda", vmaf=-76.5), "outside [0, 100]"),
    "no pooling": (edited(lambda o: o.pop("pooled_metrics")), "pooled min"),
    "pooled above 100": (edited(lambda o: o["pooled_metrics"]["vmaf"].update(max=101)), "outside [0, 100]"),
}


@pytest.mark.parametrize("case", BAD_OUTPUTS)
def test_status_0_proves_nothing(vmaf, case):
    output, note = BAD_OUTPUTS[case]
    vmaf.plan("cuda", output)
    made = vmaf.bundle("cuda", code=1)
    assert made.verdicts == {"cpu": "PASS", "cuda": "FAIL"} and note in made.rows["cuda"]["notes"]


def test_the_cpu_must_name_itself_too(vmaf):
    vmaf.plan("cpu", edited(lambda o: o.pop("backend_used"), "cpu"))
    assert "no backend_used" in vmaf.bundle("cpu", code=1).rows["cpu"]["notes"]


@pytest.mark.parametrize("spelling", ["NaN", "-nan", "-Infinity"])
def test_a_number_that_is_not_finite_is_kept_as_null(vmaf, spelling):
    output = {**scores("cuda", integer_adm2=float("nan")), "remark": 'a " NaN'}
    vmaf.plan("cuda", json.dumps(output).replace(": NaN", f": {spelling}").encode())
    stored = json.loads(vmaf.bundle("cuda", code=1).members["smoke_cuda.json"], parse_constant=pytest.fail)
    assert stored["frames"][2]["metrics"]["integer_adm2"] is None and stored["remark"] == 'a " NaN'


@pytest.mark.parametrize("name", ["min", "max", "mean", "harmonic_mean"])
@pytest.mark.parametrize(("error", "code"), [(4e-7, 0), (2e-6, 1)])
def test_pooled_scores_follow_from_the_frames(vmaf, name, error, code):
    output = scores()
    output["pooled_metrics"]["vmaf"][name] += error
    vmaf.plan("cpu", output)
    assert (f"pooled {name}" in vmaf.bundle("cpu", code=code).rows["cpu"]["notes"]) == bool(code)


def test_no_accelerator_passes_without_the_cpu_but_it_still_runs(vmaf):
    vmaf.plan("cpu", scores(), "exit 3")
    made = vmaf.bundle("cuda", code=1)
    assert "CPU row did not pass" in made.rows["cuda"]["notes"] and vmaf.order() == ["cpu", "cuda"]


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("backend", ["cpu", "hip"])
def test_each_metric_is_compared(vmaf, metric, backend):
    vmaf.plan(backend, scores(backend, **{metric: 5.1e-5}))
    row = vmaf.bundle(backend, code=1).rows[backend]
    assert f"{metric} of frame 2" in row["notes"] and row["max_abs_score_delta"] == pytest.approx(5.1e-5)


@pytest.mark.parametrize(("shift", "code"), [(9.8e-5, 0), (-1e-5, 1)])
def test_an_accelerator_is_held_to_this_runs_cpu_and_not_to_the_snapshot(vmaf, shift, code):
    vmaf.plan("cpu", scores(vmaf=4.9e-5))
    vmaf.plan("sycl", scores("sycl", vmaf=shift))
    assert vmaf.bundle("sycl", code=code).verdicts["cpu"] == "PASS"


def test_other_metrics_and_fields_do_not_count(vmaf):
    output = scores()
    output["frames"][0]["metrics"]["integer_aim"] = float("nan")
    vmaf.plan("cpu", pooled({**output, "fps": None, "feature_backends": []}))
    vmaf.bundle("cpu", code=0)


# A row is skipped only when all are, which the tests of missing inputs cover.
@pytest.mark.parametrize("statuses", itertools.product([0, 1, 100], repeat=3), ids=str)
def test_the_exit_code_is_that_of_the_worst_row(vmaf, statuses):
    for backend, status in zip(["cpu", "cuda", "hip"], statuses, strict=True):
        vmaf.plan(backend, scores(backend), f"exit {status}")
    orphaned = statuses[0] != 0 and 0 in statuses
    code = 1 if 1 in statuses or orphaned else max(statuses)
    flags = ["--subject", "vmaf", "--backend", "cuda", "--backend", "hip"]
    claimgate("evidence", "validate", *flags, cwd=vmaf.root, env=without_tools(), code=code)


def test_where_the_binary_is_looked_for(vmaf, tmp_path):
    def found(*flags, **env):
        arguments = ["evidence", "probe", "--json", "--subject", "vmaf", *flags]
        env = without_tools({"HOME": tmp_path, **env})
        probe = json.loads(claimgate(*arguments, cwd=vmaf.root / "model", env=env, code=0).out)
        return [file["path"] for file in probe["artifacts"] if file["role"] == "vmaf"]

    for copy in ("own/core/tools/vmaf.exe", "bin/vmaf"):
        (tmp_path / copy).parent.mkdir(parents=True)
        shutil.copy(vmaf.binary, tmp_path / copy)
    assert found("--vmaf-bin=~/bin/vmaf", "--build-dir", tmp_path / "own") == ["$HOME/bin/vmaf"]
    assert found("--vmaf-bin", vmaf.root / MODEL) == []
    assert found("--build-dir", tmp_path / "own") == ["$HOME/own/core/tools/vmaf.exe"]
    assert found("--build-dir", "nowhere", PATH=tmp_path / "bin") == ["$REPO/build/tools/vmaf"]
    vmaf.binary.unlink()
    assert found(PATH=tmp_path / "bin") == ["$HOME/bin/vmaf"]
    assert found() == []


def test_a_checkout_whose_path_vmaf_would_cut(tmp_path):
    vmaf = Checkout(tmp_path / "a=b:c; $(d)")
    vmaf.bundle("cpu", cwd=vmaf.root / "build", code=0)
    assert f"path=../{MODEL}" in vmaf.call("cpu")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "--backend is required"),
        (["--backend", "auto"], "none is chosen for you"),
        (["--subject", "vmaf", "--backend", "cdua"], 'unknown backend "cdua"'),
        (["--subject", "vmaf", "--backend", "cpu", "--device-index", "-1"], "--device-index"),
        (["--subject", "vmaf", "--backend", "cpu", "--plugin", "example"], "--subject engines"),
        (["--backend", "cpu", "--vmaf-bin", "x"], "need --subject vmaf"),
        (["--backend", "cpu", "--tree", "nowhere"], "nowhere"),
    ],
)
def test_wrong_usage_writes_nothing(flags, message):
    assert message in claimgate("evidence", "bundle", *flags, code=2).err
    assert not list(Path.cwd().iterdir())
