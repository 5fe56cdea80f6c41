"""claimgate import on oneDNN's verbose lines and on MIOpenDriver commands."""

import gzip

import pytest
from harness import BUILD, CONDA, claimgate, require, run, write_config
from importing import ELU_NEAR_ZERO, EXAMPLES, bring, bring_lines, cases_in

PLAIN = "src:f32::blocked:abcd::f0 wei:f32::blocked:abcd::f0 bia:undef::undef::: dst:f32::blocked:abcd::f0"
PROBLEM = "mb2_ic4oc6_ih9oh5kh3sh2dh0ph1_iw8ow4kw3sw2dw0pw0"
IMAGE = "data:f32::blocked:acdb::f0"
BOTH = "src:f32::blocked:abcd::f0 dst:f32::blocked:abcd::f0"


def verbose(kind, descriptors, auxiliary, problem, attributes="", propagation="forward_inference"):
    fields = [kind, "jit:avx2", propagation, descriptors, attributes, auxiliary, problem]
    return f"onednn_verbose,v1,primitive,exec,cpu,{','.join(fields)},0.25"


def convolution(descriptors=PLAIN, problem=PROBLEM, kind="convolution", **more):
    return verbose(kind, descriptors, f"alg:{kind}_direct", problem, **more)


def only_case(tree, *lines):
    bring_lines(tree, *lines)
    [case] = cases_in(tree)
    return case


def test_every_generation_of_the_format_gives_the_same_graph(tree):
    old = "src_f32::blocked:abcd:f0 wei_f32::blocked:abcd:f0 bia_undef::undef::f0 dst_f32::blocked:abcd:f0"
    middle = old.replace("abcd:f0", "abcd::f0")
    post_ops = "attr-scratchpad:user attr-post-ops:sum+eltwise_relu:0.25"
    start = "convolution,ref:any,forward_training"
    end = f"alg:convolution_direct,{PROBLEM},1.5"
    lines = [
        f"dnnl_verbose,exec,cpu,{start},{old},scratchpad_mode:user;post_ops:'sum;eltwise_relu:0.25;';,{end}",
        f"onednn_verbose,create:cache_miss,cpu,{start},{old},{post_ops} ,{end}",
        f"onednn_verbose,1700000000000.125,exec,gpu:0,{start},{old},{post_ops} ,{end}",
        f"[1,0]<stdout>: onednn_verbose,primitive,exec,cpu,{start},{middle},{post_ops},{end}\r",
        f"onednn_verbose,v0,1700000000000.125,primitive,exec,cpu,{start},{middle},{post_ops},{end}",
        f"\x1b[32m{convolution(attributes=post_ops)}\x1b[0m",
    ]
    others = [
        "onednn_verbose,info,oneDNN v2.6.3 (commit N/A)",
        "onednn_verbose,v1,primitive,info,template:operation,engine,primitive,exec_time",
        "onednn_verbose,v1,primitive,create:dispatch,convolution,jit:avx512,unsupported isa,src/a.cpp:1",
        "onednn_verbose,primitive,exec:check,primitive,unused primitive execution argument (3),a.cpp:7",
        "epoch 1, loss 0.3",
    ]
    lines[-1] = lines[-1].replace("forward_inference", "forward_training")
    assert "6 of 6 ops expressed" in bring_lines(tree, *others, *lines).out
    [case] = cases_in(tree)
    assert case.ops == ["ConvolutionFwd", "add", "relu_fwd"]
    assert case.dims("x", "w", "addend", "y") == [[2, 4, 9, 8], [6, 4, 3, 3], [2, 6, 5, 4], [2, 6, 5, 4]]
    assert case.node["parameters"]["pre_padding"] == [1, 0]
    assert case.node["parameters"]["post_padding"] == [1, 1]
    assert case.graph["nodes"][2]["inputs"]["relu_lower_clip_slope"] == 0.25


