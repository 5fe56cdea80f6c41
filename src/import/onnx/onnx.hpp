#pragma once

#include <set>

#include "import/import.hpp"
#include "import/python_helper.hpp"

namespace claimgate::importing {

// What a test case calls its model.
inline constexpr std::string_view test_model = "model.onnx";

struct ShapedModel;

// A symbolic dimension.
struct Symbol {
    std::string name;
    std::string input;  // The first that has it. Empty if only other values do.
};

// Has Python's onnx package read models. One interpreter starts on first use, and serves them all. Everything
// throws an Error that names the model.
class OnnxReader {
public:
    explicit OnnxReader(const std::optional<std::string>& python) : python_(python) {}

    std::vector<Symbol> symbols_of(const fs::path& file);
    // Says whether it is a test case, which is then called `name`. Otherwise nothing is read.
    bool read_test(const fs::path& file, const std::string& name, Findings& findings);
    void read_model(const fs::path& file, const std::set<Extents>& combinations, const ReadOptions& options,
                    Findings& findings);

    std::set<std::string> bound_dims;  // Those of the combinations that some model had.

private:
    PythonHelper::Reply ask(std::string_view what, const fs::path& file, const Extents& dims,
                            const fs::path& data_set, const fs::path& inputs);
    ShapedModel shaped(const fs::path& file, const Extents& dims, const fs::path& data_set,
                       const fs::path& inputs);

    PythonHelper python_;
};

}  // namespace claimgate::importing
