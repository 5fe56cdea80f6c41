"""The hipDNN bridge, against a strict stand-in for ROCm, and against the real HIP runtime with no GPU."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from emulation import convolution
from harness import (
    BUILD,
    CONDA,
    HERE,
    PROGRAM,
    ROOT,
    SANITIZED,
    add_graph,
    claimgate,
    claims_in,
    environment,
    graph,
    pointwise_node,
    require,
    run,
    tensor,
    unknown_graph,
)
from rocm import ACME, BACKEND, MIOPEN, ROCM, StandIn

ENGINE = "MIOPEN_ENGINE"
SIBLING = "MIOPEN_ENGINE_DETERMINISTIC"
OTHER = "acme:FastEngine"
NAMED = ["--plugin", MIOPEN, "--engine", ENGINE]
DEFAULTS = ["--plugin", "hipdnn"]


@pytest.fixture
def rocm(tmp_path):
    stand_in = StandIn(tmp_path / "stand-in.log")
    yield stand_in
    assert stand_in.complaints() == []


@pytest.fixture
def claimed(tree):
    tree.single("add", claims={ENGINE: HERE})
    return tree


def with_scalar():
    content = add_graph()
    content["tensors"][1] = tensor(2, "b", [1, 1], is_runtime_pass_by_value=True)
    return content


def test_the_upstream_command_line_climbs_each_rung(tree, rocm, tmp_path):
    for level in ("applicability", "buildable", "full"):
        tree.single(level, level, claims={ENGINE: HERE})
    config = tmp_path / f"{ENGINE}.toml"
    config.write_text("[meta]\nversion = 1\n")
    variables = rocm.playing(ROCM_PATH="")  # The backend is found beside the plugin.
    result = claimgate(
        *NAMED, "--test-config", config, "--golden-data-dir", tree, "--require-claims", env=variables, code=0
    )
    assert "gfx942" in result.out and "0.3.0.stand-in" in result.out
    assert rocm.executed() == {ENGINE}
    assert "closed" in rocm.lines()


def test_mode_a_runs_the_engine_that_hipdnn_ranks_first(tree, rocm, tmp_path):
    tree.single("add")
    bridge = BUILD / "lib" / "claimgate" / "hipdnn.so"
    (tmp_path / "plugins").mkdir()
    shutil.copy(bridge, tmp_path / "plugins")
    run(tree, env=rocm.playing(CLAIMGATE_PLUGIN_DIR=tmp_path / "plugins"), code=0)
    assert rocm.executed() == {ENGINE}  # It is listed second.


def test_mode_b_runs_every_engine_and_writes_their_claims(tree, rocm):
    sidecar = tree.single("add")
    run(tree, *DEFAULTS, "--write-support-claims", env=rocm.playing(), code=0)
    assert rocm.executed() == {ENGINE, SIBLING, OTHER}
    assert claims_in(sidecar) == dict.fromkeys([ENGINE, SIBLING, OTHER], HERE)


def test_a_plugin_file_loads_alone_and_keeps_a_name_that_the_backend_lacks(rocm):
    listing = claimgate("engines", "--plugin", ACME, env=rocm.playing(), code=0).out
    assert OTHER in listing and ENGINE not in listing
    assert "gfx942:sramecc+:xnack-" in listing and "192" in listing


def test_a_name_that_is_in_no_file_can_be_given(rocm):
    def listing(**more):
        return claimgate("engines", "--plugin", ACME, env=rocm.playing("acme:nameless", **more)).out

    assert "  0x" in listing(CLAIMGATE_HIPDNN_ENGINE_NAMES="WRONG")
    assert "  ONLY_HASHED " in listing(CLAIMGATE_HIPDNN_ENGINE_NAMES="ONLY_HASHED,WRONG")


def test_the_device_index_picks_the_gpu(rocm):
    assert "gfx90a" in claimgate("engines", *DEFAULTS, "--device-index", 1, env=rocm.playing(), code=0).out
    beyond = claimgate("engines", *DEFAULTS, "--device-index", 2, env=rocm.playing())
    assert beyond.code != 0 and "there is no device 2: the HIP runtime finds 2 GPUs" in beyond.err


def test_scalars_alignment_and_packed_types_reach_the_plugin(tree, rocm):
    tree.single("scalar", content=with_scalar())
    aligned = add_graph()
    aligned["tensors"][0]["alignment"] = 4096
    tree.single("aligned", content=aligned)
    for data_type in ("fp4_e2m1", "fp6_e2m3", "fp6_e3m2"):
        node = pointwise_node("neg", 1, output=2)
        tensors = [tensor(1, "x", [7, 5], data_type), tensor(2, "y", [7, 5], data_type)]
        tree.single(data_type, content=graph(data_type, [node], tensors))
    result = run(tree, *NAMED, env=rocm.playing(), code=0)
    assert [r["oracle"] for r in result.records if r["engine"] == ENGINE] == ["cpu"] * 5


def test_a_decline_breaks_only_a_claim(claimed, rocm):
    claimed.single("unclaimed", "applicability", content=unknown_graph())
    result = run(claimed, *NAMED, env=rocm.playing("miopen:declines"), code=1)
    assert result.outcomes(ENGINE) == {"add": "claim-broken", "unclaimed": "declined"}


@pytest.mark.parametrize(
    ("parts", "reason"),
    [
        (["miopen:query-fails"], "query-fails as scripted"),
        (["miopen:query-fails", "backend:hides-failures"], "query-fails as scripted"),
        (["backend:no-device-properties"], "no device properties"),
        (["backend:graph-too-new"], "newer plugin API"),
    ],
)
def test_a_failure_to_answer_is_not_a_decline(claimed, rocm, parts, reason):
    before = claimed.snapshot()
    record = run(claimed, *NAMED, env=rocm.playing(*parts), code=1).record("add", ENGINE)
    assert record["outcome"] == "errored-before-assert" and reason in record["reason"]
    run(claimed, *NAMED, "--write-support-claims", "--allow-removals", env=rocm.playing(*parts), code=1)
    assert claimed.snapshot() == before


@pytest.mark.parametrize("article", [MIOPEN, "hipdnn"])
@pytest.mark.parametrize(
    ("part", "reason"),
    [
        ("miopen:wrong-type", "Plugin type mismatch"),
        ("miopen:no-handle", "cannot create its handle (status 3): no-handle as scripted"),
        ("hip:no-device", "finds no GPU"),
    ],
)
def test_a_plugin_that_does_not_start_fails_the_run(claimed, rocm, article, part, reason):
    result = run(claimed, "--plugin", article, env=rocm.playing(part))
    assert result.code != 0 and reason in result.err and not result.records


@pytest.mark.parametrize("parts", [["acme:workspace-fails"], ["acme:query-fails", "backend:hides-failures"]])
def test_another_plugins_failure_does_not_cost_this_engine(claimed, rocm, parts):
    result = run(claimed, *DEFAULTS, "--engine", ENGINE, env=rocm.playing(*parts))
    assert result.record("add", ENGINE)["outcome"] == "held"


def test_a_plugin_passed_over_for_its_api_version_is_named_as_a_cause(tree, rocm):
    tree.single("scalar", content=with_scalar(), claims={ENGINE: HERE})
    record = run(tree, *NAMED, env=rocm.playing("miopen:old-api"), code=1).record("scalar", ENGINE)
    assert record["outcome"] == "claim-broken" and "too old for run-time scalars" in record["reason"]


@pytest.mark.parametrize(
    ("part", "outcome", "reason"),
    [
        ("miopen:workspace-fails", "build-failed", "workspace-fails as scripted"),
        ("miopen:build-fails", "build-failed", "build-fails as scripted"),
        ("miopen:execute-fails", "execution-failed", "execute-fails as scripted"),
        ("hip:out-of-memory", "execution-failed", "hipMalloc failed: out of memory"),
        ("hip:illegal-address", "execution-failed", "illegal memory access"),
        ("miopen:wrong", "mismatch", "1 of 6"),
        ("miopen:writes-nothing", "mismatch", "never written"),
        ("miopen:overrun", "stray-write", "sum"),
    ],
)
def test_a_failure_higher_up_names_its_rung(claimed, rocm, part, outcome, reason):
    record = run(claimed, *NAMED, env=rocm.playing(part), code=1).record("add", ENGINE)
    assert record["outcome"] == outcome and reason in record["reason"]


def test_a_missing_backend_says_where_it_was_sought(claimed, tmp_path):
    result = run(claimed, *DEFAULTS, env={"HIPDNN_BACKEND_LIBRARY_PATH": tmp_path})
    assert result.code != 0 and f"(libhipdnn_backend.so) is not in {tmp_path}" in result.err


@pytest.mark.parametrize("library", [BACKEND, BACKEND.parent])
def test_the_users_own_backend_is_taken(claimed, rocm, library):
    result = run(claimed, *DEFAULTS, "--engine-library", library, env=rocm.playing(ROCM_PATH=""), code=0)
    assert "held" in {record["outcome"] for record in result.records}


def test_the_real_hip_runtime_without_a_gpu_fails_the_run(claimed):
    require((CONDA / "hip" / "lib" / "libamdhip64.so").exists(), "conda-forge's hip-runtime-amd")
    if Path("/dev/kfd").exists():
        pytest.skip("this machine has an AMD GPU")
    result = run(claimed, *DEFAULTS, env={"ROCM_PATH": CONDA / "hip"})
    assert result.code != 0 and "finds no GPU" in result.err and "(100)" in result.err


def test_both_cmake_helpers_enforce_claims(claimed, rocm, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.25)
        project(provider NONE)
        enable_testing()
        add_executable(claimgate::claimgate IMPORTED)
        set_target_properties(claimgate::claimgate PROPERTIES IMPORTED_LOCATION "{PROGRAM}")
        include("{ROOT}/cmake/ClaimgateTestHelpers.cmake")
        add_library(miopen_plugin MODULE IMPORTED)
        set_target_properties(miopen_plugin PROPERTIES IMPORTED_LOCATION "{MIOPEN}")
        set(CLAIMGATE_BUNDLE_DIR "{claimed}")
        add_external_integration_test_target(TARGET_NAME one PLUGIN_TARGET miopen_plugin ENGINE_NAME {ENGINE})
        add_external_integration_test_target_all_engines(TARGET_NAME all_engines PLUGIN_TARGET miopen_plugin)
    """)
    subprocess.run(["cmake", "-GNinja", "-Bbuild"], check=True)

    def ctest(*parts):
        words = ["ctest", "--test-dir", "build", "-V"]
        return subprocess.run(
            words, env=environment(rocm.playing(*parts)), capture_output=True, text=True
        ).stdout

    assert "0 tests failed out of 2" in ctest()
    assert rocm.executed() == {ENGINE, SIBLING}
    declined = ctest("miopen:declines")
    assert "2 tests failed out of 2" in declined and "claim-broken" in declined


