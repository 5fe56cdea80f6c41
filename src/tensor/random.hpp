#pragma once

#include <cstdint>

namespace claimgate {

// SplitMix64, read at any position: so threads can share a stream, and every platform sees the same one.
class Random {
public:
    explicit Random(std::uint64_t seed) : origin_(mix(seed)) {}

    // An unrelated stream for each key.
    Random branch(std::int64_t key) const { return Random(bits(key)); }

    std::uint64_t bits(std::int64_t position) const {
        return mix(origin_ + 0x9e3779b97f4a7c15 * (static_cast<std::uint64_t>(position) + 1));
    }
    // In [0, 1).
    double fraction(std::int64_t position) const {
        return static_cast<double>(static_cast<std::int64_t>(bits(position) >> 11)) * 0x1p-53;
    }
    // In [0, limit).
    std::int64_t below(std::int64_t limit, std::int64_t position) const {
        return static_cast<std::int64_t>(bits(position) % static_cast<std::uint64_t>(limit));
    }

private:
    static std::uint64_t mix(std::uint64_t x) {
        x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
        x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
        return x ^ (x >> 31);
    }

    std::uint64_t origin_;
};

}  // namespace claimgate
