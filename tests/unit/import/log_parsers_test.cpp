#include <gtest/gtest.h>

#include "import/miopen/miopen.hpp"
#include "import/onednn/benchdnn_problem.hpp"
#include "import/onednn/line.hpp"
#include "import/onednn/onednn.hpp"

namespace claimgate::importing {
namespace {

using Rows = std::initializer_list<std::pair<const char*, const char*>>;

TEST(OnednnRecords, AreFoundInEachReleasesLine) {
    for (const auto& [line, record] :
         Rows{{"dnnl_verbose,exec,cpu,matmul,jit,undef,md,,,2x3:3x4,0.1", "matmul,jit,undef,md,,,2x3:3x4"},
              {"onednn_verbose,v1,primitive,exec,gpu:0,binary,ocl,undef,md,,alg,2:2,1",
               "binary,ocl,undef,md,,alg,2:2"},
              {"[3] onednn_verbose,17.5,primitive,create:cache_hit,cpu,sum,s,undef,md,,,2,0",
               "sum,s,undef,md,,,2"},
              {"onednn_verbose,v1,info,cpu,isa:Intel AVX2", ""},
              {"onednn_verbose,v1,primitive,create:check,matmul,bad dims,src/a.cpp:1", ""},
              {"Epoch 1", ""}}) {
        EXPECT_EQ(find_onednn_record(line).value_or(LogRecord{}).text, record) << line;
    }
}

TEST(OnednnDescriptors, GiveTheirTypesAndStrides) {
    struct Row {
        const char* text;
        DataType type;
        std::optional<Dims> strides;
        bool is_any;
    };
    for (const auto& [text, type, strides, is_any] :
         {Row{"src:f32::blocked:abc::f0", DataType::Float, Dims{12, 4, 1}, false},
          Row{"src_bf16::blocked:acb:f0", DataType::BFloat16, Dims{12, 1, 3}, false},
          Row{"src_f8_e4m3::blocked:cba:f0", DataType::Fp8E4M3, Dims{1, 2, 6}, false},
          Row{"src:u4::blocked:abc:40x5x1:f0", DataType::Int4, Dims{40, 5, 1}, false},
          Row{"src:s8:a:blocked:aBc8b::f0", DataType::Int8, std::nullopt, true},
          Row{"src:s8::blocked:abc::f8:zpm1", DataType::Int8, Dims{12, 4, 1}, true}}) {
        SCOPED_TRACE(text);
        const std::string record = sformat("eltwise,jit,undef,{},,,2x3x4", text);
        const PrimitiveLine line(record);
        EXPECT_EQ(line.get({"src"}).type, type);
        EXPECT_EQ(line.get({"src"}).strides_for({2, 3, 4}), strides);
        EXPECT_EQ(line.get({"src"}).is_any, is_any);
    }
}

TEST(BenchdnnTags, BecomeTheLettersOfTheLog) {
    for (const auto& [tag, logged] : Rows{{"abx", "abcd"},
                                          {"axb", "acdb"},
                                          {"aBx16b", "aBcd16b"},
                                          {"nhwc", "acdb"},
                                          {"nChw8c", "aBcd8b"},
                                          {"hwio", "cdba"}}) {
        EXPECT_EQ(logged_tag(tag, 4), logged);
    }
    for (const char* misfit : {"abc", "abcde", "ncw", "ndhwc"}) {
        EXPECT_THROW(logged_tag(misfit, 4), Inexpressible) << misfit;
    }
}

TEST(BenchdnnProblems, GetBenchdnnsDefaults) {
    for (const auto& [problem, part] :
         Rows{{"conv ic4ih9oc8kh3", "mb2_g1ic4oc8_ih9oh7kh3sh1dh0ph0_iw9ow7kw3sw1dw0pw0"},
              {"conv ic4iw9oc8ow9kw3 mb=5", "mb5_g1ic4oc8_iw9ow9kw3sw1dw0pw1"},
              {"deconv ic1iw4oc1kw3sw2", "iw4ow9"},
              {"ip ic4oc8 bia-dt=s8", "bia:f32"},
              {"ip ic4oc8 bia-dt=s8 dir=FWD_I", "bia:s8"},
              {"matmul 5x2x3:5x3x4 attr-scales=wei:per_ocic:f16:3x1", "attr-scales:wei:6:f16:3x1"},
              {"matmul 2x3:3x4 attr-zero-points=src:host_scalar:2", "src:0:s32:host_scalar"},
              {"binary 2x3x4:2", "2x3x4:2x1x1"},
              {"bnorm ic3ih2eps0.5", "eps:0.5"},
              {"eltwise 2x3 alg=RELU_DST", "alg:eltwise_relu_use_dst_for_bwd"}}) {
        EXPECT_NE(BenchdnnProblem(problem).verbose_record().find(part), std::string::npos) << problem;
    }
}

TEST(MiopenCommands, GiveAGraphForEachDirection) {
    for (const auto& [line, count] : std::initializer_list<std::pair<const char*, std::size_t>>{
             {"MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver conv -n 1 -c 2 -k 2 -F 1", 1},
             {"MIOpenDriver convfp16 --batchsize 1 --in_channels 2 --out_channels 2 --forw 6", 2},
             {"MIOpenDriver conv -n 1 -c 2 -k 2", 3}}) {
        EXPECT_EQ(miopen_graphs(find_miopen_record(line).value_or(LogRecord{}).text).size(), count) << line;
    }
    EXPECT_FALSE(find_miopen_record("MIOpen(HIP): Info [Find] nothing"));
}

TEST(LogNumbers, AreRefusedIfMalformed) {
    EXPECT_EQ(log_dims("2x0x4"), (Dims{2, 0, 4}));
    for (const char* text : {"", "2x", "2x-1", "2.5", "2x99999999999999"}) {
        EXPECT_THROW(log_dims(text), Error) << text;
    }
}

}  // namespace
}  // namespace claimgate::importing
