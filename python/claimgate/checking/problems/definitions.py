"""The problems of SOL-ExecBench and FlashInfer-Bench: a definition, and workloads that give its sizes."""

import importlib
import importlib.util
import inspect
import json
import linecache
import shutil
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import torch

from claimgate.checking.call import Function
from claimgate.checking.problems.small import LEAST_SIZE, MOST_WORK, require_room_for
from claimgate.checking.problems.trial import SEED, BadProblem, Choices, Draws, Loader, Trial
from claimgate.checking.record import record
from claimgate.pytorch.form import Json

PYTHON_LANGUAGES = {"python", "pytorch", "triton", "cute_dsl", "cutile", "cudnn_frontend", "tilelang"}


def _parsed(file: Path, is_lines: bool = False) -> Json:
    data = file.read_bytes()
    text, first_line = data.decode(json.detect_encoding(data)), 0
    try:
        if not is_lines:
            return json.loads(text)
        found = []
        for first_line, line in enumerate(text.split("\n")):  # noqa: B007
            found += [json.loads(line)] if line.strip() else []
        return found
    except json.JSONDecodeError as error:
        raise BadProblem(f"{file}:{first_line + error.lineno}:{error.colno}: {error.msg}") from None


def _files_with(keys: set[str], place: Path) -> list[tuple[Path, Json]]:
    files = sorted(place.rglob("*.json")) if place.is_dir() else [place] * (place.suffix == ".json")
    return [(file, x) for file in files if isinstance(x := _parsed(file), dict) and keys <= x.keys()]


def pairs(problems: Path, answers: Path) -> list[tuple[Path, Path | None]]:
    """A solution names its definition."""
    definitions = _files_with({"axes", "reference"}, problems)
    solutions = _files_with({"definition", "sources"}, answers) if definitions else []
    found: list[tuple[Path, Path | None]] = []
    for file, definition in definitions:
        own: list[Path | None] = [
            path for path, each in solutions if each["definition"] == definition.get("name")
        ]
        found += [(file, each) for each in own or [None]]
    return found


def _workloads_of(file: Path) -> tuple[Path, list[Json]]:
    """Gives the folder that their paths start from, too."""
    sets = [
        (top.parent, top.parent / "workloads" / file.absolute().relative_to(top).with_suffix(".jsonl"))
        for top in file.absolute().parents
        if top.name == "definitions"
    ]
    for folder, listing in [(file.parent, file.with_name("workload.jsonl")), *sets]:
        if listing.is_file() and (lines := _parsed(listing, is_lines=True)):
            return folder, [each.get("workload", each) for each in lines]
    raise BadProblem(
        f"{file}: there are no workloads in a workload.jsonl beside it, or in a folder workloads/"
    )


def _axes_of(definition: Json, given: dict[str, int]) -> dict[str, int]:
    axes = {
        name: each["value"] for name, each in definition["axes"].items() if each["type"] == "const"
    } | given
    for name, each in definition["axes"].items():
        if each["type"] == "expr" and name not in given:
            axes[name] = int(eval(each["expression"], {}, dict(axes)))
    return axes


def _shape_of(tensor: Json, axes: dict[str, int]) -> list[int]:
    return [int(axes.get(each, each)) for each in tensor["shape"] or []]


