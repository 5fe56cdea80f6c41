"""Points the harness of tests/cli at the unpacked Windows zip, run under Wine."""

import os
import shutil
import subprocess
import time
import zipfile
from contextlib import suppress
from pathlib import Path, PureWindowsPath

import harness
import rocm

BUILD = harness.ROOT / "build" / "windows"
PREFIX = BUILD / "wine"
DRIVE_C = PREFIX / "drive_c"
PACKAGE = DRIVE_C / "Unpacked here, déjà 日本"
PROGRAM = PACKAGE / "bin" / "claimgate.exe"
LINUX_PROGRAM = harness.PROGRAM

VARIABLES = {
    "WINEPREFIX": str(PREFIX),
    "WINEDEBUG": "-all",
    # Otherwise Wine offers to download Mono and Gecko, and adds to the desktop's menus.
    "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=",
    "DISPLAY": "",
    "LC_ALL": "C.UTF-8",
}


def windows_path(path):
    path = Path(str(path))
    if not path.is_absolute():
        return str(PureWindowsPath(path))
    if path.is_relative_to(DRIVE_C):
        return str(PureWindowsPath("C:/", path.relative_to(DRIVE_C)))
    return str(PureWindowsPath("Z:", path))


def as_windows_sees(value):
    return windows_path(value) if isinstance(value, Path | harness.Tree) else str(value)


def command(*arguments):
    return ["wine", windows_path(PROGRAM), *map(as_windows_sees, arguments)]


def environment(extra=None):
    extra = dict(extra or {})
    if "STAND_IN_LOG" in extra:
        extra["WINEPATH"] = rocm.BACKEND.parent  # A ROCm installation has its bin folder on PATH.
    return {**os.environ, **{name: as_windows_sees(value) for name, value in extra.items()}}


def on_linux(*arguments, code=0):
    """Runs the Linux build, and gives what it printed."""
    done = subprocess.run([LINUX_PROGRAM, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout


def through_cmd(*arguments, variables, cwd):
    """Runs the program with variables, such as USERPROFILE, that Wine would otherwise overwrite."""
    lines = [f"set {name}=%NEW_{name}%" for name in variables]
    (cwd / "tester.bat").write_text("\n".join([*lines, "%START%", "exit %ERRORLEVEL%", ""]))
    passed = {f"NEW_{name}": value for name, value in variables.items()}
    passed["START"] = subprocess.list2cmdline(command(*arguments)[1:])
    return subprocess.run(["wine", "cmd", "/c", "tester.bat"], env=os.environ | passed, cwd=cwd, timeout=600)


class ScriptedPlugin(harness.ScriptedPlugin):
    def __init__(self, folder, name, engines, **settings):
        folder.mkdir(parents=True, exist_ok=True)
        self.file = Path(shutil.copy(BUILD / "tests" / "scripted.dll", folder / f"{name}.dll"))
        self.log = folder / f"{name}.log"
        self.script = {"rules": [], "log": windows_path(self.log)}
        self.offer(*engines).set(**settings)


def take_over_the_harness():
    os.environ.update(VARIABLES)
    rocm.ROCM = BUILD / "tests" / "rocm"
    rocm.BACKEND = rocm.ROCM / "bin" / "hipdnn_backend.dll"
    rocm.MIOPEN = rocm.ROCM / "bin" / "hipdnn_plugins" / "engines" / "miopen_plugin.dll"
    rocm.ACME = rocm.MIOPEN.with_name("acme_plugin.dll")
    harness.HERE["gfx942"] = ["windows"]
    harness.command, harness.environment, harness.ScriptedPlugin = command, environment, ScriptedPlugin


def start():
    """Starts this prefix's server and services once, so that no test waits for them or lends them a pipe."""
    PREFIX.mkdir(exist_ok=True)
    stop()
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run(["wineserver", "--persistent"], check=True, **quiet)
    subprocess.run(["wine", "wineboot"], check=True, **quiet)
    subprocess.run(["wine", "winecfg", "/v", "win10"], check=True, **quiet)


def stop():
    """Ends the programs of this prefix, and of no other."""
    subprocess.run(["wineserver", "--kill"])
    subprocess.run(["wineserver", "--wait"])


def unpack():
    [archive] = BUILD.glob("claimgate-*.zip")
    shutil.rmtree(PACKAGE, ignore_errors=True)
    zipfile.ZipFile(archive).extractall(DRIVE_C)
    (DRIVE_C / archive.stem).rename(PACKAGE)


def running_programs():
    """The command lines of the processes that run the unpacked program."""
    lines = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            lines.append(file.read_text(errors="replace"))
    return [line for line in lines if line.startswith(windows_path(PROGRAM))]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
