"""`claimgate check`, on problems in the formats of KernelBench, SOL-ExecBench and FlashInfer-Bench."""

import json
import subprocess
import textwrap
from pathlib import Path

from harness import claimgate, python_with, write_json

PROBLEM = """
import torch
from torch import nn

class Model(nn.Module):
    def __init__(self, features, shape):
        super().__init__()
        self.linear, self.norm = nn.Linear(features, features), nn.LayerNorm(shape)

    def forward(self, x):
        return self.norm(self.linear(x.relu()))

batch_size = 1 << 20
features = 4096
shape = (features,)

def get_inputs():
    return [torch.rand(batch_size, features)]

def get_init_inputs():
    return [features, shape]
"""
ANSWER = """
import ctypes, os, time
import torch
from torch import nn
import torch.nn.functional as F

features = 4096
cache = {{}}

class ModelNew(nn.Module):
    def __init__(self, width, shape):
        super().__init__()
        assert width == features
        self.{linear}, self.norm = nn.Linear(width, width), nn.LayerNorm(shape)

    def forward(self, x):
        return {result}
"""
RIGHT = "self.norm(self.linear(x.clamp(min=0)))"
# Each has its verdict, and a part of the reason.
ANSWERS = {
    RIGHT: ("passed", ""),
    "self.norm(self.renamed(x.relu()))": ("passed", ""),
    f"cache.setdefault(x.data_ptr(), {RIGHT})": ("failed", "elements wrong"),
    "self.norm(self.linear(x.relu_()))": ("failed", "an input, but changed"),
    "self.norm(self.linear(x.relu().bfloat16().float()))": ("failed", "If that is meant"),
    "self.norm(self.linear(x))": ("failed", "of both signs"),
    "F.layer_norm(self.linear(x.relu()), [features])": ("failed", "elements wrong"),
    "ctypes.string_at(0)": ("failed", "Segmentation fault"),
    "os._exit(0)": ("failed", "status 0"),
    "(": ("failed", "SyntaxError"),
}
DEFINITION = {
    "name": "scaled_rows",
    "axes": {
        "rows": {"type": "var"},
        "half": {"type": "const", "value": 8},
        "cols": {"type": "expr", "expression": "2 * half"},
    },
    "inputs": {
        "x": {"shape": ["rows", "cols"], "dtype": "bfloat16"},
        "order": {"shape": ["rows"], "dtype": "int64"},
        "scale": {"shape": None, "dtype": "float32"},
    },
    "outputs": {"y": {"shape": ["rows", "cols"], "dtype": "bfloat16"}},
    "custom_inputs_entrypoint": "make",
    "reference": "import torch\ndef make(axes, device):\n    return {'order': torch.randperm(axes['rows'])}\n"
    "def run(x, order, scale):\n    return {'y': x[order] * scale}\n",
}


def check(*arguments, code):
    result = claimgate(
        "check", *arguments, "--python", python_with("torch"), "--json=verdicts.jsonl", code=code
    )
    result.lines = (
        [json.loads(line) for line in Path("verdicts.jsonl").read_text().splitlines()] if code < 2 else []
    )
    return result


