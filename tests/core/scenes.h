#pragma once

#include "acclimate/adapter.h"

/// Noise and bars, with two rings to find. The same seed gives the same bytes on any processor.
struct Scene {
  static constexpr size_t kWidth = 97, kHeight = 65;

  /// By night, the rings show only their dark spokes.
  Scene(uint64_t seed, bool night);

  acclimate::Image image() const { return {pixels.data(), kWidth, kHeight, 3 * kWidth}; }

  std::vector<uint8_t> pixels;
  std::vector<acclimate::Annotation> boxes;
};

std::vector<Scene> draw_scenes(size_t count, bool night, uint64_t first_seed = 0);
acclimate::Frames frames_of(const std::vector<Scene>& scenes);

/// A small detector of rings by day, trained once.
const acclimate::Detector& day_detector();

std::vector<acclimate::Detection> detections(const acclimate::Detector&, const acclimate::Image&);
bool are_same(const std::vector<acclimate::Detection>&, const std::vector<acclimate::Detection>&);

/// The share of rings in unseen scenes that are among each scene's two best detections.
double recall(const acclimate::Detector& detector, bool night);
