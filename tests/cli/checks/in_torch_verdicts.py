"""What claimgate.check passes and fails. test_check.py runs this in an interpreter that has PyTorch."""

import random
import threading
import time

import pytest
import torch
import torch.nn.functional as F
from torch import nn, randn

import claimgate
from claimgate import check
from claimgate.pytorch.devices import Device


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(1)


def failure_of(*given, **options):
    with pytest.raises(claimgate.CheckFailed) as caught:
        check(*given, **options)
    return caught.value


def softmax(x):
    return x.softmax(-1)


def double(x):
    return x * 2


def test_a_right_kernel_is_verified_by_the_passes_of_its_ops():
    report = check(lambda x: x.log_softmax(-1).exp(), softmax, (randn(5, 300),))
    assert report.passes == ["ordinary", "large-values", "large-mean", "small-values", "masked"]
    assert (report.elements, report.unjudged_elements, report.notes) == (1500, 0, [])


def test_a_pass_reaches_an_op_through_a_product_and_gives_its_inputs():
    def kernel(q, k):
        powers = (q @ k.T).exp()
        return powers / powers.sum(-1, keepdim=True)

    failure = failure_of(
        kernel, lambda q, k: (q @ k.T).softmax(-1), (randn(4, 8), randn(9, 8)), passes=["large-values"]
    )
    assert failure.failed_pass == "large-values" and "scores in the hundreds" in str(failure)
    assert failure.inputs.keys() == {"q", "k"} and kernel(*failure.arguments).isnan().any()


def test_a_pass_keeps_its_pattern_through_a_transpose():
    def kernel(x):
        """An online softmax, which a column that starts with minus infinity spoils."""
        top, total = x[0], (x[0] - x[0]).exp()
        for row in x[1:]:
            top, total = (
                top.maximum(row),
                total * (top - top.maximum(row)).exp() + (row - top.maximum(row)).exp(),
            )
        return ((x - top).exp() / total).T

    failure = failure_of(kernel, lambda x: x.T.softmax(-1), (randn(32, 3),))
    assert failure.failed_pass == "masked"
    assert failure.inputs["x"].isinf().sum(0).tolist() == [30, 16, 8]


@pytest.mark.parametrize(
    "wrong, in_pass",
    [
        (lambda x: (x - x.mean(-1, True)) / (x.var(-1, False, True) + 1e-6).sqrt(), "small-values"),
        (
            lambda x: (x - x.mean(-1, True)) / ((x * x).mean(-1, True) - x.mean(-1, True) ** 2 + 1e-7).sqrt(),
            "large-mean",
        ),
    ],
)
def test_a_norm_that_is_spelled_in_steps_gets_the_passes_of_a_norm(wrong, in_pass):
    def reference(x):
        centred = x - x.mean(-1, keepdim=True)
        return centred * torch.rsqrt(centred.pow(2).mean(-1, keepdim=True) + 1e-7)

    check(lambda x: F.layer_norm(x, [256], eps=1e-7), reference, (4 * randn(8, 256),))
    assert failure_of(wrong, reference, (4 * randn(8, 256),), passes=[in_pass]).failed_pass == in_pass


@pytest.mark.parametrize("backward", [False, True])
def test_a_mean_that_is_a_few_roundings_off_is_right(backward):
    def kernel(x):
        centred = x - x.mean(-1, keepdim=True) * (1 + 2**-22)
        return centred * torch.rsqrt(centred.pow(2).mean(-1, keepdim=True) + 1e-5)

    check(kernel, F.instance_norm, (randn(2, 3, 200, requires_grad=True),), backward=backward)


def test_positive_examples_are_redrawn_with_both_signs_unless_they_are_kept():
    assert "of both signs" in str(failure_of(torch.clone, torch.relu, (torch.rand(50),)))
    report = check(torch.clone, lambda x: x.relu(), (torch.rand(50),), keep=["x"])
    assert report.notes == [
        "had real tensors that keep the values of the examples",
        "verified on the examples alone, with no input redrawn",
    ]


