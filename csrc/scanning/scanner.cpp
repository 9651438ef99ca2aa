#include "acclimate/detector.h"
#include "acclimate/error.h"
#include "scanning/cascade.h"
#include "scanning/pyramid.h"
#include "scanning/suppression.h"

namespace acclimate {

struct Scanner::Memory {
  struct Worker {
    Cells cells;
    CascadeScan scan;
    std::vector<Detection> candidates;
  };

  Octaves image;
  std::vector<Region> levels;
  std::vector<Worker> workers;
  std::vector<Detection> detections;
};

Scanner::Scanner() : memory_(std::make_unique<Memory>()) {}
Scanner::~Scanner() = default;

const std::vector<Detection>& Scanner::detect(const Detector& detector, const Image& image,
                                              Job& job, float min_height) {
  require(!detector.is_kit, "a kit cannot detect: adapt it to labelled images first");
  Memory& memory = *memory_;
  job.timed(Part::kPyramid, [&] { memory.image.assign(image); });
  memory.workers.resize(job.threads());
  memory.detections.clear();

  size_t most_detections = 0;
  for (uint32_t label = 0; label < detector.classes.size(); ++label) {
    const ClassModel& model = detector.classes[label];
    plan_pyramid(model, memory.image, memory.levels, min_height);
    size_t windows = 0;
    for (const Region& level : memory.levels) windows += level.rows * level.cols;
    for (auto& worker : memory.workers) {
      with_room(worker.candidates, std::min(windows, kCandidateRoom)).clear();
    }
    memory.detections.reserve(most_detections += std::min(windows, kMaxCandidates));

    const auto scan_level = [&](size_t index, size_t worker) {
      Memory::Worker& mine = memory.workers[worker];
      const Region& level = memory.levels[index];
      job.timed(Part::kFeatures, [&] { mine.cells.compute(memory.image, level); });
      job.timed(Part::kScan, [&] {
        for (const Hit& hit : mine.scan.run(model, level, mine.cells)) {
          const Box box = refined_box(model, level, mine.cells, hit.window);
          offer(mine.candidates, {box, hit.score, label});
        }
      });
    };
    job.for_each(memory.levels.size(), std::cref(scan_level));  // a copy would be allocated
    job.timed(Part::kSuppression, [&] {
      std::vector<Detection>& all = memory.workers.front().candidates;
      for (size_t other = 1; other < memory.workers.size(); ++other) {
        for (const Detection& candidate : memory.workers[other].candidates) offer(all, candidate);
      }
      suppress(all, memory.detections);
    });
  }

  const auto width = static_cast<float>(image.width), height = static_cast<float>(image.height);
  for (Detection& detection : memory.detections) {
    const Box& box = detection.box;
    detection.box = {std::clamp(box.left, 0.f, width), std::clamp(box.top, 0.f, height),
                     std::clamp(box.right, 0.f, width), std::clamp(box.bottom, 0.f, height)};
  }
  const auto is_outside = [](const Detection& detection) { return detection.box.area() <= 0; };
  auto& found = memory.detections;
  found.erase(std::remove_if(found.begin(), found.end(), is_outside), found.end());
  sort_by_score(memory.detections);
  return memory.detections;
}

}  // namespace acclimate
