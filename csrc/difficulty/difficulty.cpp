// The boxes are cut into spans of one size, whatever images they belong to. So one huge image
// keeps every thread busy, and the thread count changes no sum.

#include "acclimate/difficulty.h"

#include <algorithm>
#include <type_traits>
#include <vector>

#include "difficulty/faults.h"
#include "difficulty/formula.h"
#include "simd/kernels.h"

namespace acclimate {
namespace {

constexpr size_t kSpan = 1 << 16;

struct Seam {
  /// The image that owns the span's first box.
  size_t image;
  simd::BoxSums head, tail;
  bool sound;
};

template <class Number>
[[noreturn]] void name_bad_box(const BoxLists<Number>& lists, size_t index) {
  for (;; ++index) {
    const Number* box = lists.boxes + 4 * index;
    const bool score_is_nan = lists.scores && std::isnan(lists.scores[index]);
    if (std::isnan(counted_area(box[2] - box[0], box[3] - box[1], true, score_is_nan))) {
      refuse_box(index);
    }
  }
}

}  // namespace

template <class Number>
void difficulty(const BoxLists<Number>& lists, double* out, Job& job) {
  const int64_t *ends = lists.offsets + 1, *last = ends + lists.image_count;
  require(lists.offsets[0] == 0 && last[-1] == static_cast<int64_t>(lists.box_count), kBadEnds);
  require(std::is_sorted(lists.offsets, last), kBadOrder);
  const auto owner = [&](size_t box) {
    return std::upper_bound(ends, last, static_cast<int64_t>(box)) - ends;
  };
  std::fill_n(out, owner(0), HUGE_VAL);

  std::vector<Seam> seams((lists.box_count + kSpan - 1) / kSpan);
  const auto score_span = [&](size_t index, size_t) {
    const size_t first = index * kSpan, end = std::min(first + kSpan, lists.box_count);
    Seam& seam = seams[index];
    seam.image = owner(first);
    const simd::BoxSpan<Number> span{lists.boxes, lists.scores,      lists.threshold, first,
                                     end,         ends + seam.image, out + seam.image};
    if constexpr (std::is_same_v<Number, float>) {
      seam.sound = simd::boxes().of_floats(span, seam.head, seam.tail);
    } else {
      seam.sound = simd::boxes().of_doubles(span, seam.head, seam.tail);
    }
    // The kernel stops short of the empty images at the span's very end.
    for (auto image = owner(end - 1) + 1, next = owner(end); image < next; ++image)
      out[image] = HUGE_VAL;
  };
  job.for_each(seams.size(), std::cref(score_span));

  simd::BoxSums carried{};
  for (size_t index = 0; index < seams.size(); ++index) {
    const Seam& seam = seams[index];
    if (!seam.sound) name_bad_box(lists, index * kSpan);
    if (static_cast<size_t>(ends[seam.image]) <= (index + 1) * kSpan) {
      out[seam.image] =
          difficulty_of(carried.count + seam.head.count, carried.area + seam.head.area);
      carried = {};
    }
    carried = {carried.area + seam.tail.area, carried.count + seam.tail.count};
  }
}

template void difficulty(const BoxLists<float>&, double*, Job&);
template void difficulty(const BoxLists<double>&, double*, Job&);

}  // namespace acclimate