def test_inputs_outside_the_references_domain_never_reach_the_kernel():
    def kernel(p, target):
        assert p.min() >= 0 and p.max() <= 1
        return -(target * p.log() + (1 - target) * (-p).log1p()).mean()

    report = check(kernel, F.binary_cross_entropy, (torch.rand(64), torch.rand(64)))
    assert "had no verdict on some inputs that are outside the reference's domain" in report.notes
    assert not any("examples alone" in note for note in report.notes)


def test_a_result_that_is_cached_by_address_is_stale():
    cache = {}
    failure = failure_of(lambda x: cache.setdefault(x.data_ptr(), x * 2), double, (randn(40),))
    assert failure.report.outcome == "mismatch"


def test_an_element_that_is_not_written_is_named_also_within_a_custom_op():
    def kernel(x: torch.Tensor) -> torch.Tensor:
        y = torch.empty_like(x)
        y[:, :16] = x[:, :16] * 2
        return y

    for each in (kernel, torch.library.custom_op("checks::short", kernel, mutates_args=())):
        text = str(failure_of(each, double, (randn(3, 17),)))
        assert "3 of 51 elements wrong (3 never written)" in text and "column 16" in text


def test_writes_outside_the_results_are_found():
    import ctypes

    def past_the_end(x):
        y = torch.empty_like(x).copy_(x * 2)
        ctypes.memset(y.data_ptr() + y.nbytes, 0, 12)
        return y

    assert f"12 bytes past the end of the tensor made at {__file__}:" in str(
        failure_of(past_the_end, double, (randn(9),))
    )
    failure = failure_of(lambda x: x.mul_(2), double, (randn(9),))
    assert failure.report.outcome == "stray-write" and 'tensor "x": an input, but changed' in str(failure)


def test_an_argument_that_the_reference_changes_must_change_alike():
    def reference(cache, rows, where):
        cache[where] = rows
        cache[:, 0] += 1

    def right(cache, rows, where):
        cache.index_copy_(0, where, rows).T[0].add_(1)

    cache = randn(6, 8)[:, :5]
    args = cache, randn(2, 5), torch.tensor([4, 1])
    before = cache.clone()
    check(right, reference, args)
    assert '"cache after the call"' in str(
        failure_of(lambda c, r, w: right(c.clone(), r, w), reference, args)
    )

    def also_in_the_gaps(cache, rows, where):
        right(cache, rows, where)
        cache.as_strided([6], [1])[5] = 0

    assert "in a gap between its elements" in str(failure_of(also_in_the_gaps, reference, args))
    assert torch.equal(cache, before)


def test_work_that_is_left_on_a_thread_does_not_count():
    def kernel(x):
        y, late = torch.empty_like(x), x * 2
        threading.Thread(target=lambda: (time.sleep(5), y.copy_(late)), daemon=True).start()
        return y

    assert "never written" in str(failure_of(kernel, double, (randn(9),)))


def test_ignored_strides_are_named():
    def kernel(x):
        return x.as_strided(x.shape, [x.shape[1], 1]) * 2

    assert 'would be right if tensor "x"' in str(failure_of(kernel, double, (randn(7, 5).T,)))


def test_lowered_precision_is_named_and_can_be_allowed():
    def in_tf32(a, b):
        a, b = ((x.view(torch.int32) + 0x1000 & -0x2000).view(torch.float32) for x in (a, b))
        return a @ b

    args = randn(16, 64), randn(64, 24)
    assert 'give the check allow=["tf32"]' in str(failure_of(in_tf32, torch.mm, args))
    assert check(in_tf32, torch.mm, args, allow=["tf32"]).notes == ["had the allowance tf32"]
    failure_of(lambda a, b: in_tf32(a[:, 1:].clone(), b[1:]), torch.mm, args, allow=["tf32"])


