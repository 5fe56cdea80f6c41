"""`claimgate trace`, on the real PyTorch."""

import re
import signal
import subprocess
from pathlib import Path

import pytest
from harness import claimgate, command, edit, python_with, run
from importing import cases_in, trace

TRAINING = """
    torch.manual_seed(0)
    image = nn.Sequential(
        nn.Conv2d(3, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.ReLU6(), nn.MaxPool2d(3, 2, 1, ceil_mode=True),
        nn.ConvTranspose2d(8, 8, 3, 2, output_padding=1, groups=2), nn.LeakyReLU(0.1), nn.AvgPool2d(2),
        nn.AdaptiveAvgPool2d(1), nn.Flatten(),
    ).to(memory_format=torch.channels_last)
    text = nn.Sequential(
        nn.Embedding(50, 8), nn.RMSNorm(8), nn.TransformerEncoderLayer(8, 2, 16, 0, "gelu", batch_first=True),
        nn.SiLU(), nn.Linear(8, 8), nn.Tanh(), nn.Softmax(1),
    )
    optimizer = torch.optim.AdamW([*image.parameters(), *text.parameters()])
    for step in range(3):
        scores = image(torch.randn(2, 3, 20, 20)) + text(torch.randint(50, (2, 6)))[:, 0]
        loss = F.cross_entropy(scores, torch.tensor([1, 2]))
        loss.backward()
        optimizer.step()
    print("loss", loss.item().hex())
"""


def ops_in(tree):
    return {"+".join(case.ops) for case in cases_in(tree)}


def test_a_training_step_becomes_enforced_claims_in_two_commands(tree):
    traced = trace(tree, TRAINING)
    untraced = subprocess.check_output([python_with("torch"), "train.py"], text=True)
    assert traced.out.startswith(untraced)
    assert float(re.search(r"arithmetic: ([\d.]+)% verified", traced.out)[1]) >= 95
    assert ops_in(tree) >= {
        *("ConvolutionFwd+add", "ConvolutionBwd+add", "ConvolutionWrw", "Matmul+add", "Gather", "Softmax"),
        *("Batchnorm", "BatchnormBackward", "Layernorm", "LayernormBackward", "RMSNorm", "RMSNormBackward"),
        *("Sdpa", "SdpaBackward", "ResampleFwd", "ResampleBwd", "swish_bwd", "gelu_bwd", "tanh_bwd"),
    }
    assert "rsqrt" not in ops_in(tree)  # A piece of RMSNorm.
    [first] = [case for case in cases_in(tree) if case.ops == ["ConvolutionFwd", "add"]]
    assert first["w"]["strides"] == [27, 1, 9, 3]
    assert not list(tree.path.rglob("*.bin"))

    next_command = traced.out.splitlines()[-1].split()[1:]
    claimgate(*next_command, code=0)
    enforced = run(tree, *next_command[2:-1], "--require-engine", "TORCH_CPU", code=0)
    assert set(enforced.outcomes("TORCH_CPU").values()) == {"held"}
    assert "Imported 0 cases" in trace(tree, TRAINING).out


def test_whole_ops_arrive_from_any_thread_and_mode_and_numbers_are_not_kept(tree):
    trace(
        tree,
        """
        import threading
        def infer():
            with torch.inference_mode():
                q = torch.randn(1, 2, 5, 8, dtype=torch.bfloat16)
                F.scaled_dot_product_attention(q, q, q[..., :4], is_causal=True)
                F.group_norm(F.linear(q, q[0, 0]), 2)
        thread = threading.Thread(target=infer)
        thread.start(), thread.join()
        torch.compile(lambda x, number: x * (number + 1))(torch.ones(3), torch.tensor(0.123456).item())
        assert sys.argv[1:] == ["--into=", "[a,b]", "--"]
    """,
        "--into=",
        "[a,b]",
        "--",
    )
    assert ops_in(tree) == {"Sdpa", "Matmul", "Layernorm+mul+add", "mul", "TorchProgram"}
    assert b"12345" not in b"".join(tree.snapshot().values())


