#pragma once

#include <cstddef>

namespace claimgate::os {

// A hint for memory that is about to be filled. Where it is taken, filling causes far fewer page faults.
void prefer_huge_pages(void* start, std::size_t size);

}  // namespace claimgate::os
