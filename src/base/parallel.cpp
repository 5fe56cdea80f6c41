#include "base/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "os/system.hpp"

namespace claimgate {
namespace {

struct Loop {
    const std::function<void(std::int64_t)>& task;
    std::int64_t count;
    std::atomic<std::int64_t> next{0};
    int helpers = 0;
    std::exception_ptr failure;
};

class Pool {
public:
    Pool() {
        for (int i = 1; i < os::usable_cores(); ++i) {
            threads_.emplace_back([this] { serve(); });
        }
    }

    ~Pool() {
        const std::lock_guard lock(mutex_);
        stopped_ = true;
        posted_.notify_all();
    }

    void run(Loop& loop) {
        std::unique_lock lock(mutex_);
        open_.push_back(&loop);
        posted_.notify_all();
        work_on(loop, lock);
        left_.wait(lock, [&] { return loop.helpers == 0; });
    }

private:
    void serve() {
        std::unique_lock lock(mutex_);
        while (!stopped_) {
            if (open_.empty()) {
                posted_.wait(lock);
                continue;
            }
            Loop& loop = *open_.front();
            ++loop.helpers;
            work_on(loop, lock);
            --loop.helpers;
            left_.notify_all();
        }
    }

    void work_on(Loop& loop, std::unique_lock<std::mutex>& lock) {
        std::exception_ptr failure;
        lock.unlock();
        try {
            for (std::int64_t index = loop.next++; index < loop.count; index = loop.next++) {
                loop.task(index);
            }
        } catch (...) {
            failure = std::current_exception();
            loop.next = loop.count;
        }
        lock.lock();
        std::erase(open_, &loop);
        if (!loop.failure) {
            loop.failure = failure;
        }
    }

    std::mutex mutex_;
    std::condition_variable posted_;
    std::condition_variable left_;
    std::vector<Loop*> open_;
    bool stopped_ = false;
    std::vector<std::jthread> threads_;
};

}  // namespace

void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& task) {
    if (count <= 1) {
        if (count == 1) {
            task(0);
        }
        return;
    }
    static Pool pool;
    Loop loop{task, count};
    pool.run(loop);
    if (loop.failure) {
        std::rethrow_exception(loop.failure);
    }
}

}  // namespace claimgate