def test_a_blocked_layout_becomes_channels_last_and_the_case_says_so(tree):
    blocked = "src:bf16:a:blocked:abcd::f0 wei:bf16:ap:blocked:Acdb16a::f0 dst:f32:ap:blocked:aBcd16b::f0"
    case = only_case(tree, convolution(blocked))
    assert [case[name]["strides"] for name in "xwy"] == [[288, 72, 8, 1], [36, 1, 12, 4], [120, 1, 24, 6]]
    assert [case[name]["data_type"] for name in "xwy"] == ["bfloat16", "bfloat16", "float"]
    assert case.metadata["made_channels_last"] == {"wei": "Acdb16a", "dst": "aBcd16b"}


def test_a_grouped_deconvolution_is_a_data_gradient(tree):
    descriptors = "src:f32::blocked:abc::f0 wei:f32::blocked:acbd::f0 dst:f32::blocked:abc::f0"
    case = only_case(tree, convolution(descriptors, "g2mb1_ic4oc6_iw5ow13kw3sw2dw1pw0", "deconvolution"))
    assert case.ops == ["ConvolutionBwd"] and case.node["parameters"]["dilation"] == [2]
    assert case.dims("dy", "w", "dx") == [[1, 4, 5], [4, 3, 3], [1, 6, 13]]
    assert case["w"]["strides"] == [9, 3, 1] and "made_channels_last" not in case.metadata


def test_matmul_keeps_strides_broadcasts_and_masks(tree):
    descriptors = (
        "src:f32::blocked:abc:40x10x1:f0 wei:f32::blocked:acb::f0 "
        "bia:f32::blocked:abc::f0_mask4 dst:f32::blocked:abc::f0"
    )
    case = only_case(
        tree, verbose("matmul", descriptors, "", "2x3x4:1x4x5", "attr-post-ops:binary_mul:f32:3:abc")
    )
    assert case.dims("bias", "operand", "c") == [[1, 1, 5], [2, 3, 1], [2, 3, 5]]
    assert (case["a"]["strides"], case["b"]["strides"]) == ([40, 10, 1], [20, 1, 4])


@pytest.mark.parametrize(
    ("line", "ops"),
    [
        (
            verbose("batch_normalization", IMAGE, "flags:GCHR", "mb2ic3ih4iw5"),
            "BatchnormInferenceVarianceExt relu_fwd",
        ),
        (verbose("batch_normalization", IMAGE, "flags:", "mb2ic3ih4iw5"), "Batchnorm"),
        (verbose("layer_normalization", BOTH, "flags:CH", "2x3x4x5"), "Layernorm"),
        (verbose("layer_normalization", BOTH, "flags:CM", "2x3x4x5"), "RMSNorm"),
        (verbose("eltwise", IMAGE, "alg:eltwise_linear alpha:2 beta:0.5", "2x3x4x5"), "mul add"),
        (
            verbose("softmax_v2", BOTH, "alg:softmax_log axis:1", "2x3x4x5"),
            "Reduction sub exp Reduction log sub",
        ),
        (verbose("reduction", BOTH, "alg:reduction_norm_lp_sum p:2 eps:0", "2x3x4x5:2x1x4x1"), "Reduction"),
        (
            verbose("pooling", BOTH, "alg:pooling_max", "mb2ic3_ih7oh4kh2sh2ph0_iw7ow4kw2sw2pw0"),
            "ResampleFwd",
        ),
        (
            verbose(
                "inner_product",
                PLAIN.replace("dst:f32::blocked:abcd", "dst:f32::blocked:ab"),
                "",
                "mb2ic3ih4iw5oc6",
            ),
            "Matmul",
        ),
    ],
)
def test_other_primitives(tree, line, ops):
    assert only_case(tree, line).ops == ops.split()


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (convolution(PLAIN.replace("src:f32", "src:u8")), "only one of its operands has integers"),
        (convolution(attributes="attr-fpmath:tf32"), "its fpmath mode tf32"),
        (convolution(attributes="attr-acc-mode:relaxed"), "its attribute acc-mode"),
        (convolution(attributes="attr-post-ops:prelu:2"), "its post-op prelu"),
        (convolution(attributes="attr-post-ops:eltwise_round"), "eltwise_round"),
        (
            verbose("pooling", BOTH, "alg:pooling_max", "mb2ic3_ih7oh5kh2sh1dh1ph0_iw7ow5kw2sw1dw1pw0"),
            "dilated",
        ),
        (verbose("concat", BOTH, "", "2x3x4x5"), "only moves"),
        (convolution()[:-6], "the log ends before its line does"),
        ("MIOpenDriver bnorm -n 2 -m 0 --forw 1", "per-activation"),
        ("MIOpenDriver conv -n 2 --in_layout NCHWc4", "its layout NCHWc4"),
        ("MIOpenDriver conv -n 2 --pad_val 1", "--pad_val 1"),
        ("MIOpenDriver conv -n 2 --new_flag 1", "--new_flag is not known"),
        ("MIOpen(HIP): Command [LogCmdConvolution] MIOpenDriver conv -n 2 -c 1", "the log ends before"),
    ],
)
def test_nothing_is_approximated(tree, line, reason):
    assert reason in bring_lines(tree, line, code=1).out


