#include "os/memory.hpp"

#include <memory>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace claimgate::os {

void prefer_huge_pages([[maybe_unused]] void* start, [[maybe_unused]] std::size_t size) {
#ifdef __linux__
    constexpr std::size_t huge_page = std::size_t{2} << 20;
    if (std::align(huge_page, huge_page, start, size) != nullptr) {
        ::madvise(start, size / huge_page * huge_page, MADV_HUGEPAGE);
    }
#endif
}

}  // namespace claimgate::os
