#pragma once

#include <array>

#include "features/cells.h"

namespace acclimate {

/// Sets `levels` to the regions in which objects from min_height to the image's size fit the
/// window, largest region first. They reach past the image, so that objects at its edge are found.
/// A `min_height` above 0 is a request to get_min_height, and only adds levels.
void plan_pyramid(const ClassModel& model, const Octaves& image, std::vector<Region>& levels,
                  float min_height = 0);

/// Where in the image the object of window `index` is.
Box object_box(const Window& window, const Region& level, size_t index);

/// What ClassModel::refiners say of one window.
using Correction = std::array<float, 4>;

/// The same box, moved to where the model's refiners place the object.
Box refined_box(const ClassModel& model, const Region& level, const Cells& cells, uint32_t index);

}  // namespace acclimate
