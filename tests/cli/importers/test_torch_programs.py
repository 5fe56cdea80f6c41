"""What `trace` keeps of the kernels and the compiled regions that a program ran."""

import subprocess
from pathlib import Path

import pytest
from harness import ROOT, claimgate, edit, python_with, run
from importing import cases_in, trace

# Eager PyTorch, on the source of each form after `OLD` in it has become `NEW`.
ENGINE = """
import re
from claimgate.pytorch import engines, form

class Spoiled(engines.Eager):
    def build(self, graph):
        plan = super().build(graph)
        if hasattr(plan, "forward"):
            plan.function = form.function_in(re.sub(OLD, NEW, plan.forward.text_of()))
        return plan
Spoiled("SPOILED", "cpu", "cpu")
"""
BLOCK = """
    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.table, self.norm = nn.Embedding(40, 16), nn.LayerNorm(16)
            self.qkv, self.head = nn.Linear(16, 48), nn.Linear(16, 40)
            self.register_buffer("calls", torch.zeros(16))

        def forward(self, tokens):
            h = F.dropout(self.table(tokens), 0.25)
            q, k, v = self.qkv(self.norm(h)).view(2, 6, 3, 2, 8).permute(2, 0, 3, 1, 4)
            h = h + F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2)
            self.calls += h.detach().mean((0, 1))
            return F.cross_entropy(self.head(h.relu().sin()).flatten(0, 1), tokens.flatten())
"""
TRAINING = BLOCK + "    torch.compile(Block().to(torch.TYPE))(torch.randint(40, (2, 6))).backward()\n"


def spoiled(old="", new=""):
    Path("spoiled.py").write_text(ENGINE.replace("OLD", repr(old)).replace("NEW", repr(new)))
    return ["--plugin=spoiled.py", "--python", python_with("torch")]


def on_pytorch(tree, *flags, engine="TORCH_CPU", **options):
    return run(
        tree, "--plugin=pytorch", "--python", python_with("torch"), "--only-engine", engine, *flags, **options
    )


def regions_in(tree):
    return [case for case in cases_in(tree) if case.ops == ["TorchProgram"]]


def ops_of(case):
    return [node["op"].split(".")[1] for node in case.graph["native"]["torch"]["nodes"]]


def test_an_op_of_several_nodes_is_run_as_its_own_kernel(tree):
    trace(tree, "torch.randn(7, 5).log_softmax(0)")
    [record] = run(tree, *spoiled(r"(_log_softmax.*)", r"\1 * 1.001")).records
    assert (record["outcome"], record["implementation"]) == ("mismatch", "_log_softmax")


def test_ops_that_are_none_of_ours_are_verified_and_allocation_is_no_op(tree):
    printed = trace(
        tree,
        """
        x, places = torch.empty(6, 50).normal_().requires_grad_(), torch.randint(50, (6,))
        F.cross_entropy(x, places).backward()
        x = x.detach()
        x.topk(3), x.cumsum(1), x[:, places], torch.cat([x, x]), x.clone().scatter_(1, places[:, None], 2.5)
        torch._foreach_mul_([x, x + 1], 0.5), x.isnan(), x.long(), torch.zeros(3).fill_(1)
        nn.LSTM(50, 24, 2, dropout=0.5)(x.view(3, 2, 50))
        b = torch.ones(64, 32, dtype=torch.bfloat16)
        torch._grouped_mm(b, b.view(2, 32, 32), torch.tensor([16, 64], dtype=torch.int32))
    """,
    ).out
    assert "ops:        100% verified" in printed and "Fill" not in printed and "Normal" not in printed
    assert set(on_pytorch(tree, code=0).outcomes().values()) == {"passed"}
    failed = run(
        tree, *spoiled(r"return \[(v\d+)", r"return [\1.new_zeros(\1.shape)"), "--filter=*Torch*"
    ).records
    assert len(failed) >= 11 and {record["outcome"] for record in failed} == {"mismatch"}


def test_what_cannot_be_compared_is_only_run_and_says_why(tree):
    printed = trace(tree, "x = torch.rand(4, 4); x.nonzero(), x.multinomial(2), torch.linalg.svd(x)").out
    for reason in ("draws random numbers", "depends on the data", "a factorisation"):
        assert reason in printed
    assert {record["cleared"] for record in on_pytorch(tree, code=0).records} == {"executable"}


@pytest.mark.parametrize("dtype, factor", [("float32", 1.001), ("bfloat16", 1.05)])
def test_a_compiled_region_is_one_case_with_its_gradients(tree, dtype, factor):
    assert "random numbers, as of dropout, are inputs" in trace(tree, TRAINING.replace("TYPE", dtype)).out
    [region] = regions_in(tree)
    assert region.key.startswith("quick/Block/") and "nll_loss_backward" in ops_of(region)
    assert "gradient of qkv.weight" in [tensor["name"] for tensor in region.graph["tensors"]]
    # PyTorch's own log_softmax and layernorm gradient are too coarse in bfloat16 only when judged alone.
    assert on_pytorch(tree, "--filter=*Block*", code=0).records[0]["cleared"] == "full"
    [record] = run(tree, *spoiled(r"(aten\.sin.*)", rf"\1 * {factor}"), "--filter=*Block*").records
    assert (
        record["outcome"] == "mismatch"
        and 'the first to be wrong is node "train.py:17" (sin)' in record["reason"]
    )


