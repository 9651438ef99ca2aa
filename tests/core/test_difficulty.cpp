#include <algorithm>

#include "difficulty/tiles.h"
#include "runtime/aligned.h"
#include "runtime/random.h"
#include "testing.h"

using namespace acclimate;
using namespace acclimate::tiles;

namespace {

/// What difficulty_cuda launches, in turn. Returns the fault.
unsigned long long run_tiles(const BoxLists<float>& lists, double* out) {
  std::vector<uint64_t> workspace(workspace_bytes(lists.box_count) / 8, ~uint64_t{0});
  const Problem<float> p = lay_out(lists, out, workspace.data());
  const int64_t count =
      std::max<int64_t>({1, p.tile_count, static_cast<int64_t>(lists.image_count)});
  for (int64_t index = 0; index < count; ++index) prepare(p, index);
  for (int64_t tile = p.tile_count - 1; tile >= 0; --tile) {
    Shared shared;
    for (int thread = 0; thread < kThreads; ++thread) read_boxes(p, tile, thread, shared);
    for (int thread = 0; thread < kThreads; ++thread) sum_finely(thread, shared);
    for (int thread = 0; thread < kThreads; ++thread) sum_coarsely(thread, shared);
    for (int thread = 0; thread < kThreads; ++thread) sum_images(p, tile, thread, shared);
  }
  for (int64_t index = 0; index < count; ++index) finish(p, index);
  return *p.fault;
}

}  // namespace

TEST(the_cuda_kernels_steps_and_the_cpu_agree_with_a_plain_loop) {
  Random random(0);
  Job job(2);
  for (int trial = 0; trial < 150; ++trial) {
    std::vector<int64_t> offsets{0};
    for (uint32_t runs = random.below(8); runs > 0; --runs) {
      const uint32_t sizes[] = {0, random.below(20), random.below(5000), kTile, 65536};
      const uint32_t size = sizes[random.below(trial % 10 ? 4 : 5)];
      const uint32_t repeats = size > 20 ? 1 : random.below(size ? 300 : 20000);
      for (uint32_t i = 0; i < repeats; ++i) offsets.push_back(offsets.back() + size);
    }
    const size_t count = offsets.back(), images = offsets.size() - 1;
    Aligned<float> boxes, scores;
    for (size_t i = 0; i < count; ++i) {
      boxes.insert(boxes.end(), {1, 2, 2.f + random.below(9), 3.f + random.below(9)});
      scores.push_back(random.uniform());
    }
    const bool scored = trial % 3 == 0;
    const BoxLists<float> lists{
        boxes.data(), count, offsets.data(), images, scored ? scores.data() : nullptr, 0.5f};

    // Whole numbers, so that the order of the sums changes nothing.
    std::vector<double> expected, by_cpu(images), by_tiles(images);
    for (size_t image = 0; image < images; ++image) {
      double n = 0, area = 0;
      for (int64_t i = offsets[image]; i < offsets[image + 1]; ++i) {
        if (scored && scores[i] < 0.5f) continue;
        n += 1;
        area += (boxes[4 * i + 2] - 1) * (boxes[4 * i + 3] - 2);
      }
      expected.push_back(n > 0 ? n * n / area : HUGE_VAL);
    }
    difficulty(lists, by_cpu.data(), job);
    CHECK(by_cpu == expected);
    CHECK(run_tiles(lists, by_tiles.data()) == kSound && by_tiles == expected);
  }
}

TEST(the_cuda_kernels_steps_report_bad_input_and_stay_in_bounds) {
  Aligned<float> boxes(4 * 5000);
  const auto fault_of = [&](const std::vector<int64_t>& offsets) {
    std::vector<double> out(offsets.size() - 1);
    const auto fault = run_tiles({boxes.data(), 5000, offsets.data(), out.size()}, out.data());
    CHECK(out.empty() || std::isnan(out.back()));
    return fault;
  };
  CHECK(fault_of({0}) == kEnds && fault_of({-9, 5000}) == kEnds && fault_of({0, 1 << 30}) == kEnds);
  CHECK(fault_of({0, int64_t{1} << 40, -7, 5000}) == kOrder);
  boxes[4 * 4999] = 1;
  CHECK(fault_of({0, 10, 5000}) == kFirstBox + 4999);
  boxes[4 * 20] = NAN;
  CHECK(fault_of({0, 10, 5000}) == kFirstBox + 20);
}
