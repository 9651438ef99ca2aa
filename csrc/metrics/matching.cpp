#include "metrics/matching.h"

#include <algorithm>
#include <vector>

namespace acclimate {
namespace {

double compute_area(double left, double top, double right, double bottom) {
  return std::max(right - left, 0.0) * std::max(bottom - top, 0.0);
}

}  // namespace

void match_detections(const ImageBoxes& detections, const GroundTruth& ground_truth,
                      const MatchRule& rule, int64_t* out) {
  std::vector<bool> matched(ground_truth.count);
  for (size_t d = 0, first = 0; d < detections.count; ++d) {
    const int64_t image = detections.image_indices[d];
    while (first < ground_truth.count && ground_truth.image_indices[first] < image) ++first;
    const double* a = detections.boxes + 4 * d;
    const double area = compute_area(a[0], a[1], a[2], a[3]);
    double best_iou = 0;
    size_t best = 0;
    bool in_crowd = false;
    for (size_t t = first; t < ground_truth.count && ground_truth.image_indices[t] == image; ++t) {
      const double* b = ground_truth.boxes + 4 * t;
      const double intersection = compute_area(std::max(a[0], b[0]), std::max(a[1], b[1]),
                                               std::min(a[2], b[2]), std::min(a[3], b[3]));
      if (intersection == 0 || (rule.skip_matched && matched[t])) continue;
      if (ground_truth.ignored[t] && !ground_truth.difficult[t]) {
        in_crowd = in_crowd || intersection >= rule.min_intersection_over_area * area;
        continue;
      }
      const double iou =
          intersection / (area + compute_area(b[0], b[1], b[2], b[3]) - intersection);
      // On equal IoU, the VOC devkit keeps the first object and Caltech's toolbox the last.
      if (iou > best_iou || (rule.skip_matched && iou == best_iou)) {
        best_iou = iou;
        best = t;
      }
    }
    if (best_iou < rule.min_iou || matched[best]) {
      out[d] = in_crowd ? kIgnored : kFalsePositive;
    } else if (ground_truth.ignored[best]) {
      out[d] = kIgnored;
    } else {
      matched[best] = true;
      out[d] = static_cast<int64_t>(best);
    }
  }
}

}  // namespace acclimate
