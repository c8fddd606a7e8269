// Real threads that ThreadSanitizer can follow. Task i runs on thread i mod n, and each worker has
// its own lock, so no accident of timing orders two tasks and hides their race.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace test {

class ThreadPool {
 public:
  /// The caller of `run` is one of the threads.
  explicit ThreadPool(int threads) : workers_(threads - 1) {}

  void run(int count, const std::function<void(int)>& task) {
    const int threads = static_cast<int>(workers_.size()) + 1;
    const auto share = [&](int first) {
      for (int i = first; i < count; i += threads) task(i);
    };
    for (int k = 1; k < threads && k < count; ++k) workers_[k - 1].start([=] { share(k); });
    share(0);
    for (int k = 1; k < threads && k < count; ++k) workers_[k - 1].wait();
  }

 private:
  class Worker {
   public:
    ~Worker() {
      start([this] { open_ = false; });
      thread_.join();
    }

    void start(std::function<void()> job) {
      const std::scoped_lock lock(mutex_);
      job_ = std::move(job);
      changed_.notify_one();
    }
    void wait() {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [this] { return !job_; });
    }

   private:
    void serve() {
      std::unique_lock lock(mutex_);
      while (open_) {
        changed_.wait(lock, [this] { return static_cast<bool>(job_); });
        job_();
        job_ = nullptr;
        changed_.notify_one();
      }
    }

    std::mutex mutex_;
    std::condition_variable changed_;
    std::function<void()> job_;
    bool open_ = true;
    std::thread thread_{[this] { serve(); }};
  };

  std::vector<Worker> workers_;
};

}  // namespace test
