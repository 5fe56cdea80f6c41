"""KernelBench's problems: a file with Model, get_inputs() and get_init_inputs(). An answer's has ModelNew."""

import ast
import re
import sys
import warnings
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from claimgate.checking.problems.small import LEAST_BATCH, LEAST_SIZE, Work, require_room_for, small_sizes
from claimgate.checking.problems.trial import SEED, BadProblem, Choices, Draws, Loader, Trial
from claimgate.checking.record import record
from claimgate.recording.form import listed

# These say what is computed, and not how much of it.
SETTINGS = re.compile(
    "kernel|stride|pad|dilat|groups|num_heads|n_head|window|pool|patch|_value$|_val$|factor"
)
FEW_GROUPS = 4
IN_EVAL_MODE = "both models in eval mode, since the problem has dropout"
DROPOUTS = torch.nn.modules.dropout._DropoutNd


def pairs(problems: Path, answers: Path) -> list[tuple[Path, Path | None]]:
    """An answer has its problem's path, or the name that KernelBench's own runs give it."""

    def in_order(path: Path) -> list[Any]:
        return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", str(path))]

    found: list[tuple[Path, Path | None]] = []
    for problem in sorted(problems.rglob("*.py") if problems.is_dir() else [problems], key=in_order):
        if b"def get_inputs" in problem.read_bytes():
            own = answers / (problem.relative_to(problems) if problems.is_dir() else problem.name)
            level, number = (
                problem.absolute().parent.name.removeprefix("level"),
                problem.name.partition("_")[0],
            )
            samples = (
                answers.glob(f"level_{level}_problem_{number}_sample_*_kernel.py")
                if (level + number).isdecimal()
                else []
            )
            files: list[Path | None] = [own] if own.is_file() else [*sorted(samples, key=in_order)]
            found += [(problem, each) for each in files or [None]]
    return found


def _names_in(statement: ast.stmt) -> list[str]:
    if not isinstance(statement, ast.Assign | ast.AnnAssign):
        return []
    return [x.id for x in ast.walk(statement) if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)]


def _loaded(file: Path, name: str, sizes: dict[str, Any], only_from: dict[str, Any] | None = None) -> Any:  # noqa: ANN401
    """Each size is set right after the file sets it, so that what follows from it changes too."""
    tree = ast.parse(file.read_bytes(), str(file))
    for index, statement in reversed([*enumerate(tree.body)]):
        for size in (each for each in _names_in(statement) if each in sizes):
            # An answer may use the same name for something else, such as a tile.
            condition = True if only_from is None else f"repr({size}) == {repr(only_from[size])!r}"
            tree.body.insert(index + 1, ast.parse(f"if {condition}: {size} = {sizes[size]!r}").body[0])
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(file)
    exec(compile(tree, str(file), "exec"), vars(module))
    return module


def _written_sizes(file: Path, problem: ModuleType) -> dict[str, Any]:
    """The constants that are whole numbers or lists of them, and that do not only follow from others."""
    names = []
    for statement in ast.parse(file.read_bytes()).body:
        parts = [*ast.walk(statement)]
        reads = any(isinstance(x, ast.Name) and isinstance(x.ctx, ast.Load) for x in parts)
        lists_one = any(
            isinstance(x, ast.Tuple | ast.List) and any(isinstance(y, ast.Constant) for y in x.elts)
            for x in parts
        )
        names += _names_in(statement) if lists_one or not reads else []
    values = {name: getattr(problem, name) for name in names if not SETTINGS.search(name)}
    return {name: x for name, x in values.items() if all(type(each) is int for each in listed(x))}


def _measured(file: Path, sizes: dict[str, Any]) -> Work | None:
    try:
        with warnings.catch_warnings(), torch.device("meta"), torch.no_grad(), Work() as work:
            warnings.simplefilter("ignore")
            problem = _loaded(file, "claimgate_problem", sizes)
            model = problem.Model(*problem.get_init_inputs())
            work.largest = 0  # A weight takes far less memory to judge.
            model(*problem.get_inputs())
    except Exception:  # Whatever the problem raises, it does not take these sizes.
        return None
    return work  # type: ignore[no-any-return]


