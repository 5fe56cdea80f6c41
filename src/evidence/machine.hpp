#pragma once

#include <optional>
#include <string>
#include <vector>

#include "evidence/redactor.hpp"
#include "os/host.hpp"

namespace claimgate::evidence {

struct Accelerator {
    std::string backend;  // "cuda", "sycl", "hip" or "metal".
    int ordinal = 0;      // As the vendor's tool counts, which a runtime need not follow.
    std::string name;
    std::optional<std::string> driver;
};

struct Setting {
    std::string name;
    std::optional<std::string> value;
};

// Redacted, and with nothing that tells one machine from another of its kind.
struct Machine {
    os::Host host;
    int cores = 0;
    std::vector<Setting> toolchain;
    std::vector<Setting> environment;
    std::vector<Accelerator> accelerators;
};

Machine probe_machine(const Redactor& redact);

// Asks each vendor's tool that is on PATH, and never for a serial number or a UUID.
std::vector<Accelerator> probe_accelerators();

}  // namespace claimgate::evidence
