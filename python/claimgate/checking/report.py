"""What a check gives or raises. It imports no PyTorch, since pytest loads it for every project."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Report:
    kernel: str
    outcome: str  # As results files spell it: "passed", "mismatch", "weak-comparison" and so on.
    arch: str
    passes: list[str] = field(default_factory=list)  # Those that verified the results.
    notes: list[str] = field(default_factory=list)  # What was allowed, kept or left out.
    elements: int = 0  # Of the results, on the examples,
    unjudged_elements: int = 0  # and those of them that could be anything.

    def __str__(self) -> str:
        verified = f"{self.kernel} is verified on {self.arch}, by the passes {', '.join(self.passes)}"
        return "\n".join(
            [
                verified,
                *(f"  It {note}." if note.startswith("had") else f"  It was {note}." for note in self.notes),
            ]
        )


class CheckFailed(AssertionError):
    """The kernel is wrong, or the check could not show that it is right."""

    report: Report
    failed_pass: str | None = None
    # What the kernel failed on: its arguments as it got them, and every tensor by its label, which includes
    # a module's weights and the gradients of the results.
    arguments: tuple[Any, ...] = ()
    keywords: dict[str, Any]
    inputs: dict[str, Any]
    sizes: dict[str, Any]  # Only from explore().


@dataclass
class Observer:
    """How the pytest plugin takes part in the checks of the test that is running."""

    on_report: Callable[[Report], None] = lambda _: None
    pin_tree: str | None = None
    folder: str = "."  # Where pytest was started, which is where the tree will be run from.
    test: str = ""
    checks: int = 0  # So far, in that test.
    on_pin: Callable[[str], None] = lambda _: None  # Is told "new", "known", or why it could not be pinned.


observer = Observer()