def test_a_reference_that_widens_asks_no_more_than_the_arguments_types_give():
    check(lambda x: x.exp().sum(-1), lambda x: x.double().exp().sum(-1).float(), (randn(8, 500),))

    def attention(q, k, v, narrow=torch.float32):
        weights = (q.float() @ k.float().mT / 8).softmax(-1)
        return weights.to(narrow).float() @ v.float()

    args = [randn(2, 40, 64).bfloat16() for _ in "qkv"]
    check(lambda *x: attention(*x, torch.bfloat16), attention, args)
    failure_of(lambda *x: attention(*x, torch.float8_e4m3fn), attention, args)


def test_infinities_and_indices_must_match_but_ties_may_fall_either_way():
    def masked(x, fill=-torch.inf):
        return x.masked_fill(torch.ones_like(x, dtype=torch.bool).triu(1), fill)

    check(masked, masked, (randn(8, 8),))
    failure_of(lambda x: masked(x, -1e30), masked, (randn(8, 8),))

    def top(x):
        return x.topk(3)

    def last_of_equals(x):
        values, places = x.flip(-1).sort(stable=True, descending=True)
        return values[:, :3], 63 - places[:, :3]

    assert check(last_of_equals, top, (randn(200, 64).bfloat16(),)).unjudged_elements > 0
    failure_of(lambda x: (top(x).values, top(x).indices.clamp(max=62)), top, (randn(200, 64).bfloat16(),))


class Scale(torch.autograd.Function):
    error = 1

    @staticmethod
    def forward(context, x, w):
        context.save_for_backward(x, w)
        return x * w

    @classmethod
    def backward(cls, context, dy):
        x, w = context.saved_tensors
        return dy * w, (dy * x).sum(0) * cls.error


def test_a_wrong_gradient_is_named(monkeypatch):
    def reference(x, w):
        return x * w

    args = randn(6, 10, requires_grad=True), randn(10, requires_grad=True)
    check(Scale.apply, reference, args, backward=True)
    assert "has no gradient" in str(failure_of(lambda x, w: (x * w).detach(), reference, args, backward=True))
    assert "no gradient of w" in str(failure_of(lambda x, w: x * w.detach(), reference, args, backward=True))
    monkeypatch.setattr(Scale, "error", 1.001)
    check(Scale.apply, reference, args)
    failure = failure_of(Scale.apply, reference, args, backward=True)
    assert str(failure).splitlines()[1].startswith('tensor "gradient of w"')
    assert "gradient of result" in failure.inputs and args[1].grad is None
    with pytest.raises(ValueError, match="no result depends on an argument that has requires_grad"):
        check(Scale.apply, reference, [each.detach() for each in args], backward=True)


def test_a_maximum_has_a_gradient_and_a_wholly_masked_row_no_softmax():
    def scaled(x):
        return x / x.tanh().abs().amax(-1, keepdim=True)

    check(scaled, scaled, (randn(4, 20, requires_grad=True),), backward=True)
    mask = torch.ones(9, 9, dtype=torch.bool).triu()
    report = check(*[lambda x: x.masked_fill(mask, -torch.inf).softmax(-1)] * 2, (randn(9, 9),))
    assert report.unjudged_elements == 9


def test_the_matrix_units_of_the_device_apply_to_operands_that_the_reference_widens(monkeypatch):
    def reference(a, b):
        return a.float() @ b.float()

    def with_14_bits(a, b):
        return (reference(a, b).view(torch.int32) & -0x400).view(torch.float32)

    args = [randn(32, 32).to(torch.float8_e4m3fn) for _ in "ab"]
    failure_of(with_14_bits, reference, args)
    monkeypatch.setattr("claimgate.checking.judge.describe", lambda *_: Device(torch.device("cpu"), "sm_90"))
    assert "had the bounds of the matrix units of sm_90" in check(with_14_bits, reference, args).notes
    failure_of(with_14_bits, reference, [each.float() for each in args])


