"""Makes the models and the log in this folder. It needs PyTorch, torchvision and onnx; nothing else does.

The models have no weights: they name a file of external data that does not exist.
"""

import io
import os
import subprocess
import sys
from pathlib import Path

import onnx
import torch
import torchvision

HERE = Path(__file__).parent
LARGEST_KEPT_TENSOR = 64  # Bytes: enough for shapes and scales.


def export(name: str, network: torch.nn.Module, example: torch.Tensor) -> None:
    stream = io.BytesIO()
    axes = {"x": {0: "batch"}}
    torch.onnx.export(network.eval(), (example,), stream, dynamo=False, input_names=["x"], dynamic_axes=axes)
    model = onnx.load_from_string(stream.getvalue())
    for weight in model.graph.initializer:
        if len(weight.raw_data) > LARGEST_KEPT_TENSOR:
            onnx.external_data_helper.set_external_data(weight, f"{name}.weights")
            weight.ClearField("raw_data")
    (HERE / f"{name}.onnx").write_bytes(model.SerializeToString())


def train_one_step() -> None:
    nn = torch.nn
    network = nn.Sequential(
        nn.Conv2d(3, 16, 7, stride=2, padding=3),
        nn.GELU(),
        nn.Conv2d(16, 16, 3, padding=1, groups=16, bias=False),
        nn.Conv2d(16, 32, 3, padding=2, dilation=2, groups=2),
        nn.ConvTranspose2d(32, 8, 3, stride=2, output_padding=1),
    )
    network(torch.randn(4, 3, 32, 32)).sum().backward()


def main() -> None:
    if sys.argv[1:] == ["train"]:
        train_one_step()
        return
    export("resnet50", torchvision.models.resnet50(), torch.randn(1, 3, 224, 224))
    block = torch.nn.TransformerEncoderLayer(256, 4, 1024, activation="gelu", batch_first=True)
    export("transformer", torch.nn.Sequential(block), torch.randn(2, 64, 256))
    with (HERE / "training.log").open("w") as log:
        environment = {**os.environ, "ONEDNN_VERBOSE": "1"}
        subprocess.run([sys.executable, __file__, "train"], env=environment, stdout=log, check=True)


if __name__ == "__main__":
    main()