def _small(definition: Json, given: dict[str, int], fixed: dict[str, int]) -> dict[str, int]:
    """Halves the largest variable axes. A solution is written for the constant ones."""

    def work_at(axes: dict[str, int]) -> int:
        tensors = [*definition["inputs"].values(), *definition["outputs"].values()]
        return sum(
            torch.Size(_shape_of(each, _axes_of(definition, axes | fixed))).numel() for each in tensors
        )

    while work_at(given) > MOST_WORK and (largest := max(given.values(), default=0)) >= LEAST_SIZE:
        given = {name: value // 2 if value == largest else value for name, value in given.items()}
    return given


def _stored(source: Json, folder: Path) -> torch.Tensor:
    file = next(
        (
            top / source["path"]
            for top in (folder, *folder.absolute().parents)
            if (top / source["path"]).is_file()
        ),
        None,
    )
    if file is None:
        raise BadProblem(f"{source['path']} is not in {folder}, or in any folder above it")
    return importlib.import_module("safetensors.torch").load_file(file)[source["tensor_key"]]


def _random(tensor: Json, axes: dict[str, int]) -> Any:  # noqa: ANN401
    dtype, shape = getattr(torch, tensor["dtype"]), _shape_of(tensor, axes)
    values = (
        torch.randn(shape)
        if dtype.is_floating_point
        else torch.randint(2 if dtype == torch.bool else LEAST_SIZE, shape)
    )
    return values.to(dtype).item() if tensor["shape"] is None else values.to(dtype)


def _in_order(function: Function, definition: Json) -> Function:
    """Either side may give a tensor, a dict or a sequence."""

    def run(*inputs: object) -> tuple[Any, ...]:
        results = function(*inputs)
        results = [results[name] for name in definition["outputs"]] if isinstance(results, dict) else results
        return tuple(results) if isinstance(results, list | tuple) else (results,)

    parameters = [inspect.Parameter(x, inspect.Parameter.POSITIONAL_ONLY) for x in definition["inputs"]]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return run


@cache
def _entry_point(file: Path) -> tuple[Function, bool | None]:
    """And whether it is given its outputs, if the file says."""
    if file.suffix != ".json":
        sys.path.insert(0, str(file.absolute().parent))
        spec = importlib.util.spec_from_file_location("claimgate_answer", file)
        assert spec and spec.loader
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module.run, None
    solution = _parsed(file)
    folder = Path(tempfile.mkdtemp(prefix="claimgate_"))
    try:
        for source in solution["sources"]:
            path = (folder / source["path"]).resolve()
            if not path.is_relative_to(folder.resolve()):
                raise BadProblem(f"{file}: the source {source['path']} lies outside the solution")
            path.parent.mkdir(parents=True, exist_ok=True)
            text = source["content"] if "content" in source else (file.parent / source["path"]).read_text()
            path.write_text(text)
            # Triton reads a kernel's source again, after the files are gone.
            linecache.cache[str(path)] = (len(text), None, text.splitlines(True), str(path))
        entry, _, name = solution["spec"]["entry_point"].partition("::")
        sys.path.insert(0, str(folder.resolve()))
        function = getattr(importlib.import_module(entry.removesuffix(".py").replace("/", ".")), name)
    finally:
        shutil.rmtree(folder)
    return function, solution["spec"].get("destination_passing_style", True)


def load_answer(file: str, definition: Json, axes: dict[str, int], device: str) -> Function:
    function, takes_outputs = _entry_point(Path(file))
    if takes_outputs is None:
        parameters = inspect.signature(function).parameters.values()
        takes_outputs = sum(each.default is each.empty for each in parameters) > len(definition["inputs"])

    def with_outputs(*inputs: object) -> list[torch.Tensor]:
        outputs = [
            torch.empty(_shape_of(x, axes), dtype=getattr(torch, x["dtype"]), device=device)
            for x in definition["outputs"].values()
        ]
        function(*inputs, *outputs)
        return outputs

    return _in_order(with_outputs, definition) if takes_outputs else _in_order(function, definition)


def _require_python(answer: Path) -> None:
    spec = _parsed(answer)["spec"] if answer.suffix == ".json" else {"language": "python"}
    if others := set(spec.get("languages") or [spec["language"]]) - PYTHON_LANGUAGES:
        raise BadProblem(f"{answer}: only a solution in Python can be run, and this one is in {min(others)}")


def _distinct_workloads(file: Path, definition: Json, choices: Choices) -> tuple[Path, list[Json]]:
    for name in choices.settings.keys() - definition["axes"].keys():
        raise BadProblem(f"--set {name}: the axes of {file} are {', '.join(definition['axes'])}")
    folder, workloads = _workloads_of(file)
    distinct = {}
    for workload in workloads:
        axes, inputs = workload["axes"], workload["inputs"]
        # Stored tensors have the sizes that they have.
        if choices.is_small and all(each["type"] != "safetensors" for each in inputs.values()):
            axes = _small(definition, axes, choices.settings)
        own = {"axes": axes | choices.settings, "inputs": inputs}
        distinct[json.dumps(own, sort_keys=True)] = own
    return folder, [*distinct.values()]


def trial(file: Path, answer: Path, index: int, choices: Choices) -> Trial:
    definition = _parsed(file)
    for key in ("axes", "inputs", "outputs", "reference"):
        if key not in definition:
            raise BadProblem(f'{file}: a definition needs the key "{key}"')
    _require_python(answer)
    folder, workloads = _distinct_workloads(file, definition, choices)
    sources, axes = workloads[index]["inputs"], _axes_of(definition, workloads[index]["axes"])
    for output in definition["outputs"].values():
        require_room_for(torch.Size(_shape_of(output, axes)).numel(), file)
    code, source_name = definition["reference"], f"the reference in {file}"
    linecache.cache[source_name] = (len(code), None, code.splitlines(True), source_name)
    scope: dict[str, Any] = {"__name__": "claimgate_problem"}
    exec(compile(code, source_name, "exec"), scope)

    torch.manual_seed(SEED + index)
    inputs = {name: each["value"] for name, each in sources.items() if each["type"] == "scalar"}
    with Draws(is_signed=False) as draws:
        if maker := definition.get("custom_inputs_entrypoint"):
            made = scope[maker](axes | inputs, choices.device)
            inputs |= {name: made[name] for name, each in sources.items() if each["type"] == "custom"}
        inputs |= {
            name: _stored(each, folder) for name, each in sources.items() if each["type"] == "safetensors"
        }
        inputs = {
            name: inputs[name] if name in inputs else _random(x, axes)
            for name, x in definition["inputs"].items()
        }
    options = choices.options_for(
        answer, [name for name, each in inputs.items() if draws.has_structure(each)]
    )
    arguments = [
        each.to(choices.device) if isinstance(each, torch.Tensor) else each for each in inputs.values()
    ]
    recorded = record("run", _in_order(scope["run"], definition), arguments, {}, options)
    loader = Loader(load_answer, (str(answer), definition, axes, str(choices.device)))
    title = ", ".join(f"{name} = {value}" for name, value in workloads[index]["axes"].items())
    return Trial(recorded, loader, title or "the definition's own sizes", len(workloads))
