"""A failure that resembles a bug in examples/ says so."""

import re

import pytest
from harness import CONDA, ROOT, require, run
from projects import NEW_RUNTIME, OLD_RUNTIME, require_plugin


def named_examples(folder, *flags):
    failures = [record for record in run(ROOT / "examples" / folder, *flags).records if record["fails"]]
    return {r["key"]: re.findall(rf"known bug, examples/{folder}/(\S+),", r["reason"]) for r in failures}


@pytest.mark.parametrize("library", [OLD_RUNTIME, NEW_RUNTIME])
def test_each_bug_of_onnx_runtime_is_known_by_its_own_name(library):
    require_plugin()
    require(library.exists(), "ONNX Runtime 1.24")
    named = named_examples("onnxruntime-bugs", "--plugin=onnxruntime", "--engine-library", library)
    assert len(named) >= 4 and named == {key: [key] for key in named}


def test_no_bug_of_onednn_is_taken_for_another():
    library = CONDA / "onednn/lib/libdnnl.so.3"
    require(library.exists(), "oneDNN 3")
    named = named_examples("onednn-bugs", "--only-engine=ONEDNN_ENGINE", "--engine-library", library)
    assert named["quick/EluNearZero"] and all(names in ([], [key]) for key, names in named.items())
