#pragma once

#include "import/onnx/shaped_model.hpp"

namespace claimgate::importing {

// The nodes of a model or of one of its subgraphs, and the values that it gives out.
struct OnnxBody {
    std::vector<OnnxNode> nodes;
    std::vector<std::string> outputs;
};

// What a node reads. One that stands for several has no subgraph.
std::vector<std::string> reads_of(const OnnxNode& node);

// Who makes and who uses each value in a body, which must outlive it.
class DataFlow {
public:
    explicit DataFlow(const OnnxBody& body);

    // Null unless a node of this op makes the value.
    const OnnxNode* maker(const std::string& value, std::string_view op) const;
    // The nodes that read the first output. If that is an output of the body, one of them is null.
    const std::vector<const OnnxNode*>& users(const OnnxNode& node) const;
    // Null unless one node alone uses the first output.
    const OnnxNode* only_user(const OnnxNode& node) const {
        return users(node).size() == 1 ? users(node).front() : nullptr;
    }
    bool is_used(const std::string& value) const { return users_.contains(value); }

private:
    std::map<std::string, const OnnxNode*> makers_;
    std::map<std::string, std::vector<const OnnxNode*>> users_;
};

}  // namespace claimgate::importing