def test_attention_has_its_gradient_checked():
    def by_steps(q, k, v):
        return (q @ k.mT / 4).softmax(-1) @ v

    args = [randn(1, 2, 9, 16, requires_grad=True) for _ in "qkv"]
    check(by_steps, F.scaled_dot_product_attention, args, backward=True)
    failure_of(
        lambda q, k, v: by_steps(q, k + 0.01 * (k - k.detach()), v),
        F.scaled_dot_product_attention,
        args,
        backward=True,
    )


def block():
    return nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(inplace=True))


def test_a_module_is_given_the_references_weights_and_keeps_its_own():
    kernel, reference, x = block(), block(), randn(4, 3, 8, 8)
    before = [
        {key: value.clone() for key, value in each.state_dict().items()} for each in (kernel, reference)
    ]
    check(kernel, reference, (x,), backward=True)
    torch.testing.assert_close([kernel.state_dict(), reference.state_dict()], before, rtol=0, atol=0)
    norm = nn.BatchNorm2d(3)
    check(norm, lambda x: F.batch_norm(x, None, None, training=True), (x,))
    assert norm.num_batches_tracked == 0 and not norm.running_mean.any()
    kernel[1].momentum = 0.2
    assert '"1.running_mean after the call"' in str(failure_of(kernel, reference, (x,)))

    class IgnoresItsWeight(nn.LayerNorm):
        def forward(self, x):
            return F.layer_norm(x, [8]) + self.bias

    failure_of(IgnoresItsWeight(8), nn.LayerNorm(8), (randn(4, 8),))
    report = check(lambda x: F.layer_norm(x, [8]), nn.LayerNorm(8), (randn(4, 8),))
    assert any("weights are its own" in note for note in report.notes)


def test_a_compiled_function_runs_compiled():
    def off_by_a_little(module, _):
        return lambda *given: [each * 1.001 for each in module(*given)]

    check(torch.compile(softmax, backend="aot_eager"), softmax, (randn(4, 30),))
    failure = failure_of(torch.compile(lambda x: x * 2, backend=off_by_a_little), double, (randn(4, 30),))
    assert "this is the" not in str(failure)  # The examples showed it.


def test_nests_numbers_and_empty_tensors_pass_through():
    def function(pair, scale, nothing, *, shift):
        return {"sum": pair[0] + pair[1] * scale + shift["by"], "rest": [None, nothing.sum(0), 3]}

    args, kwargs = ((randn(5), randn(5)), 0.5, randn(0, 2)), {"shift": {"by": randn(())}}
    check(function, function, args, kwargs)
    failure = failure_of(lambda *x, **y: function(*x, **y) | {"sum": x[0][0]}, function, args, kwargs)
    assert "result['sum']" in str(failure) and "shift['by']" in failure.inputs


@pytest.mark.parametrize(
    "kernel, told",
    [
        (
            lambda x: (x * 2).half(),
            "its result is [4] of torch.float16, and the reference's is [4] of torch.float32",
        ),
        (lambda x: (x * 2)[None], "its result is [1, 4] of"),
        (lambda x: (x * 2, x), "it gives result[0], result[1], and the reference result"),
        (lambda x: None, "its result is None"),
        (lambda x: 1 / 0, "ZeroDivisionError: division by zero"),
    ],
)
def test_a_call_that_goes_wrong_says_how(kernel, told):
    assert told in str(failure_of(kernel, double, (randn(4),)))


def test_a_weak_check_fails_and_says_what_would_make_it_count():
    def nothing(x):
        return (x - x.amax(-1, keepdim=True)).relu()

    failure = failure_of(nothing, nothing, (randn(4, 8),))
    assert failure.report.outcome == "weak-comparison" and "To make it count" in str(failure)
    assert failure_of(torch.ones_like, lambda x: x * 0 + 1, (randn(4),)).report.outcome == "weak-comparison"


