"""Kernels in NumPy that compute as well-known ones do, and the causes that a mismatch names."""

import pytest
from emulation import attention, convolution, paste_allowance
from harness import matmul_graph, tensor
from kernels import judge, node, rms_norm, total, unary

WINDOWS = """
    def windows(x):
        padded = np.pad(wide(x), [(0, 0), (0, 0), (1, 1), (1, 1)])
        return np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
"""


@pytest.mark.parametrize("data_type", ["half", "bfloat16"])
@pytest.mark.parametrize("squares, outcome", [("wide(x)", "passed"), ("x", "mismatch")])
def test_llamas_rms_norm_passes_unless_its_sum_is_narrow_too(tree, data_type, squares, outcome):
    source = f"""
        @engine.op("RMSNorm")
        def norm(x, scale, epsilon):
            mean = wide(np.cumsum({squares} ** 2, axis=-1)[:, -1:]) / x.shape[-1]
            return scale * (wide(x) / np.sqrt(mean + epsilon)).astype(x.dtype)
    """
    assert judge(tree, rms_norm(data_type), source)["outcome"] == outcome


@pytest.mark.parametrize("folded_type, outcome", [("half", "passed"), ("bfloat16", "mismatch")])
def test_a_batchnorm_may_be_folded_into_weights_of_their_own_type(tree, folded_type, outcome):
    content = convolution(16, "half")
    ports = {"mean": 4, "inv_variance": 5, "scale": 6, "bias": 7}
    content["tensors"][2]["virtual"] = True
    content["tensors"] += [tensor(uid, name, [1, 16, 1, 1]) for name, uid in ports.items()]
    content["tensors"].append(tensor(8, "out", [1, 16, 8, 8], "half"))
    content["nodes"].append(
        node("BatchnormInference", {"x": 3, **ports}, {"y": 8}, compute_data_type="float")
    )
    source = f"""{WINDOWS}
    class Folding(claimgate.Engine):
        def query(self, graph): return "folded"
        def build(self, graph): return None
        def execute(self, graph, plan, buffers):
            with self.arrays.views(graph, buffers) as t:
                factor = t[5] * t[6]
                weights = (wide(t[2]) * factor.reshape(-1, 1, 1, 1)).astype(claimgate.dtype("{folded_type}"))
                sums = np.einsum("nchwrs,kcrs->nkhw", windows(t[1]), wide(weights))
                t[8][...] = sums + (t[7] - t[4] * factor)
    engine.__class__ = Folding
    """
    assert judge(tree, content, source)["outcome"] == outcome


COARSE_TANH = 'engine.op("tanh_fwd")(lambda x: np.tanh(wide(x)) * np.float32(1 + 2**-17))'


def test_a_coarse_function_needs_an_allowance_only_in_float(tree):
    assert judge(tree, unary("tanh_fwd", "half"), COARSE_TANH)["outcome"] == "passed"
    record = judge(tree, unary("tanh_fwd"), COARSE_TANH)
    assert 'allow = ["approximate-functions"]' in record["reason"]
    paste_allowance(tree, record)
    assert judge(tree, unary("tanh_fwd"), COARSE_TANH)["outcome"] == "passed"
    assert judge(tree, unary("tanh_fwd"), COARSE_TANH.replace("17", "11"))["outcome"] == "mismatch"


def test_an_fft_convolution_passes_with_the_allowance_that_its_failure_prints(tree):
    source = """
        @engine.op("ConvolutionFwd")
        def convolve(x, w):
            spectra = [np.fft.rfft2(each, (16, 16)).astype(np.complex64) for each in (x, w[..., ::-1, ::-1])]
            return np.fft.irfft2(np.einsum("nchw,kchw->nkhw", *spectra))[..., 1:9, 1:9]
    """
    record = judge(tree, convolution(8, "float"), source)
    assert "consistent with a Winograd or FFT convolution" in record["reason"]
    paste_allowance(tree, record)
    assert judge(tree, convolution(8, "float"), source)["outcome"] == "passed"


def test_ignored_strides_are_named(tree):
    content = matmul_graph(6, 10, 7)
    content["tensors"][1]["strides"] = [1, 10]
    reason = judge(tree, content, 'engine.op("Matmul")(lambda a, b: a @ b.ravel("K").reshape(b.shape))')[
        "reason"
    ]
    assert 'consistent with ignored strides: it would be right if tensor "b" (uid 2) were packed' in reason


@pytest.mark.parametrize("data_type", ["float", "half", "bfloat16"])
def test_a_small_factor_is_told_as_it_is_and_blamed_on_no_rounding(tree, data_type):
    source = 'engine.op("Matmul")(lambda a, b: wide(a) @ wide(b) * np.float32(0.98))'
    reason = judge(tree, matmul_graph(16, 64, 16, data_type), source)["reason"]
    assert reason.endswith("all are scaled by 0.98")


def test_the_other_meaning_of_attentions_scale_is_named(tree):
    source = """
        @engine.op("Sdpa")
        def attend(q, k, v):
            scores = q.astype(float) @ k.swapaxes(2, 3)
            stats = np.logaddexp.reduce(scores, -1, keepdims=True)
            return np.exp(scores - stats) @ v, stats
    """
    content = attention(8, 16, 16, "float")
    assert "run with --sdpa-meaning later" in judge(tree, content, source)["reason"]
    assert judge(tree, content, source, "--sdpa-meaning=later")["outcome"] == "passed"


def test_a_running_sum_of_terms_that_small_values_leave_equal_is_no_false_alarm(tree):
    ports = {"x": 3, "mean": 4, "inv_variance": 5, "scale": 6, "bias": 7}
    content = total(1)
    content["tensors"] = [tensor(uid, f"t{uid}", [1, 2, 1000 if uid in (1, 3) else 1]) for uid in range(1, 8)]
    content["tensors"][0]["virtual"] = True
    content["nodes"].insert(0, node("BatchnormInference", ports, {"y": 1}, compute_data_type="float"))
    source = """
        engine.op("BatchnormInference")(lambda x, mean, inv, scale, bias: (x - mean) * inv * scale + bias)
        engine.op("Reduction")(lambda x: x.cumsum(-1)[..., -1:])
    """
    record = judge(tree, content, source)
    assert record["outcome"] == "passed" and "small-values" in record["passes"]
