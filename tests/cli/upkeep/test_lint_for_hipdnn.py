"""claimgate lint --for hipdnn, and the stand-in backend, which must refuse the same graphs."""

import pytest
from harness import ROOT, add_graph, claimgate, run
from importing import EXAMPLES, bring
from rocm import MIOPEN, StandIn

WRITTEN_BY = {"generator": "a test", "reference_source": "claimgate"}


def lint(tree, code):
    return claimgate("lint", tree, "--for", "hipdnn", code=code).out


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda g: g["nodes"][0]["inputs"].pop("in_2_tensor_uid"), '"in_2_tensor_uid", if only as null'),
        (lambda g: g["nodes"][0].pop("name"), 'needs the key "name"'),
        (lambda g: g["tensors"][0].update(data_type="FLOAT"), "lower case"),
        (lambda g: g["tensors"][0].update(data_type="unset"), "infers no"),
        (lambda g: g["tensors"][0].update(ragged_offset_tensor_uid=None), "leave the key out"),
        (lambda g: g.update(preferred_engine_id=None), "leave the key out"),
    ],
)
def test_a_graph_that_only_we_read(tree, tmp_path, spoil, complaint):
    content = add_graph()
    spoil(content)
    tree.single("A", content=content, **WRITTEN_BY)
    claimgate("lint", tree, code=0)
    assert complaint in lint(tree, 1)

    rocm = StandIn(tmp_path / "stand-in.log")
    result = run(tree, "--plugin", MIOPEN, "--only-engine", "MIOPEN_ENGINE", env=rocm.playing())
    assert result.outcomes() == {"A": "support-unknown"}


def test_metadata_needs_its_origin_and_our_own_keys_are_named(tree):
    tree.single("A")
    assert '"generator"' in lint(tree, 1)
    tree.single("A", sample=True, **WRITTEN_BY)
    assert '"sample" is claimgate\'s own' in lint(tree, 0)


@pytest.mark.parametrize(
    "shipped", ["suite", "examples/regression", "examples/onednn-bugs", "examples/onnxruntime-bugs"]
)
def test_what_we_ship_passes(shipped):
    lint(ROOT / shipped, 0)


def test_what_we_import_passes(tree):
    bring(tree, *(file for file in EXAMPLES.iterdir() if file.suffix in (".log", ".txt")))
    lint(tree, 0)
