#pragma once

#include <cstddef>
#include <cstdint>

namespace acclimate {

/// Boxes of one class, as xyxy rows, sorted by image index.
struct ImageBoxes {
  const int64_t* image_indices;
  const double* boxes;
  size_t count;
};

/// Ground-truth boxes. An `ignored` box is one object if it is `difficult`, or else a crowd region.
struct GroundTruth : ImageBoxes {
  const bool* ignored;
  const bool* difficult;
};

/// The results for a detection that is not a true positive.
constexpr int64_t kFalsePositive = -1, kIgnored = -2;

struct MatchRule {
  double min_iou;
  /// A detection that matches no object is ignored if this fraction of it is in a crowd region.
  double min_intersection_over_area;
  /// Whether matched objects are removed from the candidates (Caltech) or stay in them (VOC).
  bool skip_matched;
};

/// Writes to `out`, for each detection, the index of its object, kFalsePositive or kIgnored.
/// The detections of each image must be sorted by descending score.
void match_detections(const ImageBoxes& detections, const GroundTruth& ground_truth,
                      const MatchRule& rule, int64_t* out);

}  // namespace acclimate
