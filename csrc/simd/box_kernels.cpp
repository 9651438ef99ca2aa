#include "difficulty/formula.h"
#include "simd/vectors.h"

namespace acclimate::simd {
namespace {

/// Sums always run in this many lanes, and read up to that far past their end.
constexpr size_t kSumLanes = 8, kBlock = 512;
constexpr size_t kDoubles = kBytes / sizeof(double), kSumParts = kSumLanes / kDoubles;

using Doubles = double __attribute__((vector_size(kBytes)));
using Longs = int64_t __attribute__((vector_size(kBytes)));

constexpr int64_t kMasks[2 * kSumLanes] = {-1, -1, -1, -1, -1, -1, -1, -1};

double sum_of(const double* values, size_t count) {
  Doubles parts[kSumParts] = {};
  for (; count > kSumLanes; count -= kSumLanes, values += kSumLanes) {
    for (size_t p = 0; p < kSumParts; ++p) parts[p] += load<Doubles>(values + p * kDoubles);
  }
  for (size_t p = 0; p < kSumParts; ++p) {
    const Longs mask = load<Longs>(kMasks + kSumLanes - count + p * kDoubles);
    parts[p] += (Doubles)(load<Longs>(values + p * kDoubles) & mask);
  }
  using Pair = double __attribute__((vector_size(16)));
  Pair pairs[4];
  __builtin_memcpy(pairs, parts, sizeof pairs);
  const Pair sum = (pairs[0] + pairs[2]) + (pairs[1] + pairs[3]);
  return sum[0] + sum[1];
}

template <class Number, bool kScored>
bool score_span(const BoxSpan<Number>& span, BoxSums& head, BoxSums& tail) {
  alignas(64) double areas[kBlock + kSumLanes] = {}, counted[kScored ? kBlock + kSumLanes : 1] = {};
  const auto [boxes, scores, threshold, first, end, ends, out] = span;
  BoxSums sums{};
  size_t image = 0;
  bool sound = true;
  for (size_t start = first; start < end; start += kBlock) {
    const size_t count = end - start < kBlock ? end - start : kBlock;
    for (size_t i = 0; i < count; ++i) {
      const Number* box = boxes + 4 * (start + i);
      const Number score = kScored ? scores[start + i] : 0;
      const bool counts = !kScored || score >= threshold;
      areas[i] = counted_area(box[2] - box[0], box[3] - box[1], counts, score != score);
      if constexpr (kScored) counted[i] = counts ? 1 : 0;
    }
    for (size_t from = 0; from < count;) {
      const size_t left = static_cast<size_t>(ends[image]) - start;
      const size_t to = left < count ? left : count;
      sums.area += sum_of(areas + from, to - from);
      sums.count += kScored ? sum_of(counted + from, to - from) : static_cast<int>(to - from);
      sound &= sums.area == sums.area;
      from = to;
      if (left > count) break;
      if (image == 0) head = sums;
      out[image++] = difficulty_of(sums.count, sums.area);
      sums = {};
    }
  }
  tail = sums;
  return sound;
}

template <class Number>
bool score_boxes(const BoxSpan<Number>& span, BoxSums& head, BoxSums& tail) {
  return (span.scores ? score_span<Number, true> : score_span<Number, false>)(span, head, tail);
}

}  // namespace

namespace ACCLIMATE_LEVEL {
extern const BoxKernels kBoxes = {score_boxes<float>, score_boxes<double>};
}

}  // namespace acclimate::simd