def test_a_torn_line_stops_the_import_unless_told_otherwise(tree):
    lines = [convolution()[:90], convolution()]
    assert "standard input:1:1: this line is malformed" in bring_lines(tree, *lines, code=2).err
    assert "1 of 2 ops expressed" in bring_lines(tree, *lines, flags=["--skip-malformed"]).out


def test_a_log_may_be_compressed_or_saved_by_powershell(tree, tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(convolution().encode()))
    (tmp_path / "b.txt").write_bytes(f"{convolution()}\r\n".encode("utf-16"))
    assert bring(tree, "a.gz", "b.txt").out.count("1 of 1 op expressed") == 2


def test_miopen_convolutions_amid_other_output(tree):
    shape = "-n 2 -c 4 -H 9 -W 8 -k 6 -y 3 -x 2 -p 1 -q 0 -u 2 -v 1 -l 1 -j 3"
    layouts = "--in_layout NHWC --fil_layout NHWC --out_layout NHWC"
    spelled_out = (
        "--batchsize 2 --in_channels 4 --in_d 1 --in_h 9 --in_w 8 --out_channels 6 --fil_h 3 --fil_w 2 "
        "--pad_h 1 --conv_stride_h 2 --conv_stride_d 0 --dilation_w 3 --group_count 2 --pad_mode default"
    )
    bring_lines(
        tree,
        "MIOpen(HIP): Info [get_device_name] Raw device name: gfx90a",
        "Try MIOpenDriver conv --help, or ask MIOpenDriver nicely",
        f"MIOpen(HIP): Command [LogCmd] MIOpenDriver.exe convfp16 {shape} {layouts} -m conv -g 2 -F 1 -t 1",
        f'"./bin/MIOpenDriver convfp16 {spelled_out} {layouts} --forw 0"',
        f"MIOpenDriver: convfp16 {shape} {layouts} -g 2 -F 4 -S 85 2>&1 | tee log",
    )
    data, forward, weights = cases_in(tree)
    assert [data.ops, forward.ops, weights.ops] == [
        ["ConvolutionBwd"],
        ["ConvolutionFwd"],
        ["ConvolutionWrw"],
    ]
    assert forward.dims("x", "w", "y") == [[2, 4, 9, 8], [6, 2, 3, 2], [2, 6, 5, 5]]
    assert (forward["x"]["strides"], forward["x"]["data_type"]) == ([288, 1, 32, 4], "half")
    parameters = forward.node["parameters"]
    assert [parameters[key] for key in ("stride", "dilation", "post_padding")] == [[2, 1], [1, 3], [1, 0]]


def test_miopen_transposed_convolution_in_three_dimensions(tree):
    shape = "-n 1 -c 4 --in_d 3 -H 4 -W 5 -k 2 --fil_d 2 -y 3 -x 3 --conv_stride_d 2 -u 2 -v 2 -p 1 -q 1 -Y 1"
    case = only_case(tree, f"MIOpenDriver conv {shape} --spatial_dim 3 -m trans -F 1")
    assert case.dims("dy", "w", "dx") == [[1, 4, 3, 4, 5], [4, 2, 2, 3, 3], [1, 2, 6, 8, 9]]


