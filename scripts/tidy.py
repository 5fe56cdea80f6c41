#!/usr/bin/env python3
"""Runs clang-tidy on a finished build, skipping sources that passed before with the same inputs."""

import argparse
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TIDY = "clang-tidy-19"
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "claimgate" / "tidy"


def project_inputs(build: Path) -> dict[Path, list[Path]]:
    """Each compiled source of the project, with the project's files that it reads."""
    listing = subprocess.check_output(["ninja", "-C", build, "-t", "deps"], text=True)
    inputs = {}
    for entry in listing.split("\n\n"):
        files = [Path(os.path.normpath(build / line.strip())) for line in entry.splitlines()[1:]]
        if files:
            inputs[files[0]] = [file for file in files if file.is_relative_to(ROOT)]
    return inputs


def mingw_arguments() -> list[str]:
    """What clang cannot tell from the cross compiler's name: the target, and its C++ library's headers."""
    query = ["x86_64-w64-mingw32-g++-posix", "-print-file-name=include/c++"]
    library = subprocess.check_output(query, text=True).strip()
    arguments = ["--target=x86_64-w64-mingw32", "-fno-integrated-as", "-nostdinc++"]
    arguments += [f"-isystem{library}", f"-isystem{library}/x86_64-w64-mingw32"]
    return [f"--extra-arg={argument}" for argument in arguments]


def fingerprint(settings: str, files: list[Path]) -> str:
    digest = hashlib.sha256(settings.replace(str(ROOT), "").encode())
    for file in files:
        digest.update(file.read_bytes())
    return digest.hexdigest()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, default=[ROOT], help="files or folders to check")
    parser.add_argument("--build", type=Path, default=ROOT / "build" / "release")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    args = parser.parse_args()
    build = args.build.resolve()

    extra = mingw_arguments() if "mingw32" in (build / "compile_commands.json").read_text() else []
    settings = subprocess.check_output([TIDY, "--version"], text=True) + (ROOT / ".clang-tidy").read_text()
    database = json.loads((build / "compile_commands.json").read_text())
    commands = {Path(entry["file"]): entry["command"] for entry in database}
    inputs = project_inputs(build)
    PASSED.mkdir(parents=True, exist_ok=True)

    def passes(source: Path) -> bool:
        if source not in inputs:
            print(f"{source}: not built yet")
            return False
        stamp = PASSED / fingerprint(settings + " ".join([commands[source], *extra]), inputs[source])
        if not stamp.exists():
            result = subprocess.run(
                [TIDY, "--quiet", *extra, "-p", str(build), str(source)], capture_output=True, text=True
            )
            if result.returncode != 0:
                print(result.stdout or result.stderr, flush=True)
                return False
            stamp.touch()
        return True

    sources = [
        source
        for source in commands
        if source.suffix != ".rc"
        and not source.is_relative_to(build)
        and any(source.is_relative_to(p.resolve()) for p in args.paths)
    ]
    with ThreadPoolExecutor(args.jobs) as pool:
        failures = list(pool.map(passes, sources)).count(False)
    print(f"clang-tidy: {len(sources)} sources, {failures} with findings")
    return 1 if failures or not sources else 0


if __name__ == "__main__":
    sys.exit(main())
