"""Small graphs, and a verdict on one kernel in NumPy."""

import textwrap

from harness import graph, pointwise_node, python_engine, run, tensor

NARROWING = """
def wide(x):
    return x.astype(np.float32)
"""


def judge(tree, content, source, *flags):
    """The one record of a run. In the source, wide(x) is x in float."""
    tree.single("quick/G", content=content)
    [record] = run(tree, *python_engine(NARROWING + textwrap.dedent(source)), *flags).records
    return record


def node(kind, inputs, outputs, **more):
    def ports(uids):
        return {f"{name}_tensor_uid": uid for name, uid in uids.items()}

    return {"type": f"{kind}Attributes", "inputs": ports(inputs), "outputs": ports(outputs), **more}


def unary(mode, data_type="float", result_type=None):
    tensors = [tensor(1, "x", [1024], data_type), tensor(2, "y", [1024], result_type or data_type)]
    return graph(mode, [pointwise_node(mode, 1, output=2)], tensors)


def rms_norm(data_type):
    tensors = [
        tensor(1, "x", [8, 512], data_type),
        tensor(2, "scale", [1, 512], data_type),
        tensor(3, "epsilon", [1, 1], value=1e-6, value_type="Float32Value"),
        tensor(4, "y", [8, 512], data_type),
    ]
    return graph("norm", [node("RMSNorm", {"x": 1, "scale": 2, "epsilon": 3}, {"y": 4})], tensors)


def total(length, mode="add"):
    reduction = {"type": "ReductionAttributes", "in_tensor_uid": 1, "out_tensor_uid": 2, "mode": mode}
    return graph("sum", [reduction], [tensor(1, "x", [length]), tensor(2, "y", [1])])
