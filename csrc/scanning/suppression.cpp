#include "scanning/suppression.h"

#include <tuple>

#include "scanning/overlap.h"

namespace acclimate {
namespace {

/// A box is suppressed when this share of it, or of the better box, is common to both.
constexpr float kSuppress = 0.6f;
/// Boxes that overlap the best one by this IoU vote on where it is, finer than the scan's stride.
constexpr float kVote = 0.5f;

void keep_best(std::vector<Detection>& candidates) {
  sort_by_score(candidates);
  candidates.resize(std::min(candidates.size(), kMaxCandidates));
}

}  // namespace

void sort_by_score(std::vector<Detection>& detections) {
  const auto key = [](const Detection& d) {
    return std::tuple(-d.score, d.label, d.box.top, d.box.left, d.box.bottom, d.box.right);
  };
  std::sort(detections.begin(), detections.end(),
            [&](const Detection& a, const Detection& b) { return key(a) < key(b); });
}

void offer(std::vector<Detection>& candidates, const Detection& candidate) {
  if (candidates.size() == kCandidateRoom) keep_best(candidates);
  candidates.push_back(candidate);
}

void suppress(std::vector<Detection>& candidates, std::vector<Detection>& out) {
  keep_best(candidates);
  while (!candidates.empty()) {
    const Detection best = candidates.front();
    Box sum;
    float votes = 0;
    size_t kept = 0;
    for (const Detection& other : candidates) {
      if (share_of_smaller(best.box, other.box) < kSuppress) {
        candidates[kept++] = other;
      } else if (intersection_over_union(best.box, other.box) >= kVote) {
        const float square = other.score * other.score, vote = square * square + 1e-12f;
        sum = {sum.left + vote * other.box.left, sum.top + vote * other.box.top,
               sum.right + vote * other.box.right, sum.bottom + vote * other.box.bottom};
        votes += vote;
      }
    }
    candidates.resize(kept);
    const Box voted{sum.left / votes, sum.top / votes, sum.right / votes, sum.bottom / votes};
    out.push_back({voted, best.score, best.label});
  }
}

}  // namespace acclimate
