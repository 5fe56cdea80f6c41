"""oneDNN as it was logged: benchdnn's problems, pasted lines, and replays on both real libraries."""

import re

import pytest
from harness import BUILD, CONDA, entry, require, run, write_config
from importing import ELU_NEAR_ZERO, bring, bring_lines, cases_in

NEWER = CONDA / "onednn/lib/libdnnl.so.3"
MATMUL = (
    "onednn_verbose,v1,primitive,exec,cpu,matmul,gemm:jit:f32,undef,"
    "src:f32::blocked:ab::f0 wei:f32::blocked:ab::f0 dst:f32::blocked:ab::f0,,,2x4:4x8,1.0"
)
PROBLEMS = """
--conv --dir=FWD_B,BWD_D,BWD_WB mb2ic16oc32ih6kh3ph1 g2mb1ic8oc12iw9kw3sw2
--reset --stag=aBx8b --dtag=aBx8b --attr-post-ops=sum:0.5+relu,add:f32:per_oc mb1ic8oc16ih5kh1
--reset --dt=u8:s8:s8 --attr-zero-points=src:common:1 --attr-scales=,wei:per_oc+dst:common:2 mb1ic4oc8ih5kh3
--reset --deconv --dir=FWD_B,BWD_D,BWD_WB g2mb1ic4oc6ih3kh3sh2
--reset --ip --dir=FWD_B,BWD_D,BWD_WB --stag=any,axb mb3ic4ih2oc5
--reset --matmul --wtag=abc,acb --bia-dt=undef,f32 --bia_mask=4 --attr-post-ops=,add:f32:4+mish 2x3x8:1x8x5
"""


def logged(kind, propagation, descriptors, auxiliary, problem):
    tensors = " ".join(f"{name}:f32::blocked:aBcd8b::f0" for name in descriptors.split())
    return f"onednn_verbose,v1,primitive,exec,cpu,{kind},jit,{propagation},{tensors},,{auxiliary},{problem},1"


OTHERS = [
    logged(
        "pooling", "forward_training", "src dst", "alg:pooling_max", "mb2ic8_ih6oh3kh2sh2ph0_iw6ow3kw2sw2pw0"
    ),
    logged("batch_normalization", "forward_training", "data", "flags:CHR", "mb2ic8ih3iw3"),
    logged("batch_normalization", "backward", "data diff", "flags:CH", "mb2ic8ih3iw3"),
    logged("layer_normalization", "forward_training", "src dst", "flags:C", "2x8x3x16").replace(
        "aBcd8b", "abcd"
    ),
    logged("eltwise", "backward_data", "data diff", "alg:eltwise_tanh alpha:0 beta:0", "2x8x3x3"),
    logged("softmax", "forward_inference", "src dst", "alg:softmax_log axis:1", "2x8x3x3"),
    logged("softmax", "forward_inference", "src dst", "alg:softmax_accurate axis:1", "2x8x3x3"),
    logged("binary", "undef", "src src dst", "alg:binary_mul", "2x8x3x3:2x8x3x3"),
    logged("reduction", "undef", "src dst", "alg:reduction_sum p:0 eps:0", "2x8x3x3:2x8x1x1"),
]


@pytest.fixture(params=["system", "newer"])
def engine(request):
    require((BUILD / "lib/claimgate/onednn.so").exists() and NEWER.exists(), "both versions of oneDNN")
    library = ("--engine-library", NEWER) if request.param == "newer" else ()
    return ("--plugin", "onednn", "--engine", "ONEDNN_ENGINE", *library)


def problems_in(log):
    found = re.findall(r"exec,cpu,(.*),[^,]*$", log.read_text(), re.MULTILINE)
    return {problem for problem in found if not problem.startswith("reorder")}


def test_a_replay_logs_what_was_logged(tree, tmp_path, engine):
    # oneDNN documents that pairs of int8 products saturate there.
    without_vnni = entry("pass_skips", "*uint8*", passes=["full-range"], archs=["sse41", "avx"])

    def replay(root, log):
        flags = ["--engine-log", log, "--config", write_config(tmp_path / "limits.toml", without_vnni)]
        records = run(root, *engine, *flags, env={"ONEDNN_VERBOSE": "1"}, code=0).records
        return [record for record in records if record["engine"] == "ONEDNN_ENGINE"]

    assert "Left out" not in bring_lines(tree, PROBLEMS, *OTHERS).out
    for record in replay(tree, tmp_path / "first.log"):
        assert record.get("cleared") == "full" or "need oneDNN 3" in str(record), record
    first = problems_in(tmp_path / "first.log")
    assert {"deconvolution", "inner_product", "pooling"} <= {
        p.split(",")[0].removesuffix("_v2") for p in first
    }

    assert "by its meaning" not in bring(tmp_path / "again", tmp_path / "first.log").out
    replay(tmp_path / "again", tmp_path / "second.log")
    assert problems_in(tmp_path / "second.log") == first


