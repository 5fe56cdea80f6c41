"""The engines subject, and the probes."""

import json
import shlex
import subprocess
import sys

import pytest
from evidence_harness import adding_only, bundle, script, without_tools
from harness import PROGRAM, ROOT, SANITIZED, ScriptedPlugin, claimgate, entry, environment


def test_the_fixture_is_what_its_script_works_out():
    printed = subprocess.run([sys.executable, ROOT / "scripts/evidence_fixture.py"], capture_output=True)
    assert printed.stdout == (ROOT / "src/evidence/engines/fixture.json").read_bytes()


def test_the_reference_and_the_example_engine_pass():
    made = bundle("EXAMPLE_ENGINE", flags=["--plugin", "example"], code=0)
    assert made.verdicts == {"cpu": "PASS", "EXAMPLE_ENGINE": "PASS"}
    assert "9 of 9 graphs" in made.rows["cpu"]["notes"] and "2 of 9" in made.rows["EXAMPLE_ENGINE"]["notes"]
    assert "Look through the files before sharing" in made.out
    assert all(name in made.out for name in made.members)


@pytest.mark.parametrize(
    ("at", "action", "outcome"),
    [
        ("query", "error", "support-unknown"),
        ("query", "crash", "crashed"),
        ("build", "error", "build-failed"),
        ("execute", "exit", "crashed"),
        ("execute", "hang", "timed-out"),
        ("execute", "wrong", "mismatch"),
        ("execute", "write-nothing", "mismatch"),
        ("execute", "overrun", "stray-write"),
    ],
)
def test_an_engine_that_goes_wrong_fails_and_an_archive_is_written(engine, at, action, outcome):
    flags = [*adding_only(engine.on(at, action, "add")), "--timeout", 1 if action == "hang" else 300]
    made = bundle("ALPHA", flags=flags, code=1)
    assert made.verdicts == {"cpu": "PASS", "ALPHA": "FAIL"}
    assert f"{outcome} on the graph add" in made.rows["ALPHA"]["notes"]


def test_one_wrong_graph_outweighs_a_right_one(engine):
    made = bundle("ALPHA", flags=["--plugin", engine.file], code=1)
    assert "=== add: passed" in made.text("smoke_ALPHA.log") and "relu" in made.rows["ALPHA"]["notes"]


def test_a_sibling_that_passes_says_nothing_of_the_engine_that_was_asked_for(engine):
    flags = adding_only(engine.offer("ALPHA", "BETA").on("query", "decline", engine="BETA"))
    made = bundle("BETA", "ALPHA", flags=flags, code=2)
    assert made.verdicts == {"cpu": "PASS", "BETA": "SKIPPED", "ALPHA": "PASS"}


@pytest.mark.parametrize(
    ("backends", "code"),
    [
        (["IDLE", "ABSENT"], 100),
        (["IDLE", "WRONG"], 1),
        (["ABSENT", "WRONG"], 1),
        (["IDLE", "ABSENT", "WRONG"], 1),
    ],
)
def test_the_exit_code_is_that_of_the_worst_row(engine, backends, code):
    engine.offer("IDLE", "WRONG").on("query", "decline", engine="IDLE")
    bundle(*backends, flags=["--plugin", engine.file], code=code)


@pytest.mark.parametrize("action", ["unavailable", "error", "crash"])
def test_a_plugin_that_does_not_load_costs_only_its_own_engines(engine, tmp_path, action):
    broken = ScriptedPlugin(tmp_path / "plugins", "broken", ["BETA"]).on("open", action)
    made = bundle("BETA", "ALPHA", flags=["--plugin", broken.file, *adding_only(engine)], code=100)
    assert made.verdicts == {"cpu": "PASS", "BETA": "BACKEND_UNAVAILABLE", "ALPHA": "PASS"}
    assert "broken.so: the plugin does not load" in made.rows["BETA"]["notes"]


@pytest.mark.parametrize(
    ("flags", "note"),
    [
        (["--plugin", "example", "--device-index", 1], "has only device 0"),
        (["--plugin", "./gone.so"], "no such plugin file"),
        (["--plugin", "example", "--engine-library", PROGRAM], "no plugin took this library"),
    ],
)
def test_unavailable(flags, note):
    assert note in bundle("EXAMPLE_ENGINE", flags=flags, code=100).rows["EXAMPLE_ENGINE"]["notes"]


