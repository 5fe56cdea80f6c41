#pragma once

#include <array>
#include <memory>
#include <string_view>

namespace claimgate::os {

// SHA-256 by the platform's library: Mbed TLS, or Windows' own.
class Sha256 {
public:
    using Digest = std::array<unsigned char, 32>;

    Sha256();
    ~Sha256();

    void add(std::string_view bytes);
    Digest finish();

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace claimgate::os
