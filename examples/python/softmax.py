"""A softmax in NumPy, behind the gate: claimgate run graphs --plugin examples/python/softmax.py"""

import numpy as np
from numpy.typing import NDArray

import claimgate

engine = claimgate.Engine("NUMPY_SOFTMAX", arch="cpu")


def accepts(x: NDArray[np.float32], node: claimgate.Node) -> bool:
    return x.dtype in ("float32", claimgate.dtype("bfloat16")) and node.outputs["stats"] is None


@engine.op("Softmax", accepts=accepts)
def softmax(x: NDArray[np.float32]) -> NDArray[np.float32]:
    x = x.astype(np.float32)  # Or a sum of bfloat16 would stay in that type.
    # Leave out the maximum, and the large-values pass fails.
    powers = np.exp(x - x.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)
