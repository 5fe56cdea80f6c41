#!/usr/bin/env python3
"""Writes the node tests of the installed onnx package into a folder, for `claimgate import`."""

import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases


def main() -> None:
    warnings.simplefilter("ignore")
    for case in collect_testcases():
        folder = Path(sys.argv[1], case.name)
        (folder / "test_data_set_0").mkdir(parents=True)
        onnx.save(case.model, folder / "model.onnx")
        for side, values in zip(("input", "output"), case.data_sets[0], strict=True):
            for index, value in enumerate(values):
                # Sequences and optionals get no file, since `import` does not read them.
                if isinstance(value, np.ndarray | np.generic | onnx.TensorProto):
                    is_proto = isinstance(value, onnx.TensorProto)
                    tensor = value if is_proto else onnx.numpy_helper.from_array(np.asarray(value))
                    onnx.save_tensor(tensor, folder / f"test_data_set_0/{side}_{index}.pb")


if __name__ == "__main__":
    main()
