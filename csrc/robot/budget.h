#pragma once

#include "acclimate/adapter.h"
#include "detector/bootstrap.h"

namespace acclimate {

/// How a memory budget is spent.
struct Plan {
  /// The FrameStore's capacity.
  size_t frame_bytes = 0;
  std::vector<Limits> classes;
};

/// Throws BudgetTooSmall if the worst case would not fit.
Plan plan_memory(const Detector& source, const AdapterSettings& settings);

}  // namespace acclimate
