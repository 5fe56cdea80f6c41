"""What the scenario tests share: the built program, small trees, and the scripted engine."""

import json
import math
import os
import re
import shutil
import struct
import subprocess
import sys
import tempfile
import textwrap
from dataclasses import dataclass, field
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("CLAIMGATE_BUILD_DIR", ROOT / "build" / "release"))
PROGRAM = BUILD / "bin" / "claimgate"
CONDA = Path(os.environ.get("CLAIMGATE_CONDA_DIR", Path.home() / ".cache" / "claimgate" / "conda"))
CACHE = BUILD / "CMakeCache.txt"
SANITIZED = CACHE.exists() and re.search(r"^CLAIMGATE_SANITIZE:\w+=.", CACHE.read_text(), re.M) is not None
HERE = {"gfx942": ["linux"]}


def require(present, what):
    """Skips a test whose optional dependency is absent. CI sets CLAIMGATE_REQUIRE_ALL, and then it fails."""
    if not present:
        if os.environ.get("CLAIMGATE_REQUIRE_ALL") == "1":
            pytest.fail(f"{what} is required")
        pytest.skip(f"left out: {what} is not installed")


def require_avx2():
    """The claims that ship are for AVX2. A test of them says nothing on an older CPU."""
    if " avx2" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("left out: this CPU has no AVX2")


def assert_judged(result):
    """Of a run on another library's known bugs. Whether each shows can depend on the CPU's model."""
    wrong = {"mismatch", "stray-write", "crashed", "execution-failed", "unstable"}
    assert result.records and {r["outcome"] for r in result.records} <= wrong | {"passed", "declined"}


def python_with(module):
    """An interpreter for a Python engine."""
    if SANITIZED:
        pytest.skip("an interpreter cannot load a sanitized library")
    python = CONDA / "pytorch/bin/python" if module == "torch" else Path(sys.executable)
    require(python.exists(), "PyTorch")
    return python


@dataclass
class Result:
    code: int
    out: str
    err: str
    lines: list = field(default_factory=list)  # Of the results file.

    @property
    def records(self):
        return [line for line in self.lines if line["type"] == "result"]

    @property
    def guards(self):
        return [guard["outcome"] for guard in self.lines[-1]["guards"]]

    def outcomes(self, engine=None):
        """Outcome by case id, or by key for a single graph."""
        chosen = [r for r in self.records if engine is None or r.get("engine") == engine]
        by_case = {r.get("case_id", r["key"]): r["outcome"] for r in chosen}
        assert len(by_case) == len(chosen), "a case has several records; name an engine"
        return by_case

    def record(self, case, engine=None):
        [found] = [
            r
            for r in self.records
            if case in (r["key"], r.get("case_id")) and engine in (None, r.get("engine"))
        ]
        return found


def command(*arguments):
    return [str(PROGRAM), *map(str, arguments)]


def environment(extra=None):
    return {**os.environ, **{name: str(value) for name, value in (extra or {}).items()}}


def claimgate(*arguments, env=None, code=None, **options):
    """Runs the program. With `code`, asserts the exit code."""
    options.setdefault("timeout", 600)
    done = subprocess.run(command(*arguments), capture_output=True, env=environment(env), **options)
    result = Result(done.returncode, done.stdout.decode(), done.stderr.decode())
    assert code is None or result.code == code, result.out + result.err
    return result


def run(tree, *arguments, **options):
    """Runs the gate and reads its results file. A ScriptedPlugin argument becomes --plugin."""
    words = []
    for argument in arguments:
        words += ["--plugin", argument.file] if isinstance(argument, ScriptedPlugin) else [argument]
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder) / "results.jsonl"
        result = claimgate("run", tree, "--results", results, *words, **options)
        if results.exists():
            result.lines = [json.loads(line) for line in results.read_text().splitlines()]
    return result