def test_miopen_batchnorm(tree):
    start = "MIOpenDriver bnormfp16 -n 2 -c 3 -H 4 -W 5 -m 1"
    bring_lines(
        tree, f"{start} --forw 1 -b 0 -s 1 -r 1", f"{start} --forw 0 -b 1 -r 1", f"{start} --forw 2 -L NHWC"
    )
    training, backward, inference = cases_in(tree)
    assert training.dims("mean", "next_running_variance") == [[1, 3, 1, 1]] * 2
    assert backward.ops == ["BatchnormBackward"] and backward["mean"]["data_type"] == "float"
    assert inference["x"]["strides"] == [60, 1, 15, 3] and "epsilon" in inference.metadata["assumed"]


def test_miopen_inference_takes_the_variance_or_its_inverse(tree):
    bring_lines(tree, *(f"MIOpenDriver bnorm -n 2 -c 3 -H 4 -W 5 -m 1 -I {i} --forw 2 -b 0" for i in (0, 1)))
    ports = [set(case.node["inputs"]) for case in cases_in(tree)]
    assert sorted("variance_tensor_uid" in each for each in ports) == [False, True]
    assert sorted("inv_variance_tensor_uid" in each for each in ports) == [False, True]


MIOPEN_PROBLEM = "-n 2 -c 4 -H 6 -W 6 -k 8 -y 3 -x 3"


def test_miopen_convolutions_in_int8_and_with_a_math_type(tree):
    case = only_case(tree, f"MIOpenDriver convint8 {MIOPEN_PROBLEM} -m conv -F 1 -t 1 -M 0")
    assert [case[name]["data_type"] for name in "xwy"] == ["int8", "int8", "int32"]


@pytest.mark.parametrize(("mode", "tail"), [(4, ["add", "relu_fwd"]), (5, ["relu_fwd"]), (6, ["add"])])
def test_miopen_fusions(tree, mode, tail):
    case = only_case(tree, f"MIOpenDriver CBAInferfp16 -F {mode} {MIOPEN_PROBLEM}")
    assert case.ops == ["ConvolutionFwd", *tail] and case["y"]["data_type"] == "half"


def test_a_folder_of_logs(tree, tmp_path):
    (tmp_path / "logs/older").mkdir(parents=True)
    (tmp_path / "logs/a.txt").write_text(f"MIOpenDriver conv {MIOPEN_PROBLEM} -F 1\n")
    (tmp_path / "logs/older/b.log.gz").write_bytes(gzip.compress(convolution().encode()))
    (tmp_path / "logs/weights.bin").write_text("MIOpenDriver conv -n two\n")
    assert "Imported 2 cases" in bring(tree, tmp_path / "logs").out


def test_miopen_pooling_has_its_own_letters_for_strides(tree):
    bring_lines(
        tree,
        "MIOpenDriver pool -M 0 --input 2x3x8x9,216x72x9x1 -y 2 -x 3 -p 0 -q 1 -v 2 -u 3 -m avg -F 0 -t 1",
    )
    backward, forward = cases_in(tree)
    assert (forward.node["stride"], forward.node["resample_mode"]) == ([2, 3], "avgpool_exclude_padding")
    assert forward.dims("y") == backward.dims("dy") == [[2, 3, 4, 3]]


def test_miopen_pooling_as_older_releases_logged_it(tree):
    case = only_case(
        tree, "./bin/MIOpenDriver poolfp16 -M 0 -n 2 -c 3 -H 9 -W 7 -v 2 -u 2 -F 2 -t 1  # fails"
    )
    assert case.ops == ["ResampleBwd"] and case.dims("dx", "index") == [[2, 3, 9, 7], [2, 3, 4, 3]]


def test_lines_pasted_from_a_web_page_or_run_into_a_progress_bar(tree):
    bring_lines(tree, "MIOpenDriver\u00a0conv -n\u00a01 -F 1\r 50%\rMIOpenDriver conv -n 2 -F 1\r100%")
    assert [case["x"]["dims"][0] for case in cases_in(tree)] == [1, 2]


