"""`claimgate engines --check`, on good plugins and on the example with one mistake put in."""

import subprocess

import pytest
from harness import BUILD, ROOT, ScriptedPlugin, claimgate, require
from rocm import MIOPEN, StandIn

GIVE = "session->host->give_verdict(session->host, &verdict);"
ADD = "host->add_engine(host, &engine);"
DECLINE = "reason == NULL ? CLAIMGATE_OK : CLAIMGATE_DECLINED"
IN_BUILD = "(void)engine, (void)graph_size;"
LOOP = "i < out->size / sizeof(float)"


def rules(result, state):
    return [line[13:] for line in result.out.splitlines() if line.startswith(state)]


def example_with(folder, old, new):
    source = (ROOT / "engines" / "example" / "example.c").read_text()
    assert old in source
    (folder / "mine.c").write_text("#include <stdio.h>\nstatic int calls;\n" + source.replace(old, new, 1))
    compiler = ["cc", "-w", "-shared", "-fPIC", "-I", ROOT / "include", "mine.c", "-o", "mine.so"]
    subprocess.run(compiler, cwd=folder, check=True)
    return folder / "mine.so"


@pytest.mark.parametrize("plugin", ["example", "onednn"])
def test_a_shipped_plugin_keeps_the_rules(plugin):
    require((BUILD / "lib" / "claimgate" / f"{plugin}.so").exists(), plugin)
    result = claimgate("engines", "--check", plugin, code=0)
    assert "PASSED: 8 rules kept, 0 broken, 1 not checked" in result.out


def test_a_hipdnn_plugin_is_checked_through_the_bridge(tmp_path):
    result = claimgate("engines", "--check", MIOPEN, env=StandIn(tmp_path / "log").playing(), code=0)
    assert "9 rules kept" in result.out


@pytest.mark.parametrize(
    ("old", "new", "rule", "detail"),
    [
        (".destroy = destroy", ".destroy = NULL", "It loads", "lacks a function"),
        (ADD, "", "It loads", "without adding an engine"),
        (ADD, "host->add_engine(host, NULL);", "It loads", "add_engine was given NULL"),
        (".struct_size = sizeof engine, ", "", "It loads", "a struct_size of 0"),
        (".arch = ARCH", '.arch = fopen("seen", "wx") ? "a" : "b"', "Every worker", "a second worker"),
        (GIVE, f"if (reason == NULL) {GIVE}", "A query gives", "0 verdicts for 1 engine"),
        (GIVE, GIVE + GIVE, "A query gives", "two verdicts"),
        (DECLINE, "reason == NULL ? 0 : -1", "A query gives", "-1 is not a claimgate_status"),
        (GIVE, f'if (strstr(graph, "NoSuch")) abort(); {GIVE}', "A query gives", "does not exist: crashed"),
        (DECLINE, 'reason && !strstr(graph, "NoSuch")', "An op that", "accepted"),
        (DECLINE, "reason != NULL || ++calls > 1", "Verdicts do not", "first ok, then declined"),
        (IN_BUILD, "if (!calls) return CLAIMGATE_ERROR;", "An accepted graph", "no reason was given"),
        (IN_BUILD, "claimgate_verdict verdict = {sizeof verdict};" + GIVE, "An accepted", "the wrong time"),
        (IN_BUILD, 'if (strstr(graph, "[1024,")) return CLAIMGATE_OUT_OF_MEMORY;', "Neither", "1 TiB"),
        (LOOP, LOOP + " - 1", "Execute computes", "never written"),
        (LOOP, LOOP + " + 1", "Execute computes", "t3"),
        ("x[i] + y[i]", "x[i] - y[i]", "Execute computes", "on add"),
    ],
)
def test_a_mistake_breaks_its_own_rule(tmp_path, old, new, rule, detail):
    result = claimgate("engines", "--check", example_with(tmp_path, old, new), code=1)
    [broken] = rules(result, "BROKEN")
    assert broken.startswith(rule) and detail in result.out


def test_a_device_plugin_must_heed_the_index(tmp_path):
    plugin = ScriptedPlugin(tmp_path, "deaf", [{"name": "A", "device": "gpu0"}]).on("query", "decline")
    result = claimgate("engines", "--check", plugin.file, code=1)
    assert rules(result, "BROKEN") == ["A device that is absent is reported as unavailable"]


def test_what_could_not_be_tried_is_not_called_kept(engine):
    result = claimgate("engines", "--check", engine.on("query", "decline").file, code=0)
    assert sum("no engine accepted" in rule for rule in rules(result, "not checked")) == 2


def test_an_absent_runtime_is_no_verdict(engine):
    result = claimgate(
        "engines", "--check", engine.on("open", "unavailable", reason="no driver").file, code=2
    )
    assert "no driver" in result.err and not result.out
