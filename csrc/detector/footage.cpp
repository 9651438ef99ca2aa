#include "detector/footage.h"

#include <cmath>

#include "acclimate/error.h"

namespace acclimate {

void check(const std::vector<Annotation>& annotations, size_t classes) {
  for (const auto& [box, label, ignored] : annotations) {
    require(ignored || label < classes, "a box's label is out of range");
    require(box.width() > 0 && box.height() > 0 && std::isfinite(box.area()),
            "a box is empty, inverted or not finite");
  }
}

Footage footage_of(const Frames& frames, size_t classes) {
  for (const auto& annotations : frames.annotations) check(annotations, classes);
  return {frames.annotations, [&frames](size_t index, Octaves& out, Job& job) {
            frames.lend(index, [&](const Image& image) {
              job.timed(Part::kPyramid, [&] { out.assign(image); });
            });
          }};
}

}  // namespace acclimate
