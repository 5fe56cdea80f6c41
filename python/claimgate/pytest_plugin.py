"""Sums up a pytest run's checks, and pins them. The wheel registers it."""

import os
import shlex
from collections import Counter
from collections.abc import Generator
from dataclasses import asdict
from typing import Any

import pytest

from claimgate.checking.report import observer

PINNED = ("new", "known")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("claimgate").addoption(
        "--claimgate-pin",
        metavar="TREE",
        help="save each claimgate.check() as a case in this folder of bundles",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(
        _Checks(config.getoption("claimgate_pin"), str(config.invocation_params.dir))
    )


class _Checks:
    """Under pytest-xdist, what a test found travels to the main process on the test's report."""

    def __init__(self, tree: str | None, folder: str) -> None:
        self.tree = tree
        self.unsent: dict[str, list[Any]] = {"reports": [], "pins": []}
        self.reports: list[dict[str, Any]] = []
        self.pins: list[tuple[str, str]] = []
        observer.pin_tree, observer.folder = tree and os.path.join(folder, tree), folder
        observer.on_report = lambda report: self.unsent["reports"].append(asdict(report))
        observer.on_pin = lambda result: self.unsent["pins"].append(result)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        observer.test, observer.checks = nodeid, 0

    @pytest.hookimpl(hookwrapper=True)  # type: ignore[misc]
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if any(self.unsent.values()):
            report.claimgate, self.unsent = self.unsent, {"reports": [], "pins": []}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        found = getattr(report, "claimgate", {})
        self.reports += found.get("reports", [])
        self.pins += [(report.nodeid, result) for result in found.get("pins", [])]

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if session.exitstatus == pytest.ExitCode.OK and any(result not in PINNED for _, result in self.pins):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:  # noqa: ANN401
        if self.reports or self.tree:
            terminalreporter.section("claimgate")
            for line in self.summary() + self.summary_of_pins():
                terminalreporter.write_line(line)

    def summary(self) -> list[str]:
        verified = [each for each in self.reports if each["outcome"] == "passed"]
        others = Counter(each["outcome"] for each in self.reports if each["outcome"] != "passed")
        archs = "".join(
            f" on {arch}" for arch in {" and ".join(sorted({x["arch"] for x in verified}))} if arch
        )
        lines = [
            f"{len(verified)} of {len(self.reports)} checks verified{archs}"
            + "".join(f"; {n} {x}" for x, n in others.items())
        ]
        if passes := Counter(name for each in verified for name in each["passes"]):
            lines.append("By pass: " + ", ".join(f"{count} {name}" for name, count in passes.items()))
        lines += [
            f"{count} {note}"
            for note, count in Counter(x for each in verified for x in each["notes"]).items()
        ]
        if unjudged := sum(each["unjudged_elements"] for each in verified):
            elements = sum(each["elements"] for each in verified)
            lines.append(f"{unjudged:,} of {elements:,} elements could be anything, or are saturated")
        return lines

    def summary_of_pins(self) -> list[str]:
        if not self.tree:
            return []
        counts = Counter(result for _, result in self.pins)
        return [
            *(f"NOT PINNED {test}: {result}" for test, result in self.pins if result not in PINNED),
            f"Checks pinned in {self.tree}: {counts['new']} new, {counts['known']} there already.",
            "Next, claim them:",
            f"  claimgate run {shlex.quote(self.tree)} --plugin pinned --write-support-claims",
        ]
