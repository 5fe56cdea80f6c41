#pragma once

#include <set>

#include "import/import.hpp"
#include "import/python_helper.hpp"

namespace claimgate::importing {

// What a test case calls its model.
inline constexpr std::string_view test_model = "model.onnx";

struct ShapedModel;

// Has Python's onnx package read models. One interpreter starts on first use, and serves them all.
class OnnxReader {
public:
    explicit OnnxReader(const ReadOptions& options) : options_(options) {}

    // Says whether it was a test case, which is then called `name`. Throws an Error that names the model.
    bool read(const fs::path& file, const std::string& name, Findings& findings);

    std::set<std::string> bound_dims;  // Those of the options that some model had.

private:
    ShapedModel ask(const fs::path& file, const std::map<std::string, std::int64_t>& dims,
                    const fs::path& data_set = {});
    const ReadOptions& options_;
    PythonHelper python_{options_.python};
};

}  // namespace claimgate::importing
