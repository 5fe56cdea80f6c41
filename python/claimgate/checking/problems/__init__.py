"""Reads problems and pairs them with answers, for src/checks/problems.cpp."""

import ast
import os
import traceback
from pathlib import Path
from typing import Any

import torch

from claimgate.checking.pinned import engine_name, interpret_triton_on
from claimgate.checking.problems import definitions, kernelbench
from claimgate.checking.problems.trial import BadProblem, Choices
from claimgate.checking.spelling import spelled_call
from claimgate.errors import Unrecordable
from claimgate.pytorch.form import Json


def _pairs(problem: Path, answer: Path) -> list[tuple[Path, Path | None]]:
    if not answer.is_dir():
        if problem.is_dir() and not (problem / "definition.json").is_file():
            raise BadProblem(f"{problem} is a folder of problems, so {answer} must be a folder of answers")
        return [(problem / "definition.json" if problem.is_dir() else problem, answer)]
    pairs = definitions.pairs(problem, answer) or kernelbench.pairs(problem, answer)
    if not pairs:
        raise BadProblem(
            f"{problem}: there is neither a definition's JSON nor a Python file with get_inputs()"
        )
    return pairs


def _setting(text: str) -> tuple[str, object]:
    name, _, value = text.partition("=")
    try:
        return name.strip(), ast.literal_eval(value.strip())
    except (ValueError, SyntaxError):
        raise BadProblem(f"--set {text}: the value must be a number, or a tuple or list of them") from None


def _recorded(problem: Path, answer: Path, request: Json) -> tuple[Json, list[Any]]:
    device = (
        torch.device("cuda", request["device_index"]) if torch.cuda.is_available() else torch.device("cpu")
    )
    interpret_triton_on(device.type)
    settings = tuple(map(_setting, request["settings"]))
    choices = Choices(
        dict(settings), request["is_small"], request["allow"], request["shares_weights"], device
    )
    reader = definitions if problem.suffix == ".json" else kernelbench
    trial = reader.trial(problem, answer, request["index"], choices)
    trial.recorded.kernel |= {
        "device": device.type,
        "call": spelled_call(trial.recorded.call, trial.answer, None),
    }
    reply, examples = trial.recorded.message()
    about = {"title": trial.title, "count": trial.count, "is_optional": trial.is_optional}
    return reply | about | {"engine": engine_name(device.type)}, examples


def answer(request: Json, _: list[bytes]) -> tuple[Json, list[Any]]:
    problem, answer = (Path(os.fsdecode(bytes.fromhex(request[key]))) for key in ("problem", "answer"))
    try:
        if request["do"] == "record":
            return _recorded(problem, answer, request)
        pairs = [[os.fsencode(each or "").hex() for each in pair] for pair in _pairs(problem, answer)]
        return {"pairs": [{"problem": first, "answer": second} for first, second in pairs]}, []
    except (BadProblem, Unrecordable) as error:
        return {"error": str(error)}, []
    except (Exception, SystemExit) as error:  # The problem's own code may raise anything.
        lines = [x.lineno for x in traceback.extract_tb(error.__traceback__) if x.filename == str(problem)]
        cause = "".join(traceback.format_exception_only(type(error), error)).strip()
        return {"error": f"{problem}{''.join(f':{line}' for line in lines[-1:])}: {cause}"}, []
