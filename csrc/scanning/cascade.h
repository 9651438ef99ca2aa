#pragma once

#include "features/cells.h"
#include "forest/routing.h"

namespace acclimate {

/// A window of a level, with its mean posterior.
struct Hit {
  uint32_t window;
  float score;
};

/// Runs the soft cascade over the windows of a level.
class CascadeScan {
 public:
  /// The windows that pass every tree, in order. They last until the next call.
  const std::vector<Hit>& run(const ClassModel& model, const Region& level, const Cells& cells);

 private:
  void advance(const ClassModel& model, const Features& features, size_t first_tree,
               size_t end_tree, std::vector<uint32_t>& alive);

  Router router_;
  std::vector<uint32_t> band_, survivors_;
  std::vector<float> sums_;
  std::vector<Hit> hits_;
};

}  // namespace acclimate
