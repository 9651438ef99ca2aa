#pragma once

#include "acclimate/detector.h"

namespace acclimate {

/// Only the best candidates count, which bounds time and memory where a model fires on everything.
constexpr size_t kMaxCandidates = 50000, kCandidateRoom = 2 * kMaxCandidates;

/// Adds a candidate, and never lets the list pass kCandidateRoom.
void offer(std::vector<Detection>& candidates, const Detection& candidate);

/// By falling score, with ties in an order that the thread count cannot change.
void sort_by_score(std::vector<Detection>& detections);

/// Greedy suppression: appends the best of each cluster of `candidates` to `out`, with a box that
/// the cluster has voted on. `candidates` is used up.
void suppress(std::vector<Detection>& candidates, std::vector<Detection>& out);

}  // namespace acclimate