def random_graphs(tree, count, *more):
    """Writes the graphs that `explore` tries on an engine that accepts all, and gives their files."""
    with tempfile.TemporaryDirectory() as folder:
        engine = ScriptedPlugin(Path(folder), "any", ["ANY"])
        flags = ["--plugin", engine.file, "--max-level=applicability", "--count", count, *more]
        claimgate("explore", "--keep-all", "--into", tree, *flags)
    return [folder / f"{folder.name}.json" for folder in sorted(Path(str(tree)).glob("quick/*"))]


def canonical(value):
    return json.dumps(value, indent=2, sort_keys=True) + "\n"


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(canonical(value))
    return path


def packed(dims):
    return [math.prod(dims[axis + 1 :]) for axis in range(len(dims))]


def tensor(uid, name, dims, data_type="float", **more):
    fields = {"uid": uid, "name": name, "dims": list(dims), "strides": packed(dims), "data_type": data_type}
    return {**fields, "virtual": False, **more}


def graph(name, nodes, tensors):
    types = {f"{kind}_data_type": "float" for kind in ("compute", "io", "intermediate")}
    nodes = [{"name": "", "compute_data_type": "float", **node} for node in nodes]
    return {"name": name, **types, "nodes": nodes, "tensors": tensors}


def pointwise_node(operation, *inputs, output):
    """With every key that hipDNN's reader insists on."""
    settings = ["relu_lower_clip", "relu_upper_clip", "relu_lower_clip_slope", "axis_tensor_uid"]
    settings += ["swish_beta", "elu_alpha", "softplus_beta", "in_1_tensor_uid", "in_2_tensor_uid"]
    ports = {f"in_{index}_tensor_uid": uid for index, uid in enumerate(inputs)}
    return {
        "type": "PointwiseAttributes",
        "inputs": {"operation": operation, **dict.fromkeys(settings), **ports},
        "outputs": {"out_0_tensor_uid": output},
    }


def add_graph(name="add", dims=(2, 3)):
    """sum = a + b, which the scripted and the example engine both compute."""
    tensors = [tensor(1, "a", dims), tensor(2, "b", dims), tensor(3, "sum", dims)]
    return graph(name, [pointwise_node("add", 1, 2, output=3)], tensors)


def matmul_graph(m, k, n, data_type="float"):
    ports = {"inputs": {"a_tensor_uid": 1, "b_tensor_uid": 2}, "outputs": {"c_tensor_uid": 3}}
    shapes = {"a": [m, k], "b": [k, n], "c": [m, n]}
    tensors = [tensor(uid, name, dims, data_type) for uid, (name, dims) in enumerate(shapes.items(), 1)]
    return graph("matmul", [{"type": "MatmulAttributes", **ports}], tensors)


def write_tensors(folder, prefix, values_by_uid, form="f"):
    """Stores tensors as golden files. `form` is their type, as the struct module spells it."""
    for uid, values in values_by_uid.items():
        (folder / f"{prefix}tensor{uid}.bin").write_bytes(struct.pack(f"<{len(values)}{form}", *values))


def right_only_on_ordinary_inputs(tree, **more):
    """Adds the case A. The scripted engine gives zeros for its product, as its stored weights do."""
    content = add_graph("A", (2, 2))
    content["tensors"] += [tensor(4, "weights", (2, 2)), tensor(5, "product", (2, 2))]
    ports = {"inputs": {"a_tensor_uid": 1, "b_tensor_uid": 4}, "outputs": {"c_tensor_uid": 5}}
    content["nodes"] += graph("", [{"type": "MatmulAttributes", **ports}], [])["nodes"]
    tree.single("A", content=content, **more)
    write_tensors(tree / "A", "A.", {1: [0.5, 1, 2, 3], 2: [4, 5, 6, 7], 4: [0] * 4})


def python_engine(source, name="kernels.py"):
    """The flags that load a file of this source, in which `np` and `engine`, named MINE, are at hand."""
    start = 'import claimgate\nimport numpy as np\nengine = claimgate.Engine("MINE")\n'
    Path(name).write_text(start + textwrap.dedent(source))
    return ["--plugin", name, "--python", python_with("numpy")]


def unknown_graph(name="mystery"):
    node = {"type": "MysteryAttributes", "inputs": {"x_tensor_uid": 1}, "outputs": {"y_tensor_uid": 2}}
    return graph(name, [node], [tensor(1, "x", [4]), tensor(2, "y", [4])])


