#pragma once

#include "detector/cutting.h"
#include "runtime/random.h"
#include "scanning/pyramid.h"

namespace acclimate {

struct Object {
  size_t frame;
  Box box;
};

/// The boxes of one class that are not ignored.
std::vector<Object> objects_of(const Footage& frames, uint32_t label);

/// A window with the objects' usual shape, at a size that most of them reach.
Window fit_window(const std::vector<Object>& objects);

/// Sets a model to the shape and sizes of a target's objects. Smaller ones are found by enlarging
/// the image, up to twice. Larger ones get larger cells, which the experts carry over to.
void fit_scale(ClassModel& model, const std::vector<Object>& objects);

/// Removes the objects that are too small to be enlarged to `min_height`, and counts both kinds.
BoxCount drop_small(std::vector<Object>& objects, float min_height);

/// Windows around objects, each with where its object truly is.
struct Views {
  std::vector<Cut> cuts;
  std::vector<Correction> corrections;
};

/// `count` views, spread evenly over the objects. Every other copy is mirrored. Each is made a
/// little wider or narrower, and shifted and scaled by up to `looseness` times what the scan's
/// grid can be off.
Views views_of(const std::vector<Object>& objects, const Window& window, size_t count,
               float looseness, Random random);

}  // namespace acclimate