def test_the_compiled_engine_compiles_a_region_forward_and_backward(tree):
    trace(
        tree,
        "torch.compile(lambda x, w: (x @ w).sin() * 3)(torch.ones(4, 8), nn.Parameter(torch.ones(8, 8)))",
    )
    [region] = regions_in(tree)
    [record] = on_pytorch(tree, "--filter=*lambda*", engine="TORCH_CPU_COMPILED", code=0).records
    assert "cos" in ops_of(region) and (record["cleared"], record["implementation"]) == (
        "full",
        "inductor: 3 ops",
    )


def test_shrink_cuts_a_region_and_its_script_runs_without_claimgate(tree):
    trace(tree, TRAINING.replace("TYPE", "float32"))
    flags = spoiled(r"(aten\.sin.*)", r"\1 * 1.01")
    printed = claimgate("shrink", tree, *flags, "--filter=*Block*", "--into=small", code=0).out
    assert "it takes 1 of the program's" in printed
    [script] = Path().glob("small/quick/*/report/reproduce.py")
    assert "aten.sin" in script.read_text() and "import claimgate" not in script.read_text()
    assert "result 0 is off by" in subprocess.check_output([python_with("torch"), script], text=True)


def test_keep_makes_one_case_of_a_function_a_module_or_a_custom_op(tree):
    Path("layers.py").write_text(
        "import torch\n"
        "def gate(x): return x * x.sigmoid()\n"
        "library = torch.library.Library('mine', 'DEF')\n"
        "library.define('twice(Tensor x) -> Tensor')\n"
        "library.impl('twice', lambda x: x * 2, 'CPU')\n"
        "twice = torch.ops.mine.twice\n"
    )
    program = BLOCK + "    from layers import gate, twice\n    gate(twice(torch.ones(9)))\n"
    program += "    Block()(torch.randint(40, (2, 6)))\n"
    assert "--keep MODULE:NAME" in trace(tree, program).out and not regions_in(tree)
    trace(tree, program, flags=["--keep=layers:gate", "--keep=train:Block", "--keep=layers:twice"])
    assert sorted(case.key.split("/")[1] for case in regions_in(tree)) == ["Block", "gate"]
    kept = on_pytorch(tree, "--filter=*Block*:*gate*:*Twice*", env={"PYTHONPATH": Path.cwd()}, code=0)
    assert [record["cleared"] for record in kept.records] == ["full"] * 3
    misspelt = trace(tree, "torch.ones(1).exp()", flags=["--keep=layers:gat"], code=1)
    assert "--keep layers:gat: the program ran no" in misspelt.err


def test_a_matmul_on_plain_loops_is_a_fallback(tree):
    trace(
        tree, "for t in (torch.float32, torch.int32): torch.ones(8, 8, dtype=t) @ torch.ones(8, 8, dtype=t)"
    )
    records = on_pytorch(tree, engine="TORCH_CPU_OPTIMIZED", code=0).records
    assert sorted((each["outcome"], each.get("reason", "")) for each in records) == [
        ("declined", "PyTorch falls back to SlowGemm"),
        ("passed", ""),
    ]


@pytest.mark.parametrize(
    "key, value, outcome, words",
    [
        ("op", "aten.cumsum.default); import os #", "declined", "has no op"),
        ("op", "cumsum", "bad-case", "expected a library, an op and an overload"),
        ("arguments", {"self": {"value": "v9"}}, "bad-case", 'nothing before this gives "v9"'),
    ],
)
def test_a_form_that_was_edited_wrongly_is_refused(tree, key, value, outcome, words):
    trace(tree, "torch.ones(3).cumsum(0)")
    [sweep] = tree.path.rglob("sweep.json")
    edit(sweep, lambda x: x["cases"][0]["values"]["native"]["torch"]["nodes"][0].update({key: value}))
    [record] = on_pytorch(tree).records
    assert record["outcome"] == outcome and words in record["reason"]


def test_without_pytorch_a_program_has_no_oracle(tree):
    trace(tree, "torch.ones(3).cumsum(0)")
    methods = "    query = lambda *_: 'nothing'\n    build = execute = lambda *_: None\n"
    Path("zeros.py").write_text(f"import claimgate\nclass Zeros(claimgate.Engine):\n{methods}Zeros('Z')")
    [record] = run(tree, "--plugin=zeros.py", "--python", python_with("numpy")).records
    assert record["outcome"] == "no-oracle" and "pip install --upgrade torch" in record["reason"]


def test_random_programs_raise_no_false_alarm():
    flags = ["--plugin=pytorch", "--python", python_with("torch"), "--only-engine=TORCH_CPU"]
    assert (
        "PyTorch program" in claimgate("explore", *flags, "--nodes=12", "--count=150", "--into=x", code=0).out
    )


def test_the_examples_of_wrong_fusions_are_right_without_a_compiler():
    outcomes = on_pytorch(ROOT / "examples/fusion-bugs", code=0).outcomes()
    assert sorted(outcomes.values()) == ["declined"] * 4 + ["passed"] * 2


def test_no_verdict_depends_on_the_order_of_ties(tree):
    trace(tree, "torch.compile(lambda x: (x % 3).sort())(torch.arange(48))")
    [region] = regions_in(tree)
    assert region.graph["native"]["torch"]["nodes"][-1]["arguments"]["stable"]
    stable = spoiled(r"sort\.default\((v\d+).*", r"sort.stable(\1, stable=True)")
    assert set(run(tree, *stable, code=0).outcomes().values()) == {"passed"}