def metadata(level, **more):
    return {"format_version": 1, **({"enforcement_level": level} if level else {}), **more}


def group(cases, support=None):
    return {"cases": sorted(cases), "support": support or HERE}


def entry(table, *filters, **keys):
    """One [[table]] of an engine's configuration."""
    reason = {"reason": "a known bug"} if table.endswith(("skips", "failures")) else {}
    keys = {"filters": list(filters), **reason, **keys}
    return f"[[{table}]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


def write_config(path, *entries):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(["[meta]\nversion = 1\n", *entries]))
    return path


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    write_json(path, content)


def git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    return subprocess.run(["git", *identity, *arguments], check=True, capture_output=True, text=True).stdout


def commit():
    git("init")
    git("add", "--all")
    git("commit", "--message=base")
    return "HEAD"


class Tree:
    """A bundle tree under construction. A graph is named after its folder or its case id."""

    def __init__(self, path):
        self.path = path
        path.mkdir(parents=True, exist_ok=True)

    def __str__(self):
        return str(self.path)

    def __truediv__(self, name):
        return self.path / name

    def single(self, folder, level="full", claims=None, content=None, **more_metadata):
        """Writes a single-graph bundle, and gives the path of its sidecar."""
        base = self.path / folder
        write_json(base / f"{base.name}.json", content or add_graph(base.name))
        write_json(base / f"{base.name}.meta.json", metadata(level, **more_metadata))
        return self._sidecar(base / f"{base.name}.support.json", claims)

    def sweep(self, folder, ids, level="full", claims=None):
        """Writes a sweep of additions, and gives the path of its sidecar. `ids` may map ids to levels."""
        levels = ids if isinstance(ids, dict) else dict.fromkeys(ids, level)
        cases = [{"id": i, "values": {"name": i}, "metadata": metadata(levels[i])} for i in levels]
        write_json(self.path / folder / "graph.template.json", add_graph("${case.name}"))
        write_json(self.path / folder / "sweep.json", {"version": 1, "cases": cases})
        return self._sidecar(self.path / folder / "support.json", claims)

    def configure(self, *entries, engine="ALPHA"):
        """Writes the tree's own configuration of an engine."""
        return write_config(self.path / ".claimgate" / f"{engine}.toml", *entries)

    def snapshot(self):
        return {str(p.relative_to(self.path)): p.read_bytes() for p in self.path.rglob("*") if p.is_file()}

    @staticmethod
    def _sidecar(path, claims):
        return path if claims is None else write_json(path, {"version": 1, "claims": claims})


def claims_in(sidecar):
    return json.loads(sidecar.read_text())["claims"]


class ScriptedPlugin:
    """A copy of tests/engines/scripted with a script of its own."""

    def __init__(self, folder, name, engines, **settings):
        folder.mkdir(parents=True, exist_ok=True)
        self.file = Path(shutil.copy(BUILD / "tests" / "scripted.so", folder / f"{name}.so"))
        self.log = folder / f"{name}.log"
        self.script = {"rules": [], "log": str(self.log)}
        self.offer(*engines).set(**settings)

    def offer(self, *engines):
        """Each is a name, or a dict as in the script."""
        described = [
            {"arch": "gfx942:xnack-", **(e if isinstance(e, dict) else {"name": e})} for e in engines
        ]
        return self.set(engines=described, rank=list(range(len(engines))))

    def set(self, **settings):
        self.script.update(settings)
        write_json(self.file.with_suffix(".json"), self.script)
        return self

    def on(self, at, do, graph="*", **more):
        return self.set(rules=[*self.script["rules"], {"at": at, "do": do, "graph": graph, **more}])

    def events(self):
        """(process id, step, graph, engine) for each call so far, and a "done" after each that returned."""
        lines = self.log.read_text().splitlines() if self.log.exists() else []
        return [tuple(line.split("\t")) for line in lines]

    def calls(self, at):
        return {(graph, engine) for _, step, graph, engine in self.events() if step == at}
