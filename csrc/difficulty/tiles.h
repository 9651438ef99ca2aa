// The CUDA kernels' steps, each for one thread. They use no warp operation, so the tests can run
// them on a CPU, thread after thread, with a loop's end for each barrier.
//
// A block reads one tile of boxes, whatever images they belong to, so all blocks have equal work.
// It keeps their areas and two levels of partial sums in shared memory, from which a thread sums
// any image in at most 60 additions. An image that crosses tiles is summed in global memory.
#pragma once

#include "acclimate/difficulty.h"
#include "difficulty/formula.h"

namespace acclimate::tiles {

constexpr int kThreads = 256, kFine = 8, kCoarse = 16, kTile = kThreads * kFine;

/// The least fault that was found, or kSound: one of these, or kFirstBox plus a box's index.
enum : unsigned long long { kEnds, kOrder, kFirstBox, kSound = ~0ull };

/// Of the image that starts in a tile and runs past its end.
struct Carry {
  double area, count;
};

template <class Number>
struct Problem {
  BoxLists<Number> lists;
  double* out;
  int64_t tile_count;
  unsigned long long* fault;
  /// For each tile, the image that owns its first box.
  int64_t* owners;
  Carry* carries;
};

struct Shared {
  /// With a gap after each thread's run, which spreads the runs over the memory's banks.
  double areas[kTile + kThreads], fine_areas[kThreads], coarse_areas[kThreads / kCoarse];
  unsigned char counts[kTile], fine_counts[kThreads], coarse_counts[kThreads / kCoarse];
};

ACCLIMATE_SHARED int64_t tiles_for(size_t boxes) {
  return (static_cast<int64_t>(boxes) + kTile - 1) / kTile;
}

ACCLIMATE_SHARED size_t workspace_bytes(size_t boxes) {
  return sizeof(unsigned long long) + tiles_for(boxes) * (sizeof(int64_t) + sizeof(Carry));
}

template <class Number>
ACCLIMATE_SHARED Problem<Number> lay_out(const BoxLists<Number>& lists, double* out,
                                         void* workspace) {
  const int64_t count = tiles_for(lists.box_count);
  auto* fault = static_cast<unsigned long long*>(workspace);
  auto* owners = reinterpret_cast<int64_t*>(fault + 1);
  return {lists, out, count, fault, owners, reinterpret_cast<Carry*>(owners + count)};
}

ACCLIMATE_SHARED void report(unsigned long long* fault, unsigned long long found) {
#if defined(__CUDA_ARCH__)
  atomicMin(fault, found);
#else
  if (found < *fault) *fault = found;
#endif
}

ACCLIMATE_SHARED void add(double* sum, double term) {
#if defined(__CUDA_ARCH__)
  atomicAdd(sum, term);
#else
  *sum += term;
#endif
}

/// The last image from `low` to `high` that starts at or before `box`.
ACCLIMATE_SHARED int64_t owner(const int64_t* offsets, int64_t low, int64_t high, int64_t box) {
  while (low < high) {
    const int64_t middle = high - (high - low) / 2;
    if (offsets[middle] <= box) {
      low = middle;
    } else {
      high = middle - 1;
    }
  }
  return low;
}

/// The first kernel, with `index` up to the number of images or of tiles, and at least 0.
template <class Number>
ACCLIMATE_SHARED void prepare(const Problem<Number>& p, int64_t index) {
  const int64_t* offsets = p.lists.offsets;
  const auto images = static_cast<int64_t>(p.lists.image_count);
  if (index == 0 &&
      (offsets[0] != 0 || offsets[images] != static_cast<int64_t>(p.lists.box_count))) {
    report(p.fault, kEnds);
  }
  if (index < images) {
    if (offsets[index] > offsets[index + 1]) report(p.fault, kOrder);
    if (offsets[index] == offsets[index + 1]) p.out[index] = HUGE_VAL;
  }
  if (index < p.tile_count) {
    p.owners[index] = owner(offsets, 0, images - 1, index * kTile);
    p.carries[index] = {0, 0};
  }
}

template <class Number>
struct alignas(16) Corners {
  Number left, top, right, bottom;
};

template <class Number>
ACCLIMATE_SHARED void read_boxes(const Problem<Number>& p, int64_t tile, int thread,
                                 Shared& shared) {
  const BoxLists<Number>& lists = p.lists;
  const int64_t first = tile * kTile + thread, last = static_cast<int64_t>(lists.box_count) - 1;
  // All the loads go out before the first is used.
  Corners<Number> boxes[kFine];
  Number scores[kFine];
  for (int k = 0; k < kFine; ++k) {
    const int64_t index = first + k * kThreads < last ? first + k * kThreads : last;
    boxes[k] = reinterpret_cast<const Corners<Number>*>(lists.boxes)[index];
    scores[k] = lists.scores ? lists.scores[index] : lists.threshold;
  }
  for (int k = 0; k < kFine; ++k) {
    const Corners<Number>& box = boxes[k];
    const bool counts = scores[k] >= lists.threshold;
    const double area =
        counted_area(box.right - box.left, box.bottom - box.top, counts, scores[k] != scores[k]);
    if (area != area) report(p.fault, kFirstBox + first + k * kThreads);
    const int place = thread + k * kThreads;
    shared.areas[place + place / kFine] = area;
    shared.counts[place] = counts;
  }
}

ACCLIMATE_SHARED void sum_finely(int thread, Shared& shared) {
  double area = 0;
  int count = 0;
  for (int k = 0; k < kFine; ++k) {
    area += shared.areas[thread * (kFine + 1) + k];
    count += shared.counts[thread * kFine + k];
  }
  shared.fine_areas[thread] = area;
  shared.fine_counts[thread] = static_cast<unsigned char>(count);
}

ACCLIMATE_SHARED void sum_coarsely(int thread, Shared& shared) {
  if (thread >= kThreads / kCoarse) return;
  double area = 0;
  int count = 0;
  for (int k = thread * kCoarse; k < (thread + 1) * kCoarse; ++k) {
    area += shared.fine_areas[k];
    count += shared.fine_counts[k];
  }
  shared.coarse_areas[thread] = area;
  shared.coarse_counts[thread] = static_cast<unsigned char>(count);
}

template <class Number>
ACCLIMATE_SHARED void sum_image(const Problem<Number>& p, int64_t tile, int64_t image,
                                const Shared& shared) {
  constexpr int kWide = kFine * kCoarse;
  const int64_t begin = p.lists.offsets[image], end = p.lists.offsets[image + 1],
                first = tile * kTile;
  if (begin == end || begin >= first + kTile) return;
  const int to = end - first < kTile ? static_cast<int>(end - first) : kTile;
  double area = 0;
  int count = 0;
  for (int at = begin > first ? static_cast<int>(begin - first) : 0; at < to;) {
    if (at % kWide == 0 && at + kWide <= to) {
      area += shared.coarse_areas[at / kWide];
      count += shared.coarse_counts[at / kWide];
      at += kWide;
    } else if (at % kFine == 0 && at + kFine <= to) {
      area += shared.fine_areas[at / kFine];
      count += shared.fine_counts[at / kFine];
      at += kFine;
    } else {
      area += shared.areas[at + at / kFine];
      count += shared.counts[at++];
    }
  }
  if (begin >= first && end <= first + kTile) {
    p.out[image] = difficulty_of(count, area);
  } else {
    add(&p.carries[begin / kTile].area, area);
    add(&p.carries[begin / kTile].count, count);
  }
}

template <class Number>
ACCLIMATE_SHARED void sum_images(const Problem<Number>& p, int64_t tile, int thread,
                                 const Shared& shared) {
  if (*p.fault < kFirstBox) return;
  const int64_t* offsets = p.lists.offsets;
  const int64_t low = p.owners[tile];
  const int64_t high =
      tile + 1 < p.tile_count ? p.owners[tile + 1] : static_cast<int64_t>(p.lists.image_count) - 1;
  if (high - low <= 4 * kTile) {
    for (int64_t image = low + thread; image <= high; image += kThreads)
      sum_image(p, tile, image, shared);
    return;
  }
  // Among so many empty images, the others are found from their boxes.
  for (int place = thread; place < kTile; place += kThreads) {
    const int64_t box = tile * kTile + place, image = owner(offsets, low, high, box);
    if (place == 0 || offsets[image] == box) sum_image(p, tile, image, shared);
  }
}

/// The last kernel, with `index` as for the first. Bad offsets make every result NaN.
template <class Number>
ACCLIMATE_SHARED void finish(const Problem<Number>& p, int64_t index) {
  if (*p.fault < kFirstBox) {
    if (index < static_cast<int64_t>(p.lists.image_count)) p.out[index] = NAN;
  } else if (index + 1 < p.tile_count) {
    const int64_t image = p.owners[index + 1];
    if (p.lists.offsets[image] / kTile != index) return;
    p.out[image] = difficulty_of(p.carries[index].count, p.carries[index].area);
  }
}

}  // namespace acclimate::tiles
