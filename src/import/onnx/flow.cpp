#include "import/onnx/flow.hpp"

namespace claimgate::importing {

std::vector<std::string> reads_of(const OnnxNode& node) {
    return node.sources.size() == 1 ? values_read_by(node.sources) : node.inputs;
}

DataFlow::DataFlow(const OnnxBody& body) {
    for (const std::string& output : body.outputs) {
        users_[output].push_back(nullptr);
    }
    for (const OnnxNode& node : body.nodes) {
        for (const std::string& input : reads_of(node)) {
            users_[input].push_back(&node);
        }
        for (const std::string& output : node.outputs) {
            makers_[output] = &node;
        }
    }
}

const OnnxNode* DataFlow::maker(const std::string& value, std::string_view op) const {
    const auto found = makers_.find(value);
    return found != makers_.end() && !value.empty() && found->second->op == op ? found->second : nullptr;
}

const std::vector<const OnnxNode*>& DataFlow::users(const OnnxNode& node) const {
    static const std::vector<const OnnxNode*> none;
    const auto found = node.outputs.empty() ? users_.end() : users_.find(node.outputs.front());
    return found != users_.end() ? found->second : none;
}

}  // namespace claimgate::importing