MISUSE = """
import ctypes as c, json, sys
backend, hip = c.CDLL(sys.argv[1]), c.CDLL(sys.argv[2])
handle, stream, memory, engine = (c.c_void_p() for _ in range(4))
one, host = c.byref(c.c_int64(1)), c.create_string_buffer(8)
set_id = lambda kind, count: backend.hipdnnBackendSetAttribute(engine, 1001, kind, c.c_int64(count), one)
print(json.dumps([
    hip.hipStreamCreate(c.byref(stream)),
    hip.hipMalloc(c.byref(memory), c.c_size_t(8)),
    hip.hipMemcpy(host, host, c.c_size_t(8), 1),
    backend.hipdnnCreate(c.byref(handle)),
    backend.hipdnnSetEnginePluginPaths_ext(c.c_size_t(0), None, 1),
    backend.hipdnnBackendCreateDescriptor(1, c.byref(engine)),
    set_id(6, 1), set_id(3, 2), set_id(3, 1),
    backend.hipdnnBackendFinalize(engine),
    backend.hipdnnDestroy(handle),
]))
"""


@pytest.mark.skipif(SANITIZED, reason="Python cannot load a sanitized library")
def test_the_stand_in_refuses_misuse_and_reports_leaks(tmp_path):
    stand_in = StandIn(tmp_path / "log")
    script = [sys.executable, "-c", MISUSE, BACKEND, ROCM / "lib" / "libamdhip64.so"]
    printed = subprocess.check_output(script, env=environment(stand_in.playing()))
    assert json.loads(printed) == [1, 0, 1, 0, 8, 0, 2, 2, 0, 2, 2]
    assert {"leak: the handle", "leak: 1 allocations and 0 streams"} <= set(stand_in.complaints())