@pytest.mark.parametrize(
    "reference, told",
    [
        (lambda x: x * 2 if x.sum() > 0 else x, "depends on the values of x, which passes redraw"),
        (lambda x: x[x > 0], "the shape of a result depends on the values of x"),
        (lambda x: torch.tensor(x.tolist()), "what tolist() gives depends on"),
        (lambda x: torch.from_numpy(x.numpy() * 2), "what numpy() gives depends on"),
        (lambda x: F.dropout(x), "draws random numbers"),
        (lambda x, kept=randn(8): kept.add_(x), "changes a tensor that is none of its arguments"),  # noqa: B008
    ],
)
def test_a_reference_that_cannot_be_recorded_gets_its_line(reference, told):
    with pytest.raises(claimgate.Unrecordable) as caught:
        check(double, reference, (randn(8),))
    assert told in str(caught.value)
    assert f"{__file__}:{reference.__code__.co_firstlineno}: (lambda x" in str(caught.value)


@pytest.mark.parametrize(
    "options, told",
    [
        ({"keep": ["y"]}, "keep names 'y', but the arguments are x"),
        ({"allow": ["tf23"]}, 'unknown allowance "tf23"'),
        ({"passes": ["large"]}, 'unknown pass "large"'),
    ],
)
def test_a_mistaken_option_is_refused(options, told):
    with pytest.raises(ValueError, match=told):
        check(double, double, (randn(4),), **options)


def test_passes_that_are_left_out_are_noted_and_one_can_be_added():
    report = check(softmax, softmax, (randn(4, 9),), passes=["masked"])
    assert report.passes == ["ordinary", "masked"]
    assert "had no large-values pass, because the check leaves it out" in report.notes
    failure = failure_of(
        lambda x: x.nan_to_num(0, torch.inf, -torch.inf) * 2, double, (randn(30),), passes=["non-finite"]
    )
    assert failure.failed_pass == "non-finite"


def test_the_random_state_and_the_flags_are_left_as_they_were():
    def kernel(x):
        torch.manual_seed(5), random.random()
        torch.set_float32_matmul_precision("medium"), torch.set_num_threads(7)
        return x * 2

    def state():
        return (
            torch.get_rng_state().tolist(),
            random.getstate(),
            torch.get_float32_matmul_precision(),
            torch.get_num_threads(),
        )

    x = randn(4)
    before = state()
    with torch.inference_mode():
        check(kernel, double, (x,))
    assert state() == before


def test_an_interrupt_in_the_kernel_comes_through():
    def kernel(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        check(kernel, double, (randn(4),))


def make_rows(rows, cols, gap=0, dtype=torch.float32):
    return (randn(rows, cols + gap).to(dtype)[:, :cols],)


def test_explore_finds_the_least_size_that_fails():
    def kernel(x):
        return x[:, : max(16, x.shape[1] // 16 * 16)].sum(1)

    sizes = {"rows": range(1, 300), "cols": range(1, 300)}
    with pytest.raises(claimgate.CheckFailed, match="fails at cols = 17, passes at 16") as caught:
        claimgate.explore(kernel, lambda x: x.sum(1), make_rows, sizes)
    assert caught.value.sizes == {"rows": 1, "cols": 17} and caught.value.inputs["x"].shape == (1, 17)
    report = claimgate.explore(
        kernel, lambda x: x.sum(1), make_rows, sizes, where=lambda rows, cols: cols % 16 == 0, count=6
    )
    assert report.notes == ["verified at 6 combinations of sizes"]


def test_explore_takes_strides_and_types_as_sizes():
    def kernel(x):
        return (x.as_strided(x.shape, [x.shape[1], 1]) if x.dtype == torch.half else x) * 2

    sizes = {"rows": range(1, 9), "cols": [8], "gap": range(4), "dtype": [torch.float32, torch.half]}
    with pytest.raises(claimgate.CheckFailed) as caught:
        claimgate.explore(kernel, double, make_rows, sizes)
    assert str(caught.value).splitlines()[-3:] == [
        "fails at rows = 2, passes at 1",
        "fails at gap = 1, passes at 0",
        "fails at dtype = torch.float16, passes at torch.float32",
    ]
