"""--write-support-claims."""

import random
import resource
import subprocess
import time

import pytest
from harness import HERE, ScriptedPlugin, add_graph, canonical, claimgate, claims_in, command, group, run

WRITE = "--write-support-claims"
BOTH = {"gfx90a": ["linux"], "gfx942": ["linux"]}


def test_what_held_is_claimed_in_canonical_form(tree, engine):
    single = tree.single("A")
    sweep = tree.sweep("S", ["z", 'é"😀', "a", "no"])
    result = run(tree, engine.on("query", "decline", "no"), WRITE, code=0)
    assert single.read_text() == canonical({"version": 1, "claims": {"ALPHA": HERE}})
    assert sweep.read_text() == canonical({"version": 1, "claims": {"ALPHA": [group(["z", 'é"😀', "a"])]}})
    assert "Wrote 2 sidecars: 4 claims added, 0 removed." in result.out and "warning" not in result.out
    assert "4 of 4 claims held" in run(tree, engine, code=0).out


def test_an_engine_that_gained_no_claim_is_still_warned_about(tree, engine):
    tree.single("A")
    out = run(tree, engine.on("query", "decline"), "--plugin", "example", WRITE, code=0).out
    assert "ALPHA has no claims" in out and "EXAMPLE_ENGINE has no claims" not in out


def test_writing_again_touches_nothing(tree, engine):
    sidecar = tree.sweep("S", ["a", "b"])
    run(tree, engine, WRITE, code=0)
    sidecar.write_text(sidecar.read_text().replace("  ", "\t"))
    before = (tree.snapshot(), sidecar.stat().st_ino, sidecar.stat().st_mtime_ns)
    assert "No sidecar was changed." in run(tree, engine, WRITE, code=0).out
    assert (tree.snapshot(), sidecar.stat().st_ino, sidecar.stat().st_mtime_ns) == before


def test_groups_are_worked_out_afresh_and_other_engines_keep_their_lines(tree, engine):
    # Not canonical: out of order, not merged, and with an empty arch.
    others = [group(["c"], {"gfx1": ["windows", "linux"], "gfx2": []}), group(["b"]), group(["a"])]
    claims = {"ALPHA": [group(["a", "b", "c", "gone"], {"gfx90a": ["linux"]})], "OTHER": others}
    sidecar = tree.sweep("S", ["d", "c", "b", "a"], claims=claims)
    assert run(tree, engine.on("query", "decline", "b"), WRITE, code=1).outcomes()["gone"] == "orphaned-claim"
    mine = [group(["a", "c"], BOTH), group(["b", "gone"], {"gfx90a": ["linux"]}), group(["d"])]
    assert sidecar.read_text() == canonical({"version": 1, "claims": {"ALPHA": mine, "OTHER": others}})


def test_modes(tree, engine, tmp_path):
    sidecar = tree.single("A", "applicability")
    engine.offer("ALPHA", "BETA")
    run(tree, WRITE, env={"CLAIMGATE_PLUGIN_DIR": tmp_path / "plugins"}, code=2)
    assert not sidecar.exists()
    run(tree, engine, "--engine", "BETA", WRITE, code=0)
    assert claims_in(sidecar) == {"BETA": HERE}
    run(tree, engine, WRITE, code=0)
    assert claims_in(sidecar) == {"ALPHA": HERE, "BETA": HERE}


def test_only_a_case_that_reached_its_level_is_claimed(tree, engine):
    sidecar = tree.sweep("S", ["good", "unknown", "unbuilt", "wrong"])
    rejected = tree.single("R", expected_rejection=True)
    engine.on("query", "error", "unknown").on("build", "decline", "unbuilt").on("execute", "wrong", "wrong")
    run(tree, engine, WRITE, "--max-level", "buildable", code=1)
    assert not sidecar.exists()
    run(tree, engine, WRITE, code=1)
    assert claims_in(sidecar) == {"ALPHA": [group(["good"])]}
    assert not rejected.exists()


def test_a_declined_claim_stays_unless_removals_are_allowed(tree, engine):
    ids = ["declined", "erring", "kept"]
    sidecar = tree.sweep("S", ids, claims={"ALPHA": [group(ids, BOTH)]})
    before = tree.snapshot()
    engine.on("query", "decline", "declined")
    assert run(tree, engine, WRITE, code=1).outcomes()["declined"] == "claim-broken"
    assert tree.snapshot() == before
    result = run(tree, engine.on("query", "error", "erring"), WRITE, "--allow-removals", code=1)
    assert "support.json: declined, ALPHA on gfx942/linux" in result.out
    expected = [group(["declined"], {"gfx90a": ["linux"]}), group(["erring", "kept"], BOTH)]
    assert claims_in(sidecar) == {"ALPHA": expected}


