#pragma once

#include <tuple>

#include "detector/cutting.h"
#include "runtime/random.h"

namespace acclimate {

/// A window of background. They sort by falling score.
struct Negative {
  float score;
  uint32_t level, window;
  Cut cut;
  std::vector<uint8_t> cells;

  bool operator<(const Negative& other) const {
    return std::tie(other.score, cut.frame, level, window) <
           std::tie(score, other.cut.frame, other.level, other.window);
  }
};

struct Search {
  size_t limit;
  /// The model's most confident false alarms, or else windows from anywhere, without its forest.
  bool hard;
  /// Whether to fill in Negative::cells.
  bool with_cells;
};

/// Finds windows of one class's background in labelled frames.
class Miner {
 public:
  Miner(const Footage& frames, uint32_t label);

  std::vector<Negative> find(const ClassModel& model, const Search& search, Random random,
                             Job& job) const;

 private:
  bool is_background(const Box& box, size_t frame) const;

  const Footage& frames_;
  uint32_t label_;
  std::vector<bool> has_objects_;
  bool enough_empty_frames_;
};

}  // namespace acclimate
