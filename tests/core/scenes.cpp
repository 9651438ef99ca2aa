#include "scenes.h"

#include <cstdlib>
#include <cstring>

#include "runtime/random.h"
#include "scanning/overlap.h"

using namespace acclimate;

Scene::Scene(uint64_t seed, bool night) : pixels(3 * kWidth * kHeight) {
  Random random(seed);
  const auto paint = [&](int x, int y, int level) {
    for (int c = 0; c < 3; ++c) {
      const int value = level + 8 * c + static_cast<int>(random.below(24));
      pixels[3 * (y * kWidth + x) + c] = static_cast<uint8_t>(value);
    }
  };
  const uint32_t bar_x = random.below(kWidth), bar_y = random.below(kHeight);
  for (uint32_t y = 0; y < kHeight; ++y) {
    for (uint32_t x = 0; x < kWidth; ++x) paint(x, y, x - bar_x < 4 || y - bar_y < 4 ? 160 : 40);
  }
  for (const int half : {0, 48}) {
    const int radius = random.between(9, 13);
    const int x = half + random.between(14, 34), y = random.between(14, 50);
    for (int dy = -radius; dy < radius; ++dy) {
      for (int dx = -radius; dx < radius; ++dx) {
        const int far = dx * dx + dy * dy;
        const bool drawn =
            night ? std::abs(std::abs(dx) - std::abs(dy)) < 3 : 3 * far > radius * radius;
        if (far < radius * radius && drawn) paint(x + dx, y + dy, night ? 10 : 160);
      }
    }
    boxes.push_back({{float(x - radius), float(y - radius), float(x + radius), float(y + radius)}});
  }
}

std::vector<Scene> draw_scenes(size_t count, bool night, uint64_t first_seed) {
  std::vector<Scene> scenes;
  for (size_t i = 0; i < count; ++i) scenes.emplace_back(first_seed + i, night);
  return scenes;
}

Frames frames_of(const std::vector<Scene>& scenes) {
  Frames frames{{}, [&](size_t index, const Frames::Use& use) { use(scenes[index].image()); }};
  for (const Scene& scene : scenes) frames.annotations.push_back(scene.boxes);
  return frames;
}

const Detector& day_detector() {
  static const Detector detector = [] {
    DetectorTraining settings;
    settings.trees = 5;
    settings.rounds = 1;
    settings.growth.max_depth = 3;
    Job job(2);
    const std::vector<Scene> scenes = draw_scenes(8, false);
    return train_detector(frames_of(scenes), {"ring"}, settings, 0, job).detector;
  }();
  return detector;
}

std::vector<Detection> detections(const Detector& detector, const Image& image) {
  Job job;
  return Scanner().detect(detector, image, job);
}

bool are_same(const std::vector<Detection>& a, const std::vector<Detection>& b) {
  return !a.empty() && a.size() == b.size() &&
         std::memcmp(a.data(), b.data(), a.size() * sizeof a[0]) == 0;
}

double recall(const Detector& detector, bool night) {
  double hits = 0;
  const std::vector<Scene> scenes = draw_scenes(10, night, 1000);
  for (const Scene& scene : scenes) {
    const std::vector<Detection> found = detections(detector, scene.image());
    for (size_t i = 0; i < std::min<size_t>(2, found.size()); ++i) {
      for (const Annotation& ring : scene.boxes) {
        hits += intersection_over_union(found[i].box, ring.box) > 0.5f;
      }
    }
  }
  return hits / (2 * scenes.size());
}