def test_benchdnn_fills_in_what_a_descriptor_leaves_out(tree):
    bring_lines(
        tree,
        "$ ./benchdnn --conv --skip-impl=ref --dir=BWD_W \\",
        '--stag=nhwc ic4ih16oc8oh8kh3sh2n"a" | tee x',
    )
    [case] = cases_in(tree)
    assert case.dims("x", "dy", "dw") == [[2, 4, 16, 16], [2, 8, 8, 8], [8, 4, 3, 3]]
    assert case["x"]["strides"] == [1024, 1, 64, 4]
    assert (case.node["parameters"]["pre_padding"], case.node["parameters"]["post_padding"]) == (
        [0, 0],
        [1, 1],
    )


def test_a_batch_file_keeps_options_until_it_resets(tree, tmp_path):
    (tmp_path / "shapes").write_text('# Two of them.\n2x3:3x4\n5x3:3x4_n"second"\n')
    (tmp_path / "all").write_text(
        "--dt=f32,bf16\n--batch=shapes\n--reset 7x3:3x4\n--reset --novel=1 9x3:3x4\n--batch=gone\n"
    )
    summary = bring(tree, tmp_path / "all").out
    assert "its option --novel" in summary and "the batch file gone" in summary
    assert sorted((case["a"]["dims"][0], case["a"]["data_type"]) for case in cases_in(tree)) == [
        (2, "bfloat16"),
        (2, "float"),
        (5, "bfloat16"),
        (5, "float"),
        (7, "float"),
    ]
    (tmp_path / "loop").write_text("--batch=loop\n")
    assert "name each other" in bring(tree, tmp_path / "loop", code=2).err


@pytest.mark.parametrize(
    ("lines", "types", "left_out"),
    [
        (["--dt=bf16 --novel=1", "2x3:3x4", "--novel=", "2x3:3x5"], ["bfloat16"], 1),
        (["--dt=bf16, f16", "2x3:3x4"], ["bfloat16", "half"], 0),
        (["--dt=bf16,\\", "    f16", "2x3:3x4"], ["bfloat16", "half"], 0),
        (["--dt=f16", "--reset --rnn l1t2mb3sic4", "--matmul 2x3:3x4"], ["float"], 1),
        (["--dt=f16", "--sdpa --dt=bf16 1x2x3x4:1x2x4x3:1x2x3x4", "--matmul 2x3:3x4"], ["bfloat16"], 1),
        (["--dt=f16 2X3:3X4", "2X3:3X5"], ["half", "half"], 0),
        (['--dt=f16 "2x3:3x4_nthe first"', '2x3:3x5_n"the second" # Done.'], ["half", "half"], 0),
        (["--dt=f16", "2x3;3x4", "2x3:3x5"], ["half"], 1),
    ],
)
def test_no_line_of_a_batch_file_goes_uncounted(tree, lines, types, left_out):
    summary = bring_lines(tree, *lines).out
    assert f"{len(types)} of {len(types) + left_out} ops expressed" in summary
    assert sorted(case["a"]["data_type"] for case in cases_in(tree)) == types


def test_the_rest_of_a_log_is_not_taken_for_problems(tree):
    lines = ["Starting", "./benchdnn --eltwise 2x3", "tests:1 passed:1", "12:30:45", "1920x1080", "--help"]
    assert "1 of 1 op expressed" in bring_lines(tree, *lines).out


def test_a_direction_with_a_bias_decides_its_type(tree):
    bring_lines(tree, "--ip --dt=bf16 --bia-dt=bf16 --dir=FWD_B mb2ic3oc4", "--dir=FWD_I mb2ic3oc5")
    assert {case.dims("c")[0][1]: case["bias"]["data_type"] for case in cases_in(tree)} == {
        4: "float",
        5: "bfloat16",
    }