def test_views_and_start_offsets_keep_their_places_on_the_device(tree, rocm):
    aliases = [{"uid": 2, "of": 1, "byte_offset": 16}]
    offsets = [{"uid": 1, "start_offset": 32}, {"uid": 3, "start_offset": 48}]
    tree.single("A", format_version=2, aliases=aliases, start_offsets=offsets)
    result = run(tree, *NAMED, "--passes", "ordinary", env=rocm.playing("miopen:logs-addresses"), code=0)
    assert result.record("A", ENGINE)["oracle"] == "cpu"
    logged = [tuple(map(int, line.split()[1:])) for line in rocm.lines() if line.startswith("address")]
    addresses = dict(logged)
    assert (addresses[1] % 256, addresses[2] - addresses[1], addresses[3] % 256) == (32, 16, 48)
    assert len({address for uid, address in logged if uid == 1}) > 1, "it moves between runs"


@pytest.mark.parametrize(
    "parts, is_relaxed", [((), False), (["backend:notes-winograd"], True), (["backend:no-notes"], True)]
)
def test_only_a_note_of_winograd_or_no_notes_at_all_relax_a_convolution(tree, rocm, parts, is_relaxed):
    tree.single("A", content=convolution(4, "float"))
    result = run(tree, *NAMED, env=rocm.playing(*parts), code=0)
    assert "exact" in result.record("A", ENGINE)["passes"]
    assert ("had the allowance" in result.out) == is_relaxed


def test_upstreams_tables_of_tolerances_are_accepted_and_relax_nothing(claimed, rocm):
    claimed.configure("[conv_fwd_tolerance]\nhalf = 0.5\n", engine=ENGINE)
    assert "tolerance" not in run(claimed, *NAMED, "--strict", env=rocm.playing(), code=0).out


def test_a_graph_that_no_engine_saw_is_no_expected_rejection(tree, rocm):
    unreadable = add_graph()
    del unreadable["nodes"][0]["inputs"]["swish_beta"]
    tree.single("unreadable", content=unreadable, expected_rejection=True)
    tree.single("read", "applicability", expected_rejection=True)
    result = run(tree, *NAMED, env=rocm.playing("miopen:build-fails"), code=1)
    assert result.outcomes(ENGINE) == {"unreadable": "errored-before-assert", "read": "rejected-as-expected"}