def test_a_siblings_claim_is_never_removed(tree, engine):
    sidecar = tree.single("A", claims={"ALPHA": HERE, "BETA": HERE})
    engine.offer("ALPHA", "BETA").on("query", "decline")
    run(tree, engine, "--engine", "ALPHA", WRITE, "--allow-removals", code=1)
    assert claims_in(sidecar) == {"BETA": HERE}


@pytest.mark.parametrize("at, do", [("open", "unavailable"), ("query", "device-lost"), ("query", "crash")])
def test_a_run_that_observed_nothing_writes_nothing(tree, engine, at, do):
    tree.single("A", claims={"ALPHA": HERE})
    before = tree.snapshot()
    assert run(tree, engine.on(at, do), WRITE, "--allow-removals").code != 0
    assert tree.snapshot() == before


def test_writing_needs_no_golden_data(tree, engine):
    sidecar = tree.single("A")
    (tree / "A/A.tensors.dvc").write_text("not: [even, yaml")
    run(tree, engine, WRITE, "--verification-mode", "golden", code=0)
    assert claims_in(sidecar) == {"ALPHA": HERE}


@pytest.mark.parametrize("spoil", [lambda f: f.chmod(0o444), lambda f: f.write_text("{ half")])
def test_a_file_that_cannot_be_updated_is_named_and_left_whole(tree, engine, spoil):
    stuck = tree.single("A", claims={"OTHER": HERE})
    free = tree.single("B")
    spoil(stuck)
    before = stuck.read_bytes()
    result = run(tree, engine, WRITE, code=1)
    [failure] = result.lines[-1]["guards"]
    assert failure["outcome"] == "write-failed" and str(stuck) in failure["reason"]
    assert stuck.read_bytes() == before and claims_in(free) == {"ALPHA": HERE}


def test_running_out_of_space_leaves_the_old_sidecar(tree, engine):
    # A limit on file size fails the write part-way, as a full disk does. Shared memory counts too.
    limit = 5 << 20
    sidecar = tree.single("A", "applicability", {"X" * limit: HERE})
    before = tree.snapshot()
    limited = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))  # noqa: E731
    result = claimgate("run", tree, "--plugin", engine.file, WRITE, preexec_fn=limited, code=1)
    assert f"{sidecar}: cannot write: File too large" in result.out
    assert tree.snapshot() == before


def test_a_killed_writer_leaves_every_sidecar_whole(tree, engine):
    sidecars = [tree.single(f"g{i:03}", "applicability", {"OTHER": HERE}) for i in range(150)]
    pick = random.Random(1)
    for name in ["A", "B", "C", "D"]:
        watched = pick.choice(sidecars[:50])
        old = watched.stat().st_ino
        arguments = command("run", tree, "--plugin", engine.offer(name).file, WRITE)
        with subprocess.Popen(arguments, stdout=subprocess.DEVNULL) as writer:
            while watched.stat().st_ino == old and writer.poll() is None:
                time.sleep(0.0005)
            writer.kill()
        assert name in claims_in(watched)
        assert all(claims_in(sidecar)["OTHER"] == HERE for sidecar in sidecars)
    run(tree, engine.offer("E"), WRITE, code=0)
    assert len(tree.snapshot()) == 3 * len(sidecars), "a half-written file was left behind"


def test_writers_at_once_lose_nothing(tree, tmp_path):
    sidecars = [tree.single(f"g{i}", "applicability") for i in range(40)]
    names = ["A", "B", "C", "D"]
    plugins = [ScriptedPlugin(tmp_path / "plugins", name, [name]) for name in names]
    writers = [subprocess.Popen(command("run", tree, "--plugin", plugin.file, WRITE)) for plugin in plugins]
    assert [writer.wait() for writer in writers] == [0] * 4
    assert all(claims_in(sidecar) == dict.fromkeys(names, HERE) for sidecar in sidecars)


def test_a_linked_sidecar_is_written_through(tree, engine, tmp_path):
    real = tree.single("A", claims={}).rename(tmp_path / "real.json")
    real.chmod(0o640)
    (tree / "A/A.support.json").symlink_to(real)
    run(tree, engine, WRITE, code=0)
    assert claims_in(real) == {"ALPHA": HERE} and real.stat().st_mode & 0o777 == 0o640


def test_the_example_engine_claims_what_it_computes(tree):
    taken = tree.single("Packed")
    broadcast = add_graph()
    broadcast["tensors"][0].update(dims=[1, 3])
    declined = tree.single("Broadcast", content=broadcast)
    run(tree, "--plugin", "example", WRITE, code=0)
    assert claims_in(taken) == {"EXAMPLE_ENGINE": {"cpu": ["linux"]}} and not declined.exists()
