#!/usr/bin/env python3
"""Runs clang-tidy on a finished build, skipping what passed before with the same inputs.

Each source would parse the standard library's headers again, so a target's sources are checked as one unit.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TIDY = "clang-tidy-22"
QUERY = ROOT / "scripts" / "nested_aggregates.query"
PRODUCT = [ROOT / folder for folder in ("src", "engines", "helpers")]
ONLY_GCC = ("-fno-keep-inline-dllexport", "-fvect-cost-model")
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "claimgate" / "tidy"


@dataclass(frozen=True)
class Unit:
    """The sources of one target that are compiled alike."""

    target: str
    suffix: str
    compiler: str
    flags: tuple[str, ...]


def project_inputs(build: Path) -> dict[Path, list[Path]]:
    """Each compiled file, with the project's files that it reads."""
    listing = subprocess.check_output(["ninja", "-C", build, "-t", "deps"], text=True)
    inputs = {}
    for entry in listing.split("\n\n"):
        files = [Path(os.path.normpath(build / line.strip())) for line in entry.splitlines()[1:]]
        if files:
            inputs[files[0]] = [f for f in files if f.is_relative_to(ROOT) and not f.is_relative_to(build)]
    return inputs


def units_of(build: Path, wanted: list[Path]) -> dict[Unit, list[Path]]:
    """Each unit that has sources under a wanted path, with those sources and then the headers it reads."""
    inputs = project_inputs(build)
    units: dict[Unit, list[Path]] = defaultdict(list)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        compiled = Path(entry["file"])
        if compiled.suffix == ".rc" or not (compiled.is_relative_to(build) or is_under(compiled, wanted)):
            continue
        if compiled not in inputs and not compiled.is_relative_to(build):
            sys.exit(f"{compiled} is not built yet")
        compiler, *flags, _, output, _, _ = shlex.split(entry["command"])
        target = re.findall(r"CMakeFiles/([^/]+)\.dir", output)[0]
        unit = Unit(target, ".c" if compiled.suffix == ".c" else ".cpp", compiler, tuple(flags))
        units[unit] += [f for f in inputs.get(compiled, []) if f.suffix != unit.suffix or is_under(f, wanted)]
    return {unit: sorted(set(files)) for unit, files in units.items() if sources_in(unit, files)}


def is_under(file: Path, paths: list[Path]) -> bool:
    return any(file.is_relative_to(path) for path in paths)


def sources_in(unit: Unit, files: list[Path]) -> list[Path]:
    return [file for file in files if file.suffix == unit.suffix]


def flags_for_clang(unit: Unit) -> list[str]:
    # As in a unity build, one file's locals would shadow another's constants.
    flags = [flag for flag in unit.flags if not flag.startswith(ONLY_GCC)] + ["-Wno-shadow"]
    if "mingw32" in unit.compiler:
        library = subprocess.check_output([unit.compiler, "-print-file-name=include/c++"], text=True).strip()
        flags += ["--target=x86_64-w64-mingw32", "-fno-integrated-as", "-nostdinc++"]
        flags += [f"-isystem{library}", f"-isystem{library}/x86_64-w64-mingw32"]
    return flags


def tidy_findings(arguments: list[str]) -> str:
    command = [TIDY, "--quiet", f"--config-file={ROOT}/.clang-tidy", *arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    return "" if result.returncode == 0 else result.stdout or result.stderr or "clang-tidy failed"


def bare_nested_aggregates(arguments: list[str]) -> str:
    output = subprocess.check_output(["clang-query-22", "-f", str(QUERY), *arguments, "-w"], text=True)
    places = set(re.findall(r'^(.+):(\d+):(\d+): note: "root"', output, re.MULTILINE))
    return "\n".join(
        f"{file}:{line}:{column}: error: name the type before these braces; {QUERY.name} says why"
        for file, line, column in sorted(places)
        # A member that is left out matches too, at the closing brace. It holds nothing to free.
        if Path(file).read_bytes().splitlines()[int(line) - 1][int(column) - 1] == ord("{")
    )


def passes(unit: Unit, files: list[Path], settings: str, build: Path) -> bool:
    flags = flags_for_clang(unit)
    digest = hashlib.sha256((settings + " ".join(flags)).replace(str(ROOT), "").encode())
    for file in files:
        digest.update(file.read_bytes())
    stamp = PASSED / digest.hexdigest()
    if stamp.exists():
        return True

    # The static analyser follows #include only from a file with this word in its name.
    joined = build / f"UnifiedSource-{stamp.name}{unit.suffix}"
    joined.write_text("".join(f'#include "{source}"  // NOLINT\n' for source in sources_in(unit, files)))
    arguments = [str(joined), "--", *flags]
    findings = tidy_findings(arguments)
    if not findings and unit.suffix == ".cpp" and is_under(sources_in(unit, files)[0], PRODUCT):
        findings = bare_nested_aggregates(arguments)
    joined.unlink()
    if findings:
        print(findings, flush=True)
    else:
        stamp.touch()
    return not findings


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, default=[ROOT], help="files or folders to check")
    parser.add_argument("--build", type=Path, default=ROOT / "build" / "release")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    args = parser.parse_args()
    build = args.build.resolve()

    settings = subprocess.check_output([TIDY, "--version"], text=True)
    settings += (ROOT / ".clang-tidy").read_text() + QUERY.read_text()
    units = units_of(build, [path.resolve() for path in args.paths])
    PASSED.mkdir(parents=True, exist_ok=True)
    largest_first = sorted(units, key=lambda unit: -len(units[unit]))
    with ThreadPoolExecutor(args.jobs) as pool:
        verdicts = list(pool.map(lambda unit: passes(unit, units[unit], settings, build), largest_first))

    sources = {source for unit, files in units.items() for source in sources_in(unit, files)}
    print(f"clang-tidy: {len(sources)} sources in {len(units)} units, {verdicts.count(False)} with findings")
    return 0 if units and all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
