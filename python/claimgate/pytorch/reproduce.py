"""Writes a PyTorch form as a script that runs it without claimgate, and its inputs."""

from pathlib import Path

import torch

from claimgate.pytorch.form import Forward, Json, dtype_in, inputs_of, numbers_of, strides_of

SCRIPT = """\
# Runs a few ops {how}, and compares them with the same in float64 on the CPU.
from pathlib import Path

import torch
{imports}

{program}

{exact}

def run(function, device, widens):
    def prepared(x):
        if not torch.is_tensor(x):
            return x
        whole = x.as_strided([x.untyped_storage().nbytes() // x.itemsize], [1])
        dtype = torch.float64 if widens and x.is_floating_point() else x.dtype
        return whole.to(device, dtype, copy=True).as_strided(x.shape, x.stride()).detach()

    inputs, seeds = [[prepared(x) for x in each] for each in saved]
    leaves = [inputs[place].requires_grad_() for place in {leaves}]
    results = function(*inputs, device)
    if leaves:
        results += torch.autograd.grad([results[place] for place in {ends}], leaves, seeds)
    return [each.detach().cpu().double() for each in results]


saved = torch.load(Path(__file__).with_name("inputs.pt"))
actual = run({function}, {device!r}, False)
print("PyTorch", torch.__version__)
for index, (a, b) in enumerate(zip(actual, run(in_float64, "cpu", True))):
    print(f"result {{index}} is off by {{(a - b).abs().max():.3g}}, of {{b.abs().max():.3g}}")
"""


def reproduce(folder: Path, engine: str, form: Json, data: list[bytes]) -> None:
    values, numbers = {}, numbers_of(form)
    for tensor, each in zip(inputs_of(form), data, strict=True):
        layout, dtype = (tensor["dims"], strides_of(tensor)), dtype_in(tensor)
        flat = torch.frombuffer(bytearray(each), dtype=dtype) if each else None
        value = torch.zeros(tensor["dims"], dtype=dtype) if flat is None else flat.as_strided(*layout)
        values[tensor["name"]] = value.item() if tensor["name"] in numbers else value
    forward = Forward(form)
    names = [each["name"] for each in forward.inputs]
    saved = [[values[each["name"]] for each in part] for part in (forward.inputs, forward.seeds)]
    torch.save(saved, folder / "inputs.pt")
    is_compiled = engine.endswith("_COMPILED")
    kind = engine.split("_")[1].lower() if engine.startswith("TORCH_") else "cpu"
    modules = sorted({node["module"] for node in forward.nodes if "module" in node})
    exact = forward.text_of(widens=True)
    script = SCRIPT.format(
        how="through torch.compile" if is_compiled else "eagerly",
        imports="".join(f"__import__({module!r})\n" for module in modules),
        program=forward.text_of(),
        exact=exact[exact.index("def program") :].replace("def program", "def in_float64"),
        leaves=[names.index(each["gradient_of"]) for each in forward.gradients],
        ends=[forward.results.index(each["gradient_of"]) for each in forward.seeds],
        function="torch.compile(program)" if is_compiled else "program",
        device="cuda" if kind == "rocm" else kind,
    )
    (folder / "reproduce.py").write_text(script)