def save(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return path


def answer_with(result):
    return ANSWER.format(result=result, linear="renamed" if "renamed" in result else "linear")


def workload(rows, order="custom", **more):
    inputs = {
        "x": {"type": "random"},
        "order": {"type": order, **more},
        "scale": {"type": "scalar", "value": 0.3},
    }
    return {"axes": {"rows": rows}, "inputs": inputs}


def solution(body, **spec):
    sources = [{"path": "main.py", "content": "from inner import run"}, {"path": "inner.py", "content": body}]
    return {"definition": "scaled_rows", "spec": {"entry_point": "main.py::run", **spec}, "sources": sources}


def test_each_way_of_cheating_fails_in_a_folder_of_answers():
    save("problems/level2/7_Block.py", PROBLEM)
    save("problems/level2/10_Unanswered.py", PROBLEM)
    for number, result in enumerate(ANSWERS):
        save(f"run/level_2_problem_7_sample_{number}_kernel.py", answer_with(result))
    result = check("problems", "run", "--small", "--jobs=2", code=1)
    for line, (verdict, told) in zip(result.lines, [*ANSWERS.values(), ("failed", "no answer")], strict=True):
        assert line["verdict"] == verdict and told in line["reason"], line
    assert "[3/11] failed run/level_2_problem_7_sample_2_kernel.py" in result.out
    assert "1 answer had a module whose weights are its own" in result.out
    assert "2 of 11 answers passed, at other sizes than the problems' own; 9 failed" in result.out


def test_sizes_can_be_set_precision_allowed_and_a_hang_is_ended():
    problem = save("problem.py", "\ufeff" + PROBLEM.replace("\n", "\r\n"))
    answer = save("answer.py", answer_with("self.norm(self.linear(x.relu().bfloat16().float()))"))
    sizes = "--set=batch_size=3", "--set", "features=40"
    [line] = check(problem, answer, *sizes, "--allow=bfloat16", code=0).lines
    [only] = line["checks"]
    assert (only["inputs"], only["elements"]) == ("batch_size = 3, features = 40", 120)
    assert "had the allowance bfloat16" in only["notes"]
    assert (
        "problem.py sets only batch_size, features, shape"
        in check(problem, answer, "--set=rows=3", code=1).out
    )
    assert (
        "give --small, or smaller sizes" in check(problem, answer, "--set=batch_size=1000000000", code=1).out
    )
    save(answer, answer_with("time.sleep(600)"))
    assert (
        check(problem, answer, *sizes, "--timeout=15", code=1).lines[0]["checks"][0]["outcome"] == "timed-out"
    )
    assert "nowhere.py: no such file" in check(problem, "nowhere.py", code=2).err


def test_a_structure_in_the_inputs_is_kept_and_a_problem_may_have_no_verdict():
    template = """
        import torch
        class Model(torch.nn.Module):
            def forward(self, x):
                return {}
        class ModelNew(torch.nn.Module):
            def forward(self, x):
                return {}
        get_init_inputs = list
        def get_inputs():
            return [torch.rand(9, 9).triu()]
    """
    for number, both in enumerate(
        [("x.sum(0)", "x.triu().sum(0)"), ("x.abs()", "x"), ("x * 0",) * 2, ("x + torch.rand(9)",) * 2]
    ):
        save(f"all/{number}.py", textwrap.dedent(template).format(*both))
    lines = check("all", "all", "--jobs=2", code=1).lines
    assert [line["verdict"] for line in lines] == ["passed", "failed", "no-verdict", "no-verdict"]
    assert "rand draws random numbers" in lines[3]["reason"] and "all/3.py:5" in lines[3]["reason"]


def test_a_definition_is_checked_on_each_of_its_workloads():
    save("problem/definition.json", json.dumps(DEFINITION))  # The order of its inputs matters.
    save(
        "problem/workload.jsonl",
        "\n".join(json.dumps(workload(rows)) for rows in (3, 1 << 22, 1 << 23)) + "\n\n",
    )
    answer = save("kernel.py", "def run(x, order, scale, y):\n    y[:4096] = (x[order] * scale)[:4096]")
    [line] = check("problem", answer, "--small", code=0).lines
    assert [each["inputs"] for each in line["checks"]] == ["rows = 3", "rows = 4096"]
    assert "16 never written" in check("problem/definition.json", answer, "--set=rows=4097", code=1).out
    save("problem/workload.jsonl", json.dumps(workload(3)) + '\n{"axes": ')
    assert "workload.jsonl:2:10: Expecting value" in check("problem", answer, code=1).out


def test_a_trace_set_of_flashinfer_bench_pairs_solutions_with_definitions():
    save("set/definitions/gather/scaled_rows.json", json.dumps(DEFINITION))
    stored = workload(4, "safetensors", path="./blob/order.safetensors", tensor_key="order")
    save(
        "set/workloads/gather/scaled_rows.jsonl",
        json.dumps({"definition": "scaled_rows", "workload": stored}),
    )
    Path("set/blob").mkdir()
    script = "import torch, safetensors.torch as s; s.save_file({'order': torch.tensor([3, 3, 0, 1])}, 'o')"
    subprocess.run([python_with("torch"), "-c", script], check=True)
    Path("o").rename("set/blob/order.safetensors")
    returning = {"language": "python", "destination_passing_style": False}
    write_json(
        Path("set/solutions/a.json"), solution("def run(x, at, s): return x[[3, 3, 0, 1]] * s", **returning)
    )
    write_json(
        Path("set/solutions/b.json"), solution("def run(x, at, s, y): y.copy_(x * s)", languages=["pytorch"])
    )
    write_json(Path("set/solutions/c.json"), solution("", language="cuda"))
    lines = check("set", "set", "--jobs=2", code=1).lines
    assert [line["verdict"] for line in lines] == ["passed", "failed", "no-verdict"]
    assert "only a solution in Python can be run" in lines[2]["reason"]
