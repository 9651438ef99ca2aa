#pragma once

#include <limits>

#include "detector/mining.h"
#include "detector/objects.h"
#include "forest/building.h"

namespace acclimate {

/// What learning one class may hold in memory.
struct Limits {
  static constexpr uint32_t kNone = std::numeric_limits<uint32_t>::max();

  /// With a limit, only the places of windows are kept, and every few trees get the cells of a
  /// fresh random draw of them. So the forest still learns from them all.
  size_t windows = kNone;
  uint32_t svm_samples = kNone;
  QpLimits qp = {};
};

/// Gathers one class's windows from labelled frames, and refits its forest as they grow.
class Bootstrap {
 public:
  /// Prepares to learn a forest of that many trees, given a first look at the samples.
  using Fit = std::function<TreeMaker(const Samples&, size_t trees, const Random&)>;

  /// The model's window and its forest's growth must be set.
  Bootstrap(ClassModel& model, const Footage& frames, const std::vector<Object>& objects,
            uint32_t label, const Limits& limits, Random random, Job& job);

  void run(uint32_t rounds, size_t trees, const Fit& fit);

  /// After a run with no limits: coarsens the model's weights.
  void compact();

 private:
  bool is_limited() const { return limits_.windows != Limits::kNone; }
  void fit_boxes(size_t count);
  void add_objects(WindowSet& set, size_t count);
  size_t add_background(size_t limit, bool hard);
  void redraw();
  void refit(size_t trees, const Fit& fit);
  void begin(const std::string& stage) { job_.begin(model_.name + ": " + stage); }
  Random next_random() { return Random(random_.next()); }

  ClassModel& model_;
  const Footage& frames_;
  const std::vector<Object>& objects_;
  Miner miner_;
  Limits limits_;
  WindowSet set_, calibration_;
  std::vector<Cut> background_;
  Random random_;
  Job& job_;
};

}  // namespace acclimate
