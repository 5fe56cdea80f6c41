#pragma once

#include <functional>
#include <vector>

namespace claimgate {

using Delivery = std::function<void()>;
using Task = std::function<Delivery()>;

// Parallel work with sequential results. `plan` turns each group in [0, groups) into tasks; plans and
// tasks run on `threads` threads; what each task returns is then called on this thread, in the order of
// groups and tasks. Work runs only so far ahead of its deliveries, so memory does not grow with
// `groups`. `on_idle` is called on this thread a few times a second while nothing is ready. The first
// exception stops the work and comes out here.
void run_in_order(std::size_t groups, int threads, const std::function<std::vector<Task>(std::size_t)>& plan,
                  const std::function<void()>& on_idle = {});

}  // namespace claimgate