@lru_cache(maxsize=1)
def _small(file: Path, settings_text: str) -> dict[str, Any]:
    settings = ast.literal_eval(settings_text)
    problem = _loaded(file, "claimgate_problem", settings)
    # With few channels left, so many groups would each have just one.
    groups = {
        name: FEW_GROUPS
        for name, x in vars(problem).items()
        if name.endswith("groups") and name not in settings and x > 2 * FEW_GROUPS and x % FEW_GROUPS == 0
    }
    written = _written_sizes(file, problem)
    written = {name: value for name, value in written.items() if name not in settings}

    def sizes_for(smaller: dict[int, int]) -> dict[str, Any]:
        changed = {
            name: smaller.get(x, x) if isinstance(x, int) else type(x)(smaller.get(each, each) for each in x)
            for name, x in written.items()
        }
        return {name: value for name, value in changed.items() if value != written[name]} | groups

    def work_at(smaller: dict[int, int]) -> int | None:
        work = _measured(file, settings | sizes_for(smaller))
        return None if work is None or work.has_tiny_sample else work.elements

    least = {each: LEAST_SIZE for value in written.values() for each in listed(value) if each > 0}
    if isinstance(batch := written.get("batch_size"), int) and [*written.values()].count(batch) == 1:
        least[batch] = LEAST_BATCH
    return sizes_for(small_sizes(least, work_at))


def _constructed(kind: type, problem: Any, device: torch.device, in_eval_mode: bool | None = None) -> Any:  # noqa: ANN401
    torch.manual_seed(SEED)
    arguments = problem.get_init_inputs()
    torch.manual_seed(SEED)
    model = kind(*arguments).to(device)
    if in_eval_mode is None:
        in_eval_mode = any(isinstance(each, DROPOUTS) and each.p > 0 for each in model.modules())
    return model.eval() if in_eval_mode else model


def load_answer(
    problem_file: str, answer_file: str, sizes: dict[str, Any], device: str, in_eval_mode: bool
) -> Any:  # noqa: ANN401
    original = vars(_loaded(Path(problem_file), "claimgate_problem", {}))
    problem = _loaded(Path(problem_file), "claimgate_problem", sizes)
    sys.path.insert(0, str(Path(answer_file).absolute().parent))
    if Path(answer_file).samefile(problem_file) and not hasattr(problem, "ModelNew"):
        kind = problem.Model
    elif not (
        kind := getattr(_loaded(Path(answer_file), "claimgate_answer", sizes, original), "ModelNew", None)
    ):
        raise BadProblem(f"{answer_file} defines no ModelNew")
    return _constructed(kind, problem, torch.device(device), in_eval_mode)


def _vary_weights(model: torch.nn.Module) -> None:
    """A norm's weights start as ones and zeros, which an answer could ignore. And those of a deep network
    start so small that its result hardly depends on its input."""
    with torch.no_grad():
        for weight in (each for each in model.parameters() if each.is_floating_point() and each.numel()):
            if weight.min() == weight.max():
                weight += torch.rand_like(weight) - 0.5
        for layer in model.modules():
            if isinstance(layer, torch.nn.Linear | torch.nn.modules.conv._ConvNd):
                layer.weight *= 2


def trial(file: Path, answer: Path, index: int, choices: Choices) -> Trial:
    problem = _loaded(file, "claimgate_problem", {})
    for name in ("Model", "get_inputs", "get_init_inputs"):
        if not hasattr(problem, name):
            raise BadProblem(f"{file} defines no {name}")
    constants = [name for statement in ast.parse(file.read_bytes()).body for name in _names_in(statement)]
    for name in choices.settings.keys() - constants:
        raise BadProblem(f"--set {name}: {file} sets only {', '.join(dict.fromkeys(constants))}")
    sizes = choices.settings | (_small(file, repr(choices.settings)) if choices.is_small else {})
    if work := _measured(file, sizes):
        require_room_for(work.largest, file)
    problem = _loaded(file, "claimgate_problem", sizes)
    model = _constructed(problem.Model, problem, choices.device)
    if choices.shares_weights:
        _vary_weights(model)
    torch.manual_seed(SEED + index)
    with Draws(is_signed=index > 0) as draws:
        inputs = problem.get_inputs()
    kept = [place for place, each in enumerate(inputs) if draws.has_structure(each)]
    inputs = [each.to(choices.device) if isinstance(each, torch.Tensor) else each for each in inputs]
    recorded = record("ModelNew", model, inputs, {}, choices.options_for(answer, kept))
    recorded.kernel["remarks"] += [] if model.training else [IN_EVAL_MODE]
    loader = Loader(load_answer, (str(file), str(answer), sizes, str(choices.device), not model.training))
    title = ", ".join(f"{name} = {value}" for name, value in sizes.items()) or "the problem's own sizes"
    # Inputs that are kept get one more check, on others that the problem makes from numbers of both signs.
    return Trial(recorded, loader, title + ", and inputs of both signs" * index, 1 + bool(kept), index > 0)