@pytest.mark.parametrize(
    ("table", "code", "note"),
    [
        ('[[test_skips]]\nfilters = ["*"]\nreason = "no"', 2, "declined or skipped all"),
        ('[[tolerance_overrides]]\nfilters = ["*"]\natol = 1.0\nrtol = 0.0', 0, "from --test-config"),
        ("no value", 2, "config.toml"),
    ],
)
def test_a_configuration_applies_and_shows(engine, tmp_path, table, code, note):
    (tmp_path / "config.toml").write_text(f"[meta]\nversion = 1\n{table}\n")
    flags = [*adding_only(engine.on("execute", "wrong")), "--config", "config.toml"]
    assert note in bundle("ALPHA", flags=flags, code=code).rows["ALPHA"]["notes"]


def test_a_tree_that_fails_is_the_headline_and_its_held_cases_are_still_harvested(engine, tree):
    tree.sweep("quick/sums", ["good", "bad", "refused"])
    flags = adding_only(engine.on("execute", "wrong", "bad").on("query", "decline", "refused"))
    made = bundle("ALPHA", flags=[*flags, "--tree", tree], env={"GITHUB_SHA": "abc"}, code=1)
    seen = made.lines("observations_ALPHA.jsonl")
    assert [(o["bundle"], o["verdict"], o["held"], o["commit"]) for o in seen] == [
        ("quick/sums#good", "supported", "yes", None),
        ("quick/sums#bad", "supported", "no", None),
        ("quick/sums#refused", "declined", "no", None),
    ]
    assert [(f["key"], f["outcome"]) for f in made.lines("failures_ALPHA.jsonl")] == [
        ("quick/sums#bad", "mismatch")
    ]
    assert "3 cases: 1 held, 1 failed" in made.out
    for printed in (made.out, claimgate("evidence", "inspect", made.path, code=0).out):
        assert printed.splitlines()[-1].startswith("The tree had 1 failure on ALPHA")
        assert "The maintainer's tree did not pass." in printed and "Every backend passed" not in printed
    assert "tree did not pass" in made.text("report.md").splitlines()[2]
    patch = claimgate("harvest", tree, made.path, code=0).out
    assert '"good"' in patch and '"bad"' not in patch


def test_a_query_that_errors_fails_the_tree(engine, tree):
    tree.sweep("quick/sums", ["good", "odd"])
    flags = adding_only(engine.on("query", "error", "odd"))
    made = bundle("ALPHA", flags=[*flags, "--tree", tree], code=1)
    assert [f["outcome"] for f in made.lines("failures_ALPHA.jsonl")] == ["support-unknown"]


def test_a_known_bug_excuses_the_tree_but_never_the_fixture(engine, tree):
    tree.single("add")
    config = tree.configure(entry("expected_failures", "*", outcomes=["crashed"]))
    flags = [*adding_only(engine.on("execute", "crash")), "--tree", tree]
    for more in ([], ["--config", config]):
        made = bundle("ALPHA", flags=[*flags, *more], code=1)
        assert made.verdicts["ALPHA"] == "FAIL" and "0 failed, 1 failed as expected" in made.out


def test_the_command_that_probe_ends_with_works(engine, tmp_path):
    flags = adding_only(ScriptedPlugin(tmp_path / "it's here", "beta", ["BETA"]))
    last = claimgate("evidence", "probe", *flags, env=without_tools(), code=0).out.splitlines()[-1]
    assert shlex.split(last)[1:5] == ["evidence", "bundle", "--backend", "BETA"]
    subprocess.run(last, shell=True, check=True, env=environment(without_tools()), capture_output=True)
    assert len(list(tmp_path.glob("claimgate-evidence-engines-linux-*.tar.gz"))) == 1


