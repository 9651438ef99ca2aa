#pragma once

#include "detector/footage.h"
#include "detector/window_set.h"

namespace acclimate {

/// A cell depends on pixels up to two cells away.
constexpr size_t kBorderCells = 2;

/// Where a window lies, with a border of kBorderCells around it. It stands for the window's cells
/// in a few bytes, since they can be computed again.
struct Cut {
  uint32_t frame;
  Placement placement;
};

inline Region region_of(const Window& window, const Placement& placement) {
  return {placement, window.cell_size, window.rows + 2 * kBorderCells,
          window.cols + 2 * kBorderCells};
}

/// Window `index` of a pyramid level.
Cut cut_at(size_t frame, const Region& level, size_t index);

/// Adds the cells of each cut to `set`, reading every frame once. The first `objects` are objects.
void cut_out(const Footage& footage, const Window& window, const std::vector<Cut>& cuts,
             size_t objects, WindowSet& set, Job& job);

}  // namespace acclimate
