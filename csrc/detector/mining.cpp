#include "detector/mining.h"

#include <mutex>
#include <tuple>

#include "scanning/cascade.h"
#include "scanning/overlap.h"
#include "scanning/pyramid.h"

namespace acclimate {
namespace {

/// A window with a higher IoU with an object is too like it to be background.
constexpr float kMostOverlap = 0.25f;
/// Likewise for the share that a window and an ignored region have in common.
constexpr float kMostIgnored = 0.25f;
/// A window with this share in common with an object is a part of it, or a box around it.
constexpr float kOnObject = 0.7f;
constexpr size_t kEnoughEmptyFrames = 20, kMaxFramesPerRound = 4000;

/// The highest-scoring windows seen, the same whatever order they came in.
class Best {
 public:
  explicit Best(size_t limit) : limit_(limit) { heap_.reserve(limit); }

  template <class Fill>
  void offer(Negative entry, const Fill& fill) {
    const std::lock_guard lock(mutex_);
    if (heap_.size() == limit_) {
      if (!(entry < heap_.front())) return;
      std::pop_heap(heap_.begin(), heap_.end());
      entry.cells = std::move(heap_.back().cells);
      heap_.pop_back();
    }
    fill(entry.cells);
    heap_.push_back(std::move(entry));
    std::push_heap(heap_.begin(), heap_.end());
  }

  std::vector<Negative> take() {
    std::sort_heap(heap_.begin(), heap_.end());
    return std::move(heap_);
  }

 private:
  size_t limit_;
  std::mutex mutex_;
  std::vector<Negative> heap_;
};

struct Worker {
  Octaves image;
  std::vector<Region> levels;
  Cells cells;
  CascadeScan scan;
};

std::vector<Hit> all_at_random(const Window& window, const Region& level, Random random) {
  std::vector<Hit> hits;
  hits.reserve(level.rows * level.cols);
  for (size_t row = 0; row + window.rows <= level.rows; ++row) {
    for (size_t col = 0; col + window.cols <= level.cols; ++col) {
      hits.push_back({static_cast<uint32_t>(row * level.cols + col), random.uniform()});
    }
  }
  return hits;
}

}  // namespace

Miner::Miner(const Footage& frames, uint32_t label) : frames_(frames), label_(label) {
  for (const auto& annotations : frames.annotations) {
    has_objects_.push_back(std::any_of(annotations.begin(), annotations.end(),
                                       [&](const Annotation& a) { return a.label == label; }));
  }
  const size_t empty = std::count(has_objects_.begin(), has_objects_.end(), false);
  enough_empty_frames_ = empty >= kEnoughEmptyFrames && 2 * empty >= has_objects_.size();
}

// Where objects were labelled, others often were not. So if most frames are empty, the rest give
// only windows that sit badly on a labelled object.
bool Miner::is_background(const Box& box, size_t frame) const {
  bool trusted = !enough_empty_frames_ || !has_objects_[frame];
  for (const Annotation& other : frames_.annotations[frame]) {
    if (other.ignored) {
      if (share_of_smaller(box, other.box) > kMostIgnored) return false;
    } else if (other.label == label_) {
      // At the window's shape too, or a well-placed window on a wide object would be background.
      const float middle = (other.box.left + other.box.right) / 2;
      const float half = other.box.height() * box.width() / box.height() / 2;
      const Box reshaped{middle - half, other.box.top, middle + half, other.box.bottom};
      if (intersection_over_union(box, reshaped) > kMostOverlap) return false;
      if (intersection_over_union(box, other.box) > kMostOverlap) return false;
      trusted = trusted || share_of_smaller(box, other.box) >= kOnObject;
    }
  }
  return trusted;
}

std::vector<Negative> Miner::find(const ClassModel& model, const Search& search, Random random,
                                  Job& job) const {
  std::vector<uint32_t> frames = numbers_below(has_objects_.size());
  random.keep(frames, kMaxFramesPerRound);
  // A cap on each level keeps a few cluttered frames from filling the round.
  const size_t per_level = 2 + search.limit / (2 * frames.size());

  Best best(search.limit);
  std::vector<Worker> workers(job.threads());
  job.for_each(frames.size(), [&](size_t index, size_t worker_index) {
    const size_t frame = frames[index];
    Worker& worker = workers[worker_index];
    frames_.load(frame, worker.image, job);
    plan_pyramid(model, worker.image, worker.levels);
    for (uint32_t l = 0; l < worker.levels.size(); ++l) {
      job.poll();
      const Region& level = worker.levels[l];
      job.timed(Part::kFeatures, [&] { worker.cells.compute(worker.image, level); });
      std::vector<Hit> hits = job.timed(Part::kScan, [&] {
        return search.hard ? worker.scan.run(model, level, worker.cells)
                           : all_at_random(model.window, level, random.stream(frame).stream(l));
      });
      const auto worse = [](const Hit& a, const Hit& b) {
        return std::tie(a.score, a.window) < std::tie(b.score, b.window);
      };
      std::make_heap(hits.begin(), hits.end(), worse);
      for (size_t taken = 0; taken < per_level && !hits.empty(); hits.pop_back()) {
        std::pop_heap(hits.begin(), hits.end(), worse);
        const Hit hit = hits.back();
        if (!is_background(object_box(model.window, level, hit.window), frame)) continue;
        ++taken;
        const Cut cut = cut_at(frame, level, hit.window);
        best.offer({hit.score, l, hit.window, cut, {}}, [&](std::vector<uint8_t>& cells) {
          if (!search.with_cells) return;
          cells.resize(grid_of(model.window).size());
          worker.cells.copy_window(model.window, hit.window, cells.data());
        });
      }
    }
  });
  return best.take();
}

}  // namespace acclimate
