#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <thread>

#include "acclimate/api.h"

namespace acclimate {

/// The parts of the work that a job times. They do not overlap.
enum class Part { kPyramid, kFeatures, kScan, kSuppression, kExperts, kQps, kCount };

/// The threads, progress reports and cancellation of one long call.
class ACCLIMATE_API Job {
 public:
  /// Called only on the thread that made the job. Throwing from it cancels the job.
  using Report = std::function<void(const std::string& stage, size_t done, size_t total)>;
  /// `worker` is below threads(), and no two tasks run with the same one at once.
  using Task = std::function<void(size_t index, size_t worker)>;

  explicit Job(size_t threads = 1, Report report = {});

  size_t threads() const { return threads_; }

  /// Names the work that follows in progress reports.
  void begin(std::string stage) { stage_ = std::move(stage); }

  /// Runs task(0) to task(count - 1) in any order, and rethrows the first exception.
  void for_each(size_t count, const Task& task);

  /// Lets a long task report progress and stop early. Safe on any thread.
  void poll();

  /// Returns work(), and adds its time to `part`. Safe on any thread.
  template <class Work>
  decltype(auto) timed(Part part, const Work& work) {
    const Stopwatch stopwatch{nanoseconds_[static_cast<size_t>(part)]};
    return work();
  }

  /// The time spent in `part` so far, summed over the threads.
  double seconds(Part part) const { return 1e-9 * nanoseconds_[static_cast<size_t>(part)]; }

 private:
  struct Stopwatch {
    std::atomic<int64_t>& total;
    std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();

    ~Stopwatch() {
      total += std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
    }
  };

  size_t threads_;
  Report report_;
  std::thread::id owner_ = std::this_thread::get_id();
  std::chrono::steady_clock::time_point last_report_ = std::chrono::steady_clock::now();
  std::string stage_;
  size_t total_ = 0;
  std::atomic<size_t> done_{0};
  std::atomic<bool> stopping_{false};
  std::atomic<int64_t> nanoseconds_[static_cast<size_t>(Part::kCount)] = {};
};

}  // namespace acclimate