# Each with a part of what oneDNN must log for it.
REPRODUCERS = {
    "--reorder --stag=abc --strides=:40x200x1 3x4x5": "dst:f32::blocked:bac:40x200x1",
    "--reorder --ddt=s8 --dtag=aBx8b --attr-scales=dst:per_dim_1 2x16x3x3": "dst:s8::blocked:aBcd8b",
    "--reorder --ddt=u4 4x64": "dst:u4:",
    "--reorder --ddt=s4 --dtag=BA16a64b2a 64x128": "dst:s4::blocked:BA16a64b2a",
    "--reorder --sdt=s4 --attr-scales=src:per_tensor:f16:16x1 32x64": "src0:3:f16:16x1",
    "--reorder --ddt=f8_e5m2 64x64": "dst:f8_e5m2:",
    "--pool --alg=avg_np --dt=s8 --tag=axb ic8ih6kh2sh2": "alg:pooling_avg_exclude_padding",
    "--bnorm --flags=CHR --inplace=true ic8ih3eps0.5": "flags:CHR",
    "--lnorm --dt=f32:s8 --flags=CH --attr-scales=dst:common:2 4x32": "dst:s8:",
    "--eltwise --alg=elu --alpha=2 --dir=FWD_I --inplace=true 5x70": "alg:eltwise_elu alpha:2",
    "--matmul --attr-post-ops=swish:-2 1x600:600x70": "eltwise_swish:-2",
    "--binary --sdt=s32 --ddt=s32 --alg=ge 3x8x5:3": "3x8x5:3x1x1",
    "--binary --sdt=s8 --attr-scales=src:common:2+src1:common:2 3x8:3x8": "src1:0:f32",
    "--reduction --alg=norm_lp_sum --p=2 3x8x5:3x1x5": "alg:reduction_norm_lp_sum p:2",
    "--softmax --ddt=u8 --attr-scales=dst:common:2 --mb=3 1x40": "3x40",
    "--matmul --dt=u8:s8:f32 --attr-zero-points=wei:per_ocic:s8:16x1 8x96:96x24": "wei:3:s8:16x1",
    "--matmul --dt=s8:u8:f32 --attr-scales=src:common:0.5:f16+wei:per_oc 8x32:32x16": "src0:0:f16",
    "--matmul --attr-scales=src:host_scalar:2 --bia-dt=f32 --bia_mask=1 40x700:700x3": "f32:host_scalar",
    (
        "--matmul --dt=f32:u4:f32 --wtag=ab --attr-fpmath=strict:true --attr-scales=wei:per_ocic:f16:32x1"
        " --attr-zero-points=wei:per_ocic:u4:32x1 4x64:64x16"
    ): "wei:3:u4:32x1",
    "--matmul --attr-post-ops=add:f32:per_tensor 2x3x4x5x600:2x3x4x600x700": "binary_add:f32:31",
}


@pytest.mark.parametrize("problem", REPRODUCERS)
def test_a_reproducer_runs_as_it_is(tree, tmp_path, problem):
    require((BUILD / "lib/claimgate/onednn.so").exists() and NEWER.exists(), "oneDNN 3")
    assert "by its meaning" not in bring_lines(tree, f"benchdnn {problem}").out
    without_vnni = entry("pass_skips", "*int8*", passes=["full-range"], archs=["sse41", "avx"])
    flags = ["--plugin", "onednn", "--engine-library", NEWER, "--engine", "ONEDNN_ENGINE"]
    flags += [
        "--engine-log",
        tmp_path / "log",
        "--config",
        write_config(tmp_path / "t.toml", without_vnni, ELU_NEAR_ZERO),
    ]
    records = run(tree, *flags, env={"ONEDNN_VERBOSE": "1"}, code=0).records
    assert [record.get("cleared") for record in records if record["engine"] == "ONEDNN_ENGINE"] == ["full"]
    assert REPRODUCERS[problem] in (tmp_path / "log").read_text()


def test_what_is_replayed_another_way_is_never_optimized(tree, engine):
    assert "by its meaning" in bring_lines(tree, "benchdnn --lnorm --flags=CH --ss_dt=bf16 4x32").out
    verdicts = {record["engine"]: record for record in run(tree, *engine).records}
    assert "cannot be replayed" in verdicts["ONEDNN_OPTIMIZED"]["reason"]
    assert verdicts["ONEDNN_OPTIMIZED"]["outcome"] == verdicts["ONEDNN_ZERO_COPY"]["outcome"] == "declined"


@pytest.mark.parametrize("step", ["create:dispatch,matmul", "error,gpu"])
def test_a_line_that_reports_a_failure_is_a_problem_too(tree, step):
    bring_lines(tree, MATMUL.replace("exec", step).replace("1.0", "unsupported datatype,src/a.cpp:1"))
    assert cases_in(tree)[0].dims("c") == [[2, 8]]


def test_text_is_taken_as_people_paste_it(tree):
    for width in (60, 80, len(MATMUL) - 6):
        wrapped = [MATMUL[start : start + width] for start in range(0, len(MATMUL), width)]
        assert "1 of 1 op expressed" in bring_lines(tree, *wrapped).out
    assert len(cases_in(tree)) == 1
    assert "runs two memory descriptors together" in bring_lines(tree, *MATMUL.split(" ", 1), code=2).err
    assert "taken as empty" in bring_lines(tree, "MIOpenDriver conv -n 1 -c 2 -k 2 -F 1 $EXTRA").out
