#pragma once

#include <cstdint>
#include <functional>

namespace claimgate {

// Calls `task` once for each index in [0, count), on this thread and on whichever threads of the
// process's one pool are free. Calls may nest or come from several threads. If a task throws, tasks that
// have not started are dropped and the exception comes out here.
void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& task);

}  // namespace claimgate
