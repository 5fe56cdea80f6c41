#include "base/in_order.hpp"

#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>

namespace claimgate {
namespace {

using Lock = std::unique_lock<std::mutex>;

struct Group {
    bool planned = false;
    std::vector<Task> tasks;
    std::vector<std::optional<Delivery>> results;
    std::size_t started = 0;
    std::size_t delivered = 0;
};

class Pipeline {
public:
    Pipeline(std::size_t groups, int threads, const std::function<std::vector<Task>(std::size_t)>& plan)
        : group_count_(groups), lookahead_(64 + 16 * threads), plan_(plan) {}

    // Not by a stop_token: with MinGW, a thread that waits on one can miss its waking, and hang.
    void stop() {
        const Lock lock(mutex_);
        stopped_ = true;
        work_posted_.notify_all();
    }

    void work() {
        Lock lock(mutex_);
        try {
            while (!stopped_ && !failure_) {
                if (Group* group = startable()) {
                    run_next_task(*group, lock);
                } else if (may_plan()) {
                    plan_next_group(lock);
                } else {
                    work_posted_.wait(lock);
                }
            }
        } catch (...) {
            if (!lock) {
                lock.lock();
            }
            failure_ = failure_ ? failure_ : std::current_exception();
            result_posted_.notify_one();
        }
    }

    void deliver_all(const std::function<void()>& on_idle) {
        for (Lock lock(mutex_); !open_.empty() || next_group_ < group_count_;) {
            const bool ready = result_posted_.wait_for(lock, std::chrono::milliseconds{200},
                                                       [&] { return failure_ || front_is_ready(); });
            if (failure_) {
                std::rethrow_exception(failure_);
            }
            const Delivery next = ready ? take_front() : on_idle;
            lock.unlock();
            if (next) {
                next();
            }
            lock.lock();
        }
    }

private:
    // The first group is exempt from the lookahead, since every delivery waits for it.
    Group* startable() {
        for (Group& group : open_) {
            if (group.started < group.tasks.size()) {
                return &group == &open_.front() || waiting_ < lookahead_ ? &group : nullptr;
            }
        }
        return nullptr;
    }

    bool may_plan() const {
        return next_group_ < group_count_ && waiting_ < lookahead_ && open_.size() < lookahead_;
    }

    void plan_next_group(Lock& lock) {
        const std::size_t index = next_group_++;
        Group& group = open_.emplace_back();
        lock.unlock();
        std::vector<Task> tasks = plan_(index);
        lock.lock();
        group.results.resize(tasks.size());
        group.tasks = std::move(tasks);
        group.planned = true;
        work_posted_.notify_all();
        result_posted_.notify_one();
    }

    void run_next_task(Group& group, Lock& lock) {
        const std::size_t index = group.started++;
        Task task = std::move(group.tasks[index]);
        lock.unlock();
        Delivery result = task();
        task = nullptr;  // What it holds may be large, and is best freed outside the lock.
        lock.lock();
        group.results[index] = std::move(result);
        ++waiting_;
        result_posted_.notify_one();
    }

    bool front_is_ready() const {
        if (open_.empty() || !open_.front().planned) {
            return false;
        }
        const Group& front = open_.front();
        return front.delivered == front.results.size() || front.results[front.delivered].has_value();
    }

    Delivery take_front() {
        Group& front = open_.front();
        Delivery next;
        if (front.delivered < front.results.size()) {
            next = std::move(*front.results[front.delivered++]);
            --waiting_;
        }
        if (front.delivered == front.results.size()) {
            open_.pop_front();
        }
        work_posted_.notify_all();
        return next;
    }

    const std::size_t group_count_;
    const std::size_t lookahead_;
    const std::function<std::vector<Task>(std::size_t)>& plan_;

    std::mutex mutex_;
    std::condition_variable work_posted_;
    std::condition_variable result_posted_;
    std::deque<Group> open_;
    std::size_t next_group_ = 0;
    std::size_t waiting_ = 0;  // Results that are not yet delivered.
    std::exception_ptr failure_;
    bool stopped_ = false;
};

}  // namespace

void run_in_order(std::size_t groups, int threads, const std::function<std::vector<Task>(std::size_t)>& plan,
                  const std::function<void()>& on_idle) {
    Pipeline pipeline(groups, threads, plan);
    std::vector<std::jthread> crew;
    try {
        for (int i = 0; i < threads; ++i) {
            crew.emplace_back([&] { pipeline.work(); });
        }
        pipeline.deliver_all(on_idle);
    } catch (...) {
        pipeline.stop();
        throw;
    }
    pipeline.stop();
}

}  // namespace claimgate
