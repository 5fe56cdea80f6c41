#pragma once

#include <string>

namespace claimgate::onednn {

// The raw arch for a dnnl_cpu_isa_t. Both major versions give one machine the same text before the colon.
std::string instruction_set_name(int major_version, int code);

}  // namespace claimgate::onednn