# In the layouts that the vendors' tools print.
TOOLS = {
    "nvidia-smi": "NVIDIA RTX A4000, 550.54.14\r\nNVIDIA RTX A4000, 550.54.14\r\n",
    "sycl-ls": "[opencl:cpu][opencl:0] Intel(R) OpenCL, Xeon\n[level_zero:gpu][level_zero:0] Arc A770\n",
    "amd-smi": "GPU: 0\n    ASIC:\n        MARKET_NAME: Instinct MI300X\n        ASIC_SERIAL: 0x5E21A1\n"
    "        TARGET_GRAPHICS_VERSION: gfx942\n\nGPU: 1\n    ASIC:\n        MARKET_NAME: Instinct MI250\n"
    "        TARGET_GRAPHICS_VERSION: N/A\n",
    "rocm-smi": "==== Product Info ====\nGPU[0]\t\t: Card Series: \t\tInstinct MI210\n"
    "GPU[0]\t\t: GUID: \t\t62766\n"
    "GPU[0]\t\t: GFX Version: \t\tgfx9010\nGPU[2]\t\t: Card series: \t\tInstinct MI210\n",
    "rocminfo": "Agent 1\n  Name: EPYC\n  Marketing Name: EPYC\n  Device Type: CPU\n"
    "Agent 2\n  Name: gfx1100\n  Uuid: GPU-3d4595974090853c\n  Marketing Name: Radeon RX 7900\n"
    "  Vendor Name: AMD\n  Device Type: GPU\n  ISA 1\n    Name: amdgcn-amd-amdhsa--gfx1100\n",
    "system_profiler": "Graphics/Displays:\n\n    Apple M4 Pro:\n\n      Chipset Model: Apple M4 Pro\n",
}


def test_accelerators_are_read_from_the_vendors_tools(tmp_path):
    def probe():
        flags = ["--json", "--subject", "vmaf"]
        found = json.loads(claimgate("evidence", "probe", *flags, env={"PATH": tmp_path}, code=0).out)
        return [tuple(device.values()) for device in found["accelerators"]], found["bundle_command"][1:]

    for tool, text in TOOLS.items():
        script(tmp_path / tool, f'echo "{tool} $*" >>calls; printf %s {shlex.quote(text)}')
    devices, command = probe()
    assert devices == [
        ("cuda", 0, "NVIDIA RTX A4000", "550.54.14"),
        ("cuda", 1, "NVIDIA RTX A4000", "550.54.14"),
        ("sycl", 0, "[level_zero:gpu][level_zero:0] Arc A770", None),
        ("hip", 0, "Instinct MI300X (gfx942)", None),
        ("hip", 1, "Instinct MI250", None),
        ("metal", 0, "Apple M4 Pro", None),
    ]
    assert command[5::2] == ["cuda", "sycl", "hip", "metal"]
    assert (tmp_path / "calls").read_text().splitlines() == [
        "nvidia-smi --query-gpu=name,driver_version --format=csv,noheader",
        "sycl-ls ",
        "amd-smi static --asic",
        "system_profiler SPDisplaysDataType -detailLevel mini",
    ]
    for tool in TOOLS.keys() - {"rocm-smi", "rocminfo"}:
        script(tmp_path / tool, "echo it failed, sorry; exit 9")
    assert probe()[0] == [("hip", 0, "Instinct MI210 (gfx90a)", None), ("hip", 2, "Instinct MI210", None)]
    (tmp_path / "rocm-smi").unlink()
    assert probe()[0] == [("hip", 0, "Radeon RX 7900 (gfx1100)", None)]


def test_later_tools_are_listed_and_never_run(tmp_path):
    script(tmp_path / "benchdnn", "touch ran")
    listed = claimgate("evidence", "list-tools", env={"PATH": tmp_path}, code=0).out
    assert "`benchdnn`" in listed and "`build/tools/vmaf_bench`" in listed
    assert "`benchdnn`" in bundle("cpu", env={"PATH": tmp_path}, code=0).text("report.md")
    assert not (tmp_path / "ran").exists()


@pytest.mark.skipif(SANITIZED, reason="the sanitizers' runtimes are shared libraries")
def test_the_executable_needs_only_the_c_library():
    listed = subprocess.run(["ldd", PROGRAM], capture_output=True, text=True, check=True).stdout
    names = {line.split()[0].rsplit("/")[-1].split(".so")[0] for line in listed.splitlines()}
    others = {name for name in names if not name.startswith(("ld-linux", "linux-vdso"))}
    assert "libc" in others and others <= {"libc", "libm", "libdl", "libpthread", "librt"}
