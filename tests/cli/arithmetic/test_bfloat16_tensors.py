"""The allowance for an engine that keeps float tensors in bfloat16."""

import pytest
from harness import entry, graph, matmul_graph, pointwise_node, python_engine, run, tensor

ENGINE = """
    def narrow(x):
        return x.astype(claimgate.dtype("bfloat16")).astype(np.float32)

    engine.op("Matmul")(lambda a, b: narrow(narrow(a)[:, :{terms}] @ narrow(b)[:{terms}]))
    engine.op("tanh_fwd")(lambda x: narrow(np.tanh(narrow(x)) * {factor}))
"""
ALLOWED = entry("arithmetic", "*", allow=["bfloat16-tensors"], reason="its default")


@pytest.fixture
def cases(tree):
    tree.single("M", content=matmul_graph(16, 300, 24))
    tensors = [tensor(1, "x", [500]), tensor(2, "y", [500])]
    tree.single("T", content=graph("T", [pointwise_node("tanh_fwd", 1, output=2)], tensors))
    return tree


def test_it_is_named_as_the_cause_and_then_passes(cases):
    flags = python_engine(ENGINE.format(terms=300, factor=1))
    assert 'allow = ["bfloat16-tensors"]' in run(cases, *flags, code=1).record("T")["reason"]
    cases.configure(ALLOWED, engine="MINE")
    assert "exact" in run(cases, *flags, code=0).record("M")["passes"]


def test_a_dropped_term_and_an_error_of_two_percent_still_fail(cases):
    cases.configure(ALLOWED, engine="MINE")
    result = run(cases, *python_engine(ENGINE.format(terms=299, factor=1.02)), code=1)
    assert result.outcomes() == {"M": "mismatch", "T": "mismatch"}
