"""Kernels on emulated matrix units: the correct ones pass, and faults and narrower arithmetic do not."""

import re

import pytest
from emulation import attention, convolution, matmul, paste_allowance, run_emulated
from harness import entry

ARCHS = ["sm_70", "sm_80", "sm_89", "sm_90", "sm_100", "gfx90a", "gfx942"]
HALF_PARTS = {"part": 256, "part_type": "half"}


def plant(tree, graphs):
    for index, content in enumerate(graphs):
        tree.single(f"quick/G{index}", content=content)


def allow(tree, *names):
    if names:
        tree.configure(entry("arithmetic", "*", allow=names, reason="on purpose"), engine="EMULATED")


def outcomes(tree, arch, **style):
    return set(run_emulated(tree, arch, **style).outcomes().values())


def each_op(data_type):
    return [
        matmul(8, 2048, 16, data_type),
        convolution(64, data_type, 8, 6),
        attention(24, 160, 32, data_type),
        attention(48, 48, 16, data_type, backward=True),
    ]


def graphs_for(arch):
    graphs = each_op("half")
    if arch != "sm_70":
        graphs += [matmul(8, 8192, 8, "bfloat16"), attention(24, 160, 32, "bfloat16")]
    if arch in ("sm_89", "sm_90", "sm_100", "gfx942"):
        graphs += [matmul(8, 1024, 16, "fp8_e4m3", "float"), matmul(8, 256, 16, "fp8_e5m2", "bfloat16")]
    return graphs


@pytest.mark.parametrize("arch", ARCHS)
def test_correct_kernels_pass_with_no_configuration(tree, arch):
    plant(tree, graphs_for(arch))
    result = run_emulated(tree, arch, code=0)
    assert set(result.outcomes().values()) == {"passed"}
    assert f"had the bounds of the matrix units of {arch}" in result.out


@pytest.mark.parametrize("fault", ["dropped-term", "wrong-index"])
@pytest.mark.parametrize("arch", ARCHS)
def test_a_fault_in_one_term_is_caught_and_no_allowance_is_offered(tree, arch, fault):
    plant(tree, graphs_for(arch))
    result = run_emulated(tree, arch, fault=fault)
    assert set(result.outcomes().values()) == {"mismatch"}
    assert "consistent with" not in result.out


@pytest.mark.parametrize("arch", ARCHS)
def test_narrower_arithmetic_than_the_arch_has_is_caught(tree, arch):
    plant(tree, [matmul(8, 2048, 16, "half"), convolution(64, "half", 8, 6)])
    assert outcomes(tree, arch, **HALF_PARTS) == {"mismatch"}


@pytest.mark.parametrize(
    "arch, graphs, style",
    [
        ("sm_90", [matmul(8, 2048, 16, "fp8_e4m3", "float")], {"part": 128}),
        ("sm_80", each_op("half")[:2], {"part": 256}),
        ("sm_80", each_op("float")[2:], {"operands": "3xtf32"}),
        ("sm_90", each_op("half")[2:] + each_op("bfloat16")[2:], {"prescaled": "q"}),
        (
            "sm_90",
            [convolution(3, "float"), convolution(8, "float")],
            {"winograd": 4, "reports_winograd": True},
        ),
    ],
)
def test_other_usual_kernels_need_no_configuration(tree, arch, graphs, style):
    plant(tree, graphs)
    assert outcomes(tree, arch, **style) == {"passed"}


# An allowance, graphs that it touches, a kernel that takes it, and one with narrower arithmetic still.
SHORTCUTS = [
    ("tf32", each_op("float"), {"operands": "tf32"}, {"operands": "bfloat16"}),
    ("half", each_op("float"), {"operands": "half"}, {"operands": "bfloat16"}),
    ("bfloat16", each_op("float")[:2], {"operands": "bfloat16"}, {"part": 16, "part_type": "bfloat16"}),
    ("narrow-partial-sums", each_op("half")[:2], HALF_PARTS, {"part": 256, "part_type": "bfloat16"}),
    ("winograd", [convolution(3, "float"), convolution(8, "float")], {"winograd": 4}, {"operands": "tf32"}),
    (
        "winograd",
        [convolution(8, "half")],
        {"winograd": 2, "transform_type": "half"},
        {"winograd": 2, "transform_type": "bfloat16"},
    ),
    (
        "truncating-stores",
        each_op("bfloat16")[:2],
        {"truncates": True},
        {"part": 64, "part_type": "bfloat16"},
    ),
]


@pytest.mark.parametrize("arch", ["sm_80", "sm_90", "gfx942"])
@pytest.mark.parametrize("name, graphs, style, narrower", SHORTCUTS, ids=[row[0] for row in SHORTCUTS])
def test_an_allowance_admits_its_shortcut_and_no_more(tree, arch, name, graphs, style, narrower):
    plant(tree, graphs)
    allow(tree, name)
    assert outcomes(tree, arch, **style) == {"passed"}
    assert outcomes(tree, arch, **style, fault="dropped-term") == {"mismatch"}
    assert outcomes(tree, arch, **style, fault="wrong-index") == {"mismatch"}
    assert outcomes(tree, arch, **narrower) == {"mismatch"}


@pytest.mark.parametrize(
    "name, graphs, style", [row[:3] for row in SHORTCUTS], ids=[row[0] for row in SHORTCUTS]
)
def test_a_failure_prints_the_allowance_that_makes_it_pass(tree, name, graphs, style):
    plant(tree, graphs[:1])
    record = run_emulated(tree, "sm_90", code=1, **style).records[0]
    # Some shortcuts cannot be told from another.
    alike = {"half": "tf32", "winograd": "narrow-partial-sums"}.get(name)
    assert re.search(rf'allow = \["({name}|{alike})"\]', record["reason"])
    assert ("Winograd" in record["reason"]) == (name == "winograd")
    paste_allowance(tree, record)
    assert outcomes(tree, "sm_90", **style) == {"passed"}


def test_a_sum_kept_in_half_is_named_and_cannot_be_allowed(tree):
    plant(tree, [matmul(8, 512, 16, "float")])
    reason = run_emulated(tree, "sm_90", part=1, part_type="half", code=1).records[0]["reason"]
    assert "consistent with a sum kept in 16 bits (half). No allowance covers that" in reason
