#include "acclimate/job.h"

#include <algorithm>
#include <exception>
#include <future>
#include <vector>

namespace acclimate {
namespace {

constexpr std::chrono::milliseconds kReportEvery{50};

/// Unwinds a task after another one has failed.
struct Stopped {};

}  // namespace

Job::Job(size_t threads, Report report)
    : threads_(std::max<size_t>(threads, 1)), report_(std::move(report)) {}

void Job::poll() {
  if (stopping_) throw Stopped{};
  if (!report_ || std::this_thread::get_id() != owner_) return;
  const auto now = std::chrono::steady_clock::now();
  if (now - last_report_ < kReportEvery) return;
  last_report_ = now;
  report_(stage_, done_, total_);
}

void Job::for_each(size_t count, const Task& task) {
  total_ = count;
  done_ = 0;
  stopping_ = false;
  std::atomic<size_t> next{0};
  std::exception_ptr failure;

  const auto guarded = [&](const auto& action) {
    try {
      action();
    } catch (const Stopped&) {
    } catch (...) {
      if (!stopping_.exchange(true)) failure = std::current_exception();
    }
  };
  const auto work = [&](size_t worker) {
    guarded([&] {
      for (size_t index = next++; index < count; index = next++) {
        poll();
        task(index, worker);
        ++done_;
      }
    });
  };

  std::vector<std::future<void>> helpers;
  guarded([&] {
    for (size_t worker = 1; worker < std::min(threads_, count); ++worker) {
      helpers.push_back(std::async(std::launch::async, work, worker));
    }
  });
  work(0);
  for (auto& helper : helpers) {
    while (helper.wait_for(kReportEvery) != std::future_status::ready) guarded([&] { poll(); });
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace acclimate
