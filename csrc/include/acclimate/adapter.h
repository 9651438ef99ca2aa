#pragma once

#include <memory>

#include "acclimate/detector_training.h"
#include "acclimate/error.h"

namespace acclimate {

struct AdapterSettings {
  Adaptation adaptation;
  uint64_t seed = 0;
  /// The most bytes that the adapter holds at once, the new model included. 0 is no limit.
  size_t memory_budget = 0;
  /// With a budget: the largest frame that will be added.
  size_t max_width = 0, max_height = 0;
};

class ACCLIMATE_API BudgetTooSmall : public Error {
 public:
  BudgetTooSmall(size_t given, size_t least)
      : Error("a memory budget of " + std::to_string(given) + " bytes is too small: this model, " +
              "method and frame size need " + std::to_string(least)),
        needed(least) {}

  size_t needed;
};

/// Collects labelled frames one at a time, and adapts a detector or a kit to them.
///
/// A call that throws changes neither the adapter nor the source.
class ACCLIMATE_API Adapter {
 public:
  /// `source` must outlive the adapter. Throws BudgetTooSmall now, and never later.
  Adapter(const Detector& source, const AdapterSettings& settings);
  Adapter(Detector&&, const AdapterSettings&) = delete;
  ~Adapter();

  /// Keeps a packed copy of the frame. Once the budget's share for frames is full, a random
  /// sample of all the frames is kept.
  void add(const Image& image, const std::vector<Annotation>& annotations);

  size_t frames_kept() const;

  /// Adapts the source to the frames so far. Under a budget, `job` must have one thread.
  LearntDetector adapt(Job& job) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace acclimate