def test_the_programs_failure_is_passed_on(tree, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("print('its own sitecustomize')")
    result = trace(tree, "torch.ones(2).exp(); sys.exit(7)", code=7, env={"PYTHONPATH": tmp_path / "site"})
    assert "exited with status 7" in result.err and "its own sitecustomize" in result.out
    trace(tree, "import os; torch.ones(2).sin(); os.kill(os.getpid(), 9)", code=137)
    assert ops_in(tree) == {"exp", "sin"}
    assert "ran no PyTorch op" in claimgate("trace", "--into", tree, "--", "true", code=1).err
    assert "cannot start" in claimgate("trace", "--into", tree, "--", "no-such-program", code=2).err
    assert "after --" in claimgate("trace", "--into", tree, code=2).err


def on_pytorch(tree):
    flags = ["--plugin=pytorch", "--python", python_with("torch"), "--only-engine=TORCH_CPU"]
    return set(run(tree, *flags, code=0).outcomes().values())


def test_a_limit_that_may_have_come_from_data_is_not_kept(tree):
    trace(
        tree,
        """
        x = torch.tensor([-4321.5, 1234.5, 7, 8])
        x.clamp(x.min().item(), x.max().item()), x.clamp_max(x.max().item()), x.long().clamp(min=4321)
        F.hardtanh(x.requires_grad_(), 0, 1234.5).sum().backward()
        F.relu6(x)
    """,
    )
    assert not re.search(rb"\b(1234|4321)\b", b"".join(tree.snapshot().values()))
    assert any(case.node["inputs"].get("relu_upper_clip") == 6 for case in cases_in(tree))
    assert on_pytorch(tree) == {"passed"}


def test_mixed_types_and_open_limits_raise_no_false_alarm(tree):
    trace(
        tree,
        """
        for dtype in (torch.int64, torch.int32, torch.uint8, torch.bfloat16, torch.half, torch.float):
            x = torch.ones(40, dtype=dtype)
            x.clamp(max=3), x.clamp(min=1), x.clamp(0, 1)
            x * torch.ones(40, dtype=torch.bfloat16), x + torch.ones(2, 1, dtype=torch.half), x.double()
        x.clamp(-torch.inf, 1), x.long().clamp(max=0.5)
    """,
    )
    assert on_pytorch(tree) == {"passed"}


def test_a_backward_rmsnorm_goes_by_its_saved_statistic(tree):
    trace(tree, "F.rms_norm(torch.ones(3, 8, requires_grad=True), [8], eps=0.5).backward(torch.ones(3, 8))")
    [case] = [case for case in cases_in(tree) if case.ops == ["RMSNormBackward"]]
    fills = {
        case["x"]["uid"]: {"kind": "fixed", "value": 0.5},
        case["inv_rms"]["uid"]: {"kind": "fixed", "value": 0.75**-0.5},
    }
    edit(
        tree / case.key.split("#")[0] / "sweep.json",
        lambda sweep: sweep["cases"][0]["metadata"].update(inputs=fills),
    )
    assert on_pytorch(tree) == {"passed"}


def test_no_share_is_given_that_leaves_out_work_of_unknown_size(tree):
    text = trace(tree, "x = torch.eye(64); x @ x; torch.linalg.inv(x)").out
    assert "arithmetic: no share can be given" in text


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_program_and_what_it_ran_is_imported(tree, number):
    Path("train.py").write_text(
        "import os, time, torch\ntorch.ones(2).exp()\nprint(os.getpid(), flush=True)\ntime.sleep(600)"
    )
    script = f"'{python_with('torch')}' train.py; echo too late"
    with subprocess.Popen(
        command("trace", "--into", tree, "--", "bash", "-c", script), stdout=subprocess.PIPE
    ) as tracer:
        tracer.stdout.readline()
        tracer.send_signal(number)
        # The pipe stays open for as long as the program lives.
        assert b"Imported 1 case" in tracer.communicate(timeout=60)[0]
    assert tracer.returncode == 128 + number and ops_in(tree) == {"exp"}


def test_a_python_that_is_given_its_own_pythonpath_is_seen(tree):
    Path("src").mkdir()
    Path("src/train.py").write_text("import torch\ntorch.ones(2).exp()")
    claimgate(
        "trace", "--into", tree, "--", "env", "PYTHONPATH=src", python_with("torch"), "-m", "train", code=0
    )
    assert ops_in(tree) == {"exp"}
