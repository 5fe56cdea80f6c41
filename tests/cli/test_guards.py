"""A run must not be green when it checked nothing."""

import pytest
from harness import HERE, ScriptedPlugin, claimgate, run, unknown_graph


def test_an_empty_tree_fails(tree, engine):
    result = run(tree, engine, code=1)
    assert result.guards == ["empty-query"]
    assert "there is no case in" in result.out


def test_a_filter_that_selects_nothing_fails(tree, engine):
    tree.single("A")
    assert run(tree, engine, "--filter=B*", code=1).guards == ["empty-query"]
    assert 'pattern "B*" matches no case' in run(tree, engine, "--filter=A*:B*", code=0).out


@pytest.mark.parametrize("flags", [[], ["--enforce-support-claims=false"]])
def test_only_resolved_queries_count(tree, engine, flags):
    tree.single("A")
    assert run(tree, engine.on("query", "error"), *flags, code=1).guards == ["empty-query"]


def test_a_siblings_answers_do_not_count_for_the_named_engine(tree, engine):
    tree.single("A")
    engine.offer("ALPHA", "BETA").on("query", "error", engine="ALPHA")
    assert run(tree, engine, "--engine", "ALPHA", code=1).guards == ["empty-query"]


def test_an_engine_with_no_full_case_compared_fails(tree, engine):
    tree.single("A", claims={"ALPHA": HERE})
    result = run(tree, engine, "--verification-mode", "golden", code=1)
    assert (result.outcomes(), result.guards) == ({"A": "no-golden-data"}, ["nothing-verified"])
    run(tree, engine, "--verification-mode", "golden", "--max-level", "buildable", code=0)


def test_allowing_no_oracle_does_not_lift_nothing_verified(tree, engine):
    tree.single("A", content=unknown_graph())
    assert run(tree, engine, "--allow", "no-oracle", code=1).guards == ["nothing-verified"]


def test_a_new_arch_passes_and_says_that_nothing_was_enforced(tree, engine):
    tree.single("A", claims={"ALPHA": {"gfx90a": ["linux"]}})
    result = run(tree, engine.on("query", "decline"), code=0)
    warning, verdict = result.out.splitlines()[-2:]
    assert (
        "ALPHA has no claims for gfx942/linux, so none was enforced; it has some for gfx90a/linux" in warning
    )
    assert verdict.startswith("PASSED: no claim was checked")
    assert run(tree, engine, "--require-claims", code=1).guards == ["no-claims-checked"]


def test_claims_of_an_engine_that_is_not_loaded_are_named_but_not_enforced(tree, engine):
    tree.single("A", claims={"ALPHA": {"GFX942": ["linux"]}, "alpha": HERE, "OTHER": HERE})
    out = run(tree, engine.on("query", "decline"), code=0).out
    assert 'not loaded and so not enforced: OTHER, alpha (did you mean "ALPHA"?)' in out
    assert 'a sidecar says "GFX942": did you mean "gfx942"?' in out


def test_require_engine(tree, engine):
    tree.single("A", claims={"ALPHA": HERE})
    engine.offer("ALPHA", "BETA")
    run(tree, engine, "--require-engine", "ALPHA", code=0)
    result = run(tree, engine, "--require-engine", "BETA", "--require-engine", "GAMMA", code=1)
    assert (
        "BETA is loaded, but no claim of it was checked" in result.out and "GAMMA is not loaded" in result.out
    )


@pytest.mark.parametrize(
    "do, reason", [("error", "no licence"), ("unavailable", "no licence"), ("crash", "signal 11")]
)
def test_a_named_plugin_that_does_not_open_fails_the_run(tree, engine, do, reason):
    tree.single("A")
    assert reason in run(tree, engine.on("open", do, reason="no licence"), "--plugin", "example", code=2).err


def test_a_file_that_is_no_plugin_fails_with_the_loaders_reason(tree, tmp_path):
    (tmp_path / "junk.so").write_text("not a library" * 20)
    assert "invalid ELF header" in run(tree, "--plugin", "junk.so", code=2).err
    assert "no such plugin file" in run(tree, "--plugin", "gone.so", code=2).err
    assert 'did you mean "example"' in run(tree, "--plugin", "exampel", code=2).err


def test_only_an_absent_default_plugin_is_just_listed(tree, engine, tmp_path):
    tree.single("A")
    defaults = {"CLAIMGATE_PLUGIN_DIR": tmp_path / "plugins"}
    gpu = ScriptedPlugin(tmp_path / "plugins", "gpu", ["GPU"]).on("open", "unavailable", reason="no GPU")
    assert "gpu is not available here; `claimgate engines` says why" in run(tree, env=defaults, code=0).out
    assert "no GPU" in claimgate("engines", env=defaults, code=0).out
    engine.on("open", "unavailable")
    assert run(tree, env=defaults, code=1).guards == ["empty-query"]
    gpu.set(rules=[]).on("open", "error")
    run(tree, env=defaults, code=2)


def test_a_library_that_no_plugin_takes_is_an_error(tree, engine):
    tree.single("A")
    assert "no plugin took this library" in run(tree, engine, "--engine-library", engine.file, code=2).err


def test_two_plugins_cannot_offer_one_engine(tree, engine, tmp_path):
    twin = ScriptedPlugin(tmp_path / "plugins", "twin", ["ALPHA"])
    assert "both offer ALPHA" in run(tree, engine, twin, code=2).err


def test_reports_of_an_earlier_run_do_not_outlive_one_that_cannot_start(tree, engine, tmp_path):
    tree.single("A")
    run(tree, engine, "--gtest_output=xml:junit.xml", code=0)
    run(tree, engine.on("open", "error"), "--gtest_output=xml:junit.xml", code=2)
    assert (tmp_path / "junit.xml").read_text() == ""