def onednn(version):
    require((BUILD / "lib/claimgate/onednn.so").exists(), "the oneDNN plugin")
    flags = ["--plugin", "onednn", "--engine", "ONEDNN_ENGINE"]
    if version == 3:
        library = CONDA / "onednn/lib/libdnnl.so"
        require(library.exists(), "conda-forge's oneDNN")
        flags += ["--engine-library", library]
    return flags


def test_a_pytorch_log_becomes_enforced_claims(tree):
    result = bring(tree, EXAMPLES / "training.log")
    assert "Left out" not in result.out
    claimgate("lint", tree, code=0)
    run(tree, *onednn(2), "--write-support-claims", code=0)
    records = run(tree, *onednn(2), "--require-claims", code=0).records
    enforced = [record for record in records if record["engine"] == "ONEDNN_ENGINE"]
    assert len(enforced) == len(cases_in(tree)) == 34
    # Two reorders are into a layout that only oneDNN 3 has.
    assert all(
        record["outcome"] == "held" or "no format tag BAcd8a8b" in record["reason"] for record in enforced
    )


def problem(case):
    """All but layouts, which the plugin leaves to oneDNN."""

    def resolved(part):
        if not isinstance(part, dict):
            return part
        return {key: shape(value) if key.endswith("_uid") else resolved(value) for key, value in part.items()}

    def shape(uid):
        return [(t["dims"], t["data_type"], t["virtual"]) for t in case.graph["tensors"] if t["uid"] == uid]

    return repr([resolved(node) for node in case.graph["nodes"]])


@pytest.mark.parametrize("version", [2, 3])
def test_our_own_plugins_log_imports_back_to_the_same_problems(tree, tmp_path, version):
    matrices = "src:f32::blocked:abc::f0 wei:f32::blocked:acb::f0 dst:f32::blocked:abc::f0"
    bring_lines(
        tree,
        "MIOpenDriver conv -n 2 -c 8 -H 9 -W 8 -k 16 -y 3 -x 2 -p 1 -u 2 -j 3 -g 2",
        "MIOpenDriver conv -n 1 -c 3 --in_d 4 -H 5 -W 6 -k 8 --spatial_dim 3 --in_layout NDHWC -F 1",
        "MIOpenDriver pool --input 2x3x8x9 -y 2 -x 3 -q 1 -v 2 -u 3 -m avg_in",
        "MIOpenDriver pool --input 2x3x8x9 -m max -F 1",
        "MIOpenDriver bnorm -n 2 -c 3 -H 4 -W 5 -m 1 --forw 2",
        "MIOpenDriver bnorm -n 2 -c 3 -H 4 -W 5 -m 1 --forw 1 -s 1",
        "MIOpenDriver bnorm -n 2 -c 3 -H 4 -W 5 -m 1 --forw 0 -b 1 -s 1",
        convolution(attributes="attr-post-ops:binary_add:f32:2+eltwise_clip:0:6"),
        verbose("matmul", matrices, "", "2x3x4:1x4x5", "attr-post-ops:eltwise_gelu_erf"),
        verbose("eltwise", IMAGE, "alg:eltwise_elu alpha:0.5 beta:0", "2x3x4x5"),
        verbose("reduction", BOTH, "alg:reduction_mean p:0 eps:0", "2x3x4x5:2x1x4x1"),
        verbose("binary", f"src:f32::blocked:abcd::f0 {BOTH}", "alg:binary_mul", "2x3x4x5:1x3x1x1"),
    )
    config = write_config(tmp_path / "t.toml", ELU_NEAR_ZERO)
    run(tree, *onednn(version), "--engine-log", "log", "--config", config, env={"ONEDNN_VERBOSE": 1}, code=0)
    assert f"oneDNN v{version}." in (tmp_path / "log").read_text()
    bring(tmp_path / "back", "log")
    assert len(cases_in(tree)) == 15
    # With AVX-512, oneDNN also logs a reorder of its own.
    assert {problem(case) for case in cases_in(tmp_path / "back") if "Reorder" not in case.key} == {
        problem(case) for case in cases_in(tree)
    }
