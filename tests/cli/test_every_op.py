"""Each op is generated, held to PyTorch, and taken or refused by name by each importer and engine."""

import json
import re

import onnx
from harness import BUILD, CONDA, ROOT, claimgate, python_with, random_graphs, require, run
from importing import bring, bring_lines, cases_in

NEWER = CONDA / "onednn/lib/libdnnl.so.3"
BACKWARD_NORMS = "BatchnormBackward LayernormBackward RMSNormBackward"
BLOCKS = "BlockScaleDequantize BlockScaleQuantize"
EXPERTS = "MoeGroupedMatmul MoeGroupedMatmulBwd"  # Only hipDNN and Python engines run them.
# The ops that each importer never makes, because its source has no call for them or we do not read that.
NOT_IMPORTED = {
    "onnx": f"Batchnorm BatchnormInference {BACKWARD_NORMS} ConvolutionWrw ResampleBwd Rope SdpaBackward",
    "onednn": "BatchnormInference BlockScaleQuantize Gather LayernormBackward RMSNormBackward Rope "
    "Sdpa SdpaBackward",
    "miopen": f"{BLOCKS} Gather Layernorm LayernormBackward Matmul Reduction RMSNorm RMSNormBackward "
    "Rope Sdpa SdpaBackward Softmax",
    "torch": f"BatchnormInference {BLOCKS} Rope",
}
NOT_LOWERED = {
    "onednn": f"{BLOCKS} Gather Rope SdpaBackward",
    "onnxruntime": f"Batchnorm {BACKWARD_NORMS} {BLOCKS} ConvolutionBwd ConvolutionWrw ResampleBwd "
    "Rope SdpaBackward",
    "pytorch": f"{BLOCKS} Rope",
}

ONNX_MODEL = """<ir_version: 10, opset_import: ["": 23, "com.microsoft": 1]>
g (float[1,4,6,6] x, float[4,4,1,1] w, float[4] c, float[6] r, int64[2] i, float[2,32] a, uint8[8,1,16] b,
   float[8] s) => (float y) {
    y0 = Conv(x, w)  y1 = ConvTranspose(x, w)  y2 = MatMul(x, x)  y3 = BatchNormalization(x, c, c, c, c)
    y4 = LayerNormalization(x, r, r)  y5 = RMSNormalization(x, r)  y6 = MaxPool<kernel_shape=[2,2]>(x)
    y7 = Attention(x, x, x)  y8 = Softmax(x)  y9 = Gather(x, i)  y10 = Relu(x)  y = ReduceSum<keepdims=0>(x)
    y11 = com.microsoft.MatMulNBits<K=32, N=8, bits=4, block_size=32, accuracy_level=4>(a, b, s)
}"""
BENCHDNN = """
--conv --dir=FWD_B,BWD_D,BWD_WB ic2oc2ih4kh1 --reset --pool --alg=avg_p --dir=FWD_D,BWD_D ic2ih4kh2
--reset --bnorm --flags=CH --dir=FWD_D,BWD_DW ic2ih4 --dir=FWD_I --flags=G ic2ih4
--reset --lnorm --flags=,M 2x8 --reset --softmax 2x8
--matmul --dt=u8:s8:f32 --attr-scales=wei:per_ocic:f32:16x1 2x32:32x2
"""
MIOPEN = ["conv -n 1 -c 2 -k 2", "pool -n 1 -c 2 -H 8 -W 8 -m avg", "CBAInfer -F 4 -n 1 -c 2 -H 8 -W 8 -k 2"]
MIOPEN += [
    f"bnorm -n 2 -c 2 -H 4 -W 4 -m 1 {more}"
    for more in ("--forw 1", "--forw 2 -r 1", "--forw 2 -r 1 -I 1", "--forw 0 -b 1")
]
TORCH = """
import torch, torch.nn.functional as F
x, w, c = (torch.rand(dims, requires_grad=True) for dims in [(2, 4, 6, 6), (4, 4, 1, 1), (4,)])
for y in [
    F.conv2d(x, w), x @ x, F.batch_norm(x, None, None, c, c, training=True), F.layer_norm(x, [6]),
    F.rms_norm(x, [6]), F.avg_pool2d(x, 2), F.scaled_dot_product_attention(x, x, x), x.softmax(-1), x.relu(),
]:
    y.sum().backward()
F.batch_norm(x.detach(), c.detach(), c.detach()), F.embedding(torch.tensor([1]), x[0, 0].detach())
"""


def ops_in(graphs):
    return {node["type"].replace("Attributes", "") for graph in graphs for node in graph["nodes"]}


def imported(folder):
    onnx.save(onnx.parser.parse_model(ONNX_MODEL), "model.onnx")
    bring(folder / "onnx", "model.onnx")
    bring_lines(folder / "onednn", BENCHDNN)
    bring_lines(folder / "miopen", *(f"MIOpenDriver {line}" for line in MIOPEN))
    claimgate("trace", "--into", folder / "torch", "--", python_with("torch"), "-c", TORCH, code=0)
    return {name: ops_in(case.graph for case in cases_in(folder / name)) for name in NOT_IMPORTED}


def test_nothing_has_forgotten_an_op(tree, tmp_path):
    require(
        all((BUILD / f"lib/claimgate/{name}.so").exists() for name in ("onednn", "onnxruntime")),
        "each plugin",
    )
    require(NEWER.exists(), "oneDNN 3")
    headings = re.findall(r"^## (\w*Attributes\w*)", claimgate("manual", "ops").out, re.M)
    ops = {heading.replace("Attributes", "") for heading in headings}
    graphs = {
        file.parent.name: json.loads(file.read_text()) for file in random_graphs(tree, 1000, "--seed=1")
    }
    oracle = json.loads((ROOT / "tests/oracle/pytorch.json").read_text())["cases"]
    lacking = {
        "generator": ops - ops_in(graphs.values()),
        "oracle": ops - ops_in(case["graph"] for case in oracle),
    }
    for name, made in imported(tmp_path).items():
        lacking[f"{name} importer"] = (ops - made) ^ {*NOT_IMPORTED[name].split(), *EXPERTS.split()}
    for plugin, refused in NOT_LOWERED.items():
        flags = ["--plugin", plugin, "--max-level=applicability"]
        flags += (
            ["--python", python_with("torch")]
            if plugin == "pytorch"
            else ["--engine-library", NEWER] * (plugin == "onednn")
        )
        records = run(tree, *flags).records
        taken = ops_in(
            graphs[record["key"].split("/")[1]] for record in records if record["verdict"] == "supported"
        )
        lacking[f"{plugin} engine"] = (ops - taken) ^ {*refused.split(), *EXPERTS.split()}
    assert len(ops) > 20 and {where: names for where, names in lacking.items() if names} == {}
