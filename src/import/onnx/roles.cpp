#include "import/onnx/roles.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace claimgate::importing {
namespace {

// A letter for each input: operand (.), setting (S), weight (w), scale (s) or zero point (z). The first
// pattern that matches an op counts, and its last letter also stands for all further inputs.
constexpr auto letters_by_op = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"AffineGrid", ".S"},
    {"Attention", ".w"},
    {"CenterCropPad", ".S"},
    {"Col2Im", ".S"},
    {"ConstantOfShape", "S"},
    {"CropAndResize", "...S"},
    {"Cum*", ".S"},
    {"DFT", ".S"},
    {"Dropout", ".S"},
    {"Expand*", ".S"},
    {"GroupQueryAttention", ".....SSw"},
    {"If", "S"},
    {"Loop", "SS."},
    {"MaxUnpool", "..S"},
    {"MelWeightMatrix", "S"},
    {"NonMaxSuppression", "..S"},
    {"OneHot", ".S"},
    {"Pad", ".S.S"},
    {"Range", "S"},
    {"Reduce*", ".S"},
    {"Reshape", ".S"},
    {"Resize", ".S"},
    {"ReverseSequence", ".S"},
    {"SequenceAt", ".S"},
    {"SequenceErase", ".S"},
    {"SequenceInsert", "..S"},
    {"Slice", ".S"},
    {"Split*", ".S"},
    {"Squeeze", ".S"},
    {"STFT", ".SwS"},
    {"TensorScatter", "..S"},
    {"Tile", ".S"},
    {"TopK", ".S"},
    {"Trilu", ".S"},
    {"Unsqueeze", ".S"},
    {"Upsample", ".S"},
    {"*Window", "S"},

    {"QuantizeLinear", "wsz"},
    {"DequantizeLinear", "wsz"},
    {"ConvInteger", "wwz"},
    {"MatMulInteger", "wwz"},
    {"MatMulIntegerToFloat", "wwsszzw"},
    {"DynamicQuantizeMatMul", "wwszw"},
    {"DynamicQuantizeLSTM", "wwwwSwwwszsz"},
    {"QAttention", "wwwsswzzw"},
    {"QGemm", "wszwszwsz"},
    {"QLinearConv*", "wszwszszw"},
    {"QLinearWhere", "wwszwszsz"},
    {"QLinearMatMul", "wszwszsz"},
    {"QLinearAdd", "wszwszsz"},
    {"QLinearMul", "wszwszsz"},
    {"QLinear*", "wszsz"},

    {"GRU", "wwwwSw"},
    {"LSTM", "wwwwSw"},
    {"RNN", "wwwwSw"},
    {"*Conv*", "w"},
    {"*Gemm*", "w"},
    {"*MatMul*", "w"},
    {"*Norm*", "w"},
    {"*Gelu", "w"},
    {"PRelu", "w"},
});

char letter_of_input(const onnx::Node& node, std::size_t index) {
    if (node.op == "QLinearConcat") {
        return index < 2 ? "sz"[index] : "wsz"[(index - 2) % 3];
    }
    const auto* row = std::ranges::find_if(
        letters_by_op, [&](const auto& each) { return glob_matches(each.first, node.op); });
    // An op of someone's own may share its name with a standard one.
    const bool is_known =
        row != letters_by_op.end() && (node.domain.empty() || node.domain == "com.microsoft");
    return is_known ? row->second[std::min(index, row->second.size() - 1)] : '.';
}

}  // namespace

InputRole role_of_input(const onnx::Node& node, std::size_t index) {
    constexpr std::string_view in_order_of_roles = ".Swsz";
    return static_cast<InputRole>(in_order_of_roles.find(letter_of_input(node, index)));
}

}  // namespace claimgate::importing
