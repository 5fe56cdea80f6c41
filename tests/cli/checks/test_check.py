"""claimgate.check and its pytest plugin, as a kernel author runs them."""

import re
import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest
from harness import BUILD, ROOT, claimgate, environment, python_with, run

EXAMPLE = ROOT / "examples/check"
# For each test of the example: a text in kernels.py, the bug that replaces it, and a part of the failure.
BUGS = {
    "add_rmsnorm": (
        "tl.rsqrt(tl.sum(total * total) / cols + eps)",
        "1 / (tl.sqrt(tl.sum(total * total) / cols) + eps)",
        "small-values",
    ),
    "swiglu": ("g / (1 + tl.exp(-g))", "g * tl.exp(g) / (1 + tl.exp(g))", "large-values"),
    "rope": ("cos, sin, q.stride(0),", "cos, sin, q[0].numel(),", '"q after the call"'),
    "cross_entropy": ("tl.where(target >= 0, slope, 0.0)", "slope", '"gradient of logits"'),
    "causal_attention": (
        'key[None, :] <= row, scores, -float("inf")',
        "key[None, :] <= row, scores, -1e4",
        "tens of thousands",
    ),
    "route": (
        'experts, -float("inf")).to(tl.float32)\n    best',
        "experts, 0.0).to(tl.float32)\n    best",
        "large-values",
    ),
    "grouped_gemm": ("group), end, tile)", "group), end - tile + 1, tile)", "never written"),
    "int4_matmul": ("start // group * cols", "start // (2 * group) * cols", "elements wrong"),
    "fp8_matmul": (
        "tl.store(y + row * cols + col, total * tl",
        "tl.store(y + row * cols + col, total.to(tl.float16) * tl",
        "full-range",
    ),
}
PROJECT = """
    import functools
    import torch
    import claimgate

    def row_sums(x, scale):
        return x[:, :LIMIT].sum(1) * scale

    def reference(x, scale):
        return x.sum(1) * scale

    compiled = torch.compile(reference, backend="eager")

    def test_sums():
        claimgate.check(row_sums, reference, (torch.randn(6, 40),), {"scale": 0.5})
        claimgate.check(functools.partial(compiled, scale=2), lambda x: x.sum(1) * 2, (torch.randn(2, 3),))

    def test_module():
        args = [torch.randn(4, 8, requires_grad=True)]
        claimgate.check(torch.nn.Linear(8, 3), torch.nn.Linear(8, 3), args, backward=True, allow=["tf32"])

    def test_lookup():
        args = torch.randn(5, 2), 0, torch.tensor([4, 0])
        claimgate.check(torch.index_select, lambda x, _, at: x[at], args)
"""


def in_pytest(*arguments, code, **options):
    variables = {"PYTHONPATH": BUILD / "lib/claimgate/python", "TRITON_INTERPRET": 1, "COLUMNS": 200}
    command = [
        python_with("torch"),
        "-m",
        "pytest",
        "-p",
        "claimgate.pytest_plugin",
        "-p",
        "no:cacheprovider",
    ]
    done = subprocess.run(
        [*command, *arguments], env=environment(variables), capture_output=True, text=True, **options
    )
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout


def write_project(limit):
    Path("tests").mkdir(exist_ok=True)
    Path("tests/test_sums.py").write_text(textwrap.dedent(PROJECT).replace("LIMIT", str(limit)))


def pinned():
    return ["--plugin=pinned", "--python", python_with("torch")]


def test_the_verdicts():
    in_pytest("--noconftest", Path(__file__).with_name("in_torch_verdicts.py"), code=0)


def test_each_kernel_of_the_example_passes_and_a_bug_in_each_is_caught():
    shutil.copytree(EXAMPLE, "example")
    assert "9 of 9 checks verified on cpu" in in_pytest("example", code=0)
    source = (EXAMPLE / "kernels.py").read_text()
    for old, new, _ in BUGS.values():
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    Path("example/kernels.py").write_text(source)
    output = in_pytest("example", "--tb=short", code=1)
    sections = re.split(r"\n_+ test_(\w+) _+\n", output.partition("\n==== warnings")[0])
    failures = dict(zip(sections[1::2], sections[2::2], strict=True))
    assert failures.keys() == BUGS.keys() and "0 of 9 checks verified" in output
    for name, (_, _, told) in BUGS.items():
        assert told in failures[name] and "claimgate/checking" not in failures[name]


def test_pinned_checks_are_claimed_broken_shrunk_and_compared():
    write_project(limit=64)
    output = in_pytest("-n2", "--claimgate-pin=graphs", code=0)
    assert "4 of 4 checks verified on cpu" in output and "1 had the allowance tf32" in output
    assert "pinned in graphs: 4 new, 0 there already" in output
    # The examples are new, and the cases are not.
    assert "0 new, 4 there already" in in_pytest("--claimgate-pin=graphs", code=0)
    claimgate("lint", "graphs", code=0)

    run("graphs", *pinned(), "--write-support-claims", code=0)
    held = run("graphs", *pinned(), "--strict", code=0)
    assert "4 of 4 claims held" in held.out and "1 with an allowance" in held.out
    assert {each["implementation"] for each in held.records} == {
        "row_sums",
        "reference",
        "Linear",
        "index_select",
    }

    python = python_with("torch")
    compared = claimgate(
        "compare",
        "graphs",
        *pinned(),
        "--before",
        python,
        "--after",
        python,
        "--max-slowdown=1000",
        code=0,
    )
    assert "4 timed" in compared.out

    shutil.copytree("graphs", "before")
    [file] = [each for each in Path("graphs").rglob("*.json") if '"tf32"' in each.read_text()]
    file.write_text(file.read_text().replace('"tf32"', '"bfloat16"'))
    assert "graph" in claimgate("diff", "before", "graphs", code=1).out

    write_project(limit=16)
    broken = run("graphs", *pinned(), code=1)
    assert [each["implementation"] for each in broken.records if each["outcome"] == "mismatch"] == [
        "row_sums"
    ]
    shrunk = claimgate("shrink", "graphs", *pinned(), "--into", "shrunk", code=0)
    assert "row_sums of x 1x17" in shrunk.out and "fails at x.shape[1] = 17, passes at 16" in shrunk.out
    assert set(run("shrunk", *pinned(), code=1).outcomes().values()) == {"mismatch"}

    Path("tests/test_sums.py").unlink()
    assert "errored-before-assert" in run("graphs", *pinned(), code=1).outcomes().values()


def test_a_check_that_cannot_be_pinned_fails_the_run():
    Path("test_it.py").write_text(
        "import claimgate, torch\n"
        "def test_it():\n    claimgate.check(lambda x: -x, torch.neg, (torch.randn(3),))"
    )
    output = in_pytest("--claimgate-pin=graphs", code=1)
    assert "1 passed" in output and "NOT PINNED test_it.py::test_it: a worker cannot import lambda" in output


@pytest.mark.parametrize("line, flags", [("breakpoint()", []), ("raise KeyError", ["--pdb"])])
def test_a_debugger_opens_in_the_kernel(line, flags):
    Path("test_it.py").write_text(
        f"import claimgate, torch\ndef kernel(x):\n    secret = 6 * 7\n    {line}\n    return -x\n"
        "def test_it():\n    claimgate.check(kernel, torch.neg, (torch.randn(3),))"
    )
    assert "(42, 3)" in in_pytest(*flags, input="p (secret, len(x))\nq\n", code=2)
