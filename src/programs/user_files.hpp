#pragma once

#include <set>

#include "catalog/case.hpp"
#include "import/python_helper.hpp"

namespace claimgate::programs {

// The files of weights and inputs that the case's metadata names.
std::vector<fs::path> user_files_of(const Case& subject);

// Fills the buffers of a whole model's real weights and inputs, and says which those are. Throws an Error
// that names the file.
std::set<Uid> read_user_files(const Case& subject, importing::PythonHelper& python,
                              const TensorSpans& buffers);

}  // namespace claimgate::programs
