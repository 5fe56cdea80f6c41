"""Workers, their jobs, and the DLLs that they load."""

import signal
import subprocess

import pytest
from harness import add_graph, claimgate, command, group, run
from wine import PACKAGE, PROGRAM, ScriptedPlugin, running_programs, wait_until, windows_path


def test_the_package_needs_no_dll_but_the_systems():
    system = {"advapi32.dll", "bcrypt.dll", "kernel32.dll", "msvcrt.dll", "normaliz.dll", "userenv.dll"}
    for file in [PROGRAM, *PACKAGE.rglob("*.dll")]:
        lines = subprocess.check_output(["x86_64-w64-mingw32-objdump", "-p", file], text=True).splitlines()
        needed = {line.split()[-1].lower() for line in lines if "DLL Name:" in line}
        assert "kernel32.dll" in needed and needed <= system, file


@pytest.mark.parametrize("at", ["build", "execute"])
def test_a_crash_fails_one_case_and_keeps_the_last_words(tree, engine, at):
    ids = ["before", "crashing", "later"]
    tree.sweep("S", ids, claims={"ALPHA": [group(ids)]})
    engine.on(at, "print", "crashing", reason="về đâu").on(at, "crash", "crashing")
    result = run(tree, engine, code=1)
    assert result.outcomes() == {"before": "held", "crashing": "crashed", "later": "held"}
    assert "exception 0xC0000005 (access violation)" in result.record("crashing")["reason"]
    assert result.record("crashing")["output"] == "về đâu\n"


def test_a_timeout_ends_what_the_engine_started(tree, engine, tmp_path):
    # The engine starts cmd.exe, which starts a program that hangs.
    helper = ScriptedPlugin(tmp_path / "plugins", "helper", ["HELPER"]).on("open", "hang")
    stuck = f'""{windows_path(PROGRAM)}" engines --plugin "{windows_path(helper.file)}""'
    tree.sweep("S", ["starting", "waiting"])
    engine.on("execute", "shell", "starting", command=stuck).on("build", "hang", "waiting")
    with subprocess.Popen(command("run", tree, "--plugin", engine.file, "--jobs", 1, "--timeout", 6)) as gate:
        wait_until(helper.events)
        assert any("helper.dll" in line for line in running_programs())
        wait_until(lambda: not any("helper.dll" in line for line in running_programs()))
        assert gate.poll() is None, "it ended only with the whole run"
        assert gate.wait(60) == 1


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "killed"])
def test_an_interrupt_ends_the_workers_and_writes_no_claims(tree, engine, sent):
    tree.sweep("S", ["quick", "stuck"])
    before = tree.snapshot()
    arguments = command(
        "run", tree, "--plugin", engine.on("execute", "hang", "stuck").file, "--write-support-claims"
    )
    with subprocess.Popen(arguments, stderr=subprocess.PIPE) as gate:
        wait_until(lambda: len(engine.calls("execute")) == 2)
        assert len(running_programs()) > 1
        gate.send_signal(sent)
        assert (b"interrupted" in gate.communicate(timeout=30)[1]) == (sent == signal.SIGINT)
        assert gate.returncode != 0
    wait_until(lambda: not running_programs())
    assert tree.snapshot() == before


def test_a_graph_larger_than_a_pipe_reaches_the_engine(tree, engine):
    name = "n" * 300_000
    tree.single("A", content=add_graph(name))
    assert run(tree, engine, code=0).outcomes() == {"A": "passed"}
    assert engine.calls("execute") == {(name, "ALPHA")}


def compile_dll(file, source, *more):
    file.parent.mkdir(exist_ok=True)
    compiler = ["x86_64-w64-mingw32-gcc-posix", "-shared", "-o", file, "-xc", "-", "-xnone", *more]
    subprocess.run(compiler, input=source, text=True, check=True)
    return file


def test_the_dlls_of_a_plugin_are_found_beside_it(tmp_path):
    needed = compile_dll(tmp_path / "vendor é" / "needed.dll", "int answer(void) { return 42; }")
    source = "int answer(void); int use(void) { return answer(); }"
    plugin = compile_dll(needed.with_name("plugin.dll"), source, needed)
    assert "does not export claimgate_get_plugin" in claimgate("engines", "--plugin", plugin, code=2).err
    needed.unlink()
    assert "a DLL that it needs is neither beside it" in claimgate("engines", "--plugin", plugin, code=2).err


def test_what_is_printed_through_the_universal_runtime_survives_a_crash(tmp_path):
    source = """int puts(const char*);
                void* claimgate_get_plugin(void) { puts("last words"); return *(void* volatile*)64; }"""
    plugin = compile_dll(tmp_path / "plugins" / "msvc.dll", source, "-lucrtbase")
    assert b"ucrtbase.dll" in plugin.read_bytes()
    error = claimgate("engines", "--plugin", plugin, code=2).err
    assert "access violation" in error and "last words" in error


def test_a_file_that_is_no_dll_is_called_that(tmp_path):
    (tmp_path / "junk.dll").write_text("not a library" * 20)
    assert "not a DLL for 64-bit Windows" in claimgate("engines", "--plugin", "junk.dll", code=2).err


def test_the_bridges_load_and_say_that_their_runtimes_are_missing():
    listing = claimgate("engines", code=0).out
    assert "hipdnn is not available here" in listing and "hipdnn_backend.dll" in listing
    assert "onnxruntime is not available here" in listing and "onnxruntime.dll" in listing
