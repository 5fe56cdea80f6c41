"""Bugs that ordinary inputs do not show. Each kernel passes without its bug, and fails with it."""

import pytest
from emulation import attention
from harness import graph, matmul_graph, pointwise_node, python_engine, run, tensor
from importing import bring, onnx_model, onnx_node
from kernels import judge, node, rms_norm, total, unary


def failed_pass(tree, content, source, right, wrong):
    """HERE in the source stands for either piece of code."""
    assert judge(tree, content, source.replace("HERE", right))["outcome"] == "passed"
    record = judge(tree, content, source.replace("HERE", wrong))
    assert record["outcome"] == "mismatch"
    return record["failed_pass"]


def attention_without_stats(*arguments, **inputs):
    content = attention(*arguments)
    del content["nodes"][0]["outputs"]["stats_tensor_uid"], content["tensors"][4]
    for uid, (name, (dims, data_type)) in enumerate(inputs.items(), 5):
        content["tensors"].append(tensor(uid, name, dims, data_type))
        content["nodes"][0]["inputs"][f"{name}_tensor_uid"] = uid
    return content


def test_an_online_softmax_must_survive_a_first_block_that_is_all_masked(tree):
    tensors = [tensor(1, "p", [8, 256]), tensor(2, "s", [8, 256])]
    source = """
        @engine.op("Softmax")
        def softmax(x):
            most, total = np.full((len(x), 1), HERE, np.float32), 0
            for block in np.split(x, 4, axis=1):
                before, most = most, np.maximum(most, block.max(1, keepdims=True))
                total = total * np.exp(before - most) + np.exp(block - most).sum(1, keepdims=True)
            return np.exp(x - most) / total
    """
    content = graph("softmax", [node("Softmax", {"p": 1}, {"s": 2})], tensors)
    assert failed_pass(tree, content, source, "-3e38", "-np.inf") == "masked"


def test_a_cache_must_not_be_read_past_its_length(tree):
    lengths = ([1, 1, 1, 1], "int32")
    content = attention_without_stats(1, 100, 16, "float", seq_len_q=lengths, seq_len_kv=lengths)
    source = """
        @engine.op("Sdpa")
        def decode(q, k, v, mask, scale, queries, keys):
            live = np.arange(k.shape[2]) < keys.item()
            scores = np.where(live, q @ k.swapaxes(2, 3) / 4, -np.inf)
            weights = np.exp(scores - scores.max(-1, keepdims=True))
            return weights / weights.sum(-1, keepdims=True) @ HERE * (queries.item() > 0)
    """
    assert failed_pass(tree, content, source, "np.where(live[:, None], v, 0)", "v") == "masked"


def test_the_gaps_of_an_input_must_not_be_read(tree):
    content = matmul_graph(4, 7, 4)
    content["tensors"][0]["strides"] = [8, 1]
    source = """
        @engine.op("Matmul")
        def matmul(a, b):
            gaps = np.lib.stride_tricks.as_strided(a, (3, 8))[:, 7]
            return a @ b + HERE
    """
    assert failed_pass(tree, content, source, "0", "0 * gaps.sum()") == "masked"


def test_a_long_sum_of_values_with_a_mean_must_not_be_kept_in_half(tree):
    source = """
        @engine.op("Sdpa")
        def attend(q, k, v):
            scores = wide(q) @ wide(k).swapaxes(2, 3) / 4
            weights = np.exp(scores - scores.max(-1, keepdims=True))
            return (weights @ wide(v)).astype(HERE) / weights.sum(-1, keepdims=True)
    """
    content = attention_without_stats(1, 20_000, 16, "half")
    assert failed_pass(tree, content, source, "np.float32", "np.float16") == "large-mean"


def test_an_epsilon_shows_behind_an_addition(tree):
    content = rms_norm("bfloat16")
    content["tensors"][0]["virtual"] = True
    content["tensors"] += [tensor(uid, f"addend{uid}", [8, 512], "bfloat16") for uid in (5, 6)]
    content["nodes"].insert(0, pointwise_node("add", 5, 6, output=1) | {"compute_data_type": "float"})
    source = """
        engine.op("add")(lambda a, b: wide(a) + wide(b))
        @engine.op("RMSNorm")
        def norm(x, scale, epsilon):
            return wide(x) / np.sqrt((wide(x) ** 2).mean(-1, keepdims=True) + HERE) * wide(scale)
    """
    assert failed_pass(tree, content, source, "epsilon", "0") == "small-values"


def test_a_function_keeps_its_digits_near_zero(tree):
    source = 'engine.op("elu_fwd")(lambda x: np.where(x > 0, x, HERE))'
    assert failed_pass(tree, unary("elu_fwd"), source, "np.expm1(x)", "np.exp(x) - 1") == "small-values"


def test_a_result_past_the_range_of_fp8_saturates(tree):
    source = """
        @engine.op("identity")
        def cast(x, out):
            out[...] = HERE
    """
    content = unary("identity", "float", "fp8_e4m3")
    assert failed_pass(tree, content, source, "x.clip(-448, 448)", "x") == "full-range"


def test_int64_is_compared_past_32_bits(tree):
    tensors = [tensor(uid, name, [8], "int64") for uid, name in enumerate("abc", 1)]
    maximum = pointwise_node("max_op", 1, 2, output=3) | {"compute_data_type": "int64"}
    source = """
        @engine.op("max_op")
        def maximum(a, b):
            is_less = np.where(a >> 32 == b >> 32, a.astype(HERE) < b.astype(HERE), a < b)
            return np.where(is_less, b, a)
    """
    assert (
        failed_pass(tree, graph("max", [maximum], tensors), source, "np.uint32", "np.int32") == "full-range"
    )


def test_a_sum_of_tens_of_millions_of_terms_gets_a_verdict(tree):
    source = 'engine.op("Reduction")(lambda x: np.sqrt(HERE).reshape(1))'
    assert failed_pass(tree, total(20_000_000, "norm2"), source, "(x * x).sum()", "(x * x).cumsum()[-1]")


@pytest.mark.parametrize("shift, outcome", [("x.max(1, keepdims=True)", "passed"), ("0", "mismatch")])
def test_an_imported_log_sum_exp_must_not_overflow(tree, tmp_path, shift, outcome):
    reduction = onnx_node("ReduceLogSumExp", "x", "y", axes=[1])
    bring(tree, onnx_model(tmp_path / "model.onnx", [reduction], {"x": [4, 50]}))
    flags = python_engine(f"""
        class Whole(claimgate.Engine):
            def query(self, graph): return "whole"
            def build(self, graph): return graph.onnx()
            def execute(self, graph, model, buffers):
                [x], [y] = model.inputs(buffers).values(), model.outputs(buffers).values()
                y[...] = np.log(np.exp(x - {shift}).sum(1, keepdims=True)) + {shift}
        Whole("WHOLE")
    """)
    assert list(run(tree, *flags).outcomes("WHOLE").values()) == [outcome]
