#pragma once

#include <map>
#include <set>
#include <span>
#include <string_view>

#include "tensor/tensor.hpp"

namespace claimgate::importing {

struct DriverFlag {
    std::string_view name;
    char letter;
    std::string_view fallback;  // The driver's own default.
};

// The flags of one MIOpenDriver command. It borrows from the command's text.
class DriverFlags {
public:
    // `ignored` are flags that only steer the benchmark. Any flag in neither list is Inexpressible.
    DriverFlags(std::span<const std::string_view> words, std::span<const DriverFlag> known,
                std::span<const DriverFlag> ignored);

    std::string_view text(std::string_view name) const { return values_.at(name); }
    bool is_given(std::string_view name) const { return given_.contains(name); }
    std::int64_t integer(std::string_view name) const;
    // The last `axes` of PREFIX_d, PREFIX_h and PREFIX_w.
    Dims spatial(std::string_view prefix, std::size_t axes) const;
    // Declines a flag that graphs can express only at its default.
    void require_default(std::string_view name) const;

private:
    std::span<const DriverFlag> known_;
    std::map<std::string_view, std::string_view> values_;
    std::set<std::string_view> given_;
};

}  // namespace claimgate::importing
