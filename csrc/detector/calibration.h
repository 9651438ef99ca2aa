#pragma once

#include "detector/window_set.h"

namespace acclimate {

/// The soft cascade for a forest: after each tree, the sum under which a window is dropped.
/// `objects` are windows on objects that the forest was not fitted to.
std::vector<float> calibrate_cascade(const Forest& forest, const WindowSet& objects);

}  // namespace acclimate
