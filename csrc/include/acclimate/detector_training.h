#pragma once

#include <functional>

#include "acclimate/detector.h"

namespace acclimate {

struct Annotation {
  Box box;
  uint32_t label = 0;
  /// Neither an object nor background.
  bool ignored = false;
};

/// Labelled images, fetched when needed so that they never all stand in memory.
struct Frames {
  using Use = std::function<void(const Image&)>;

  std::vector<std::vector<Annotation>> annotations;
  /// Calls `use` with image `index`. It is called from several threads at once.
  std::function<void(size_t index, const Use& use)> lend;
};

struct DetectorTraining {
  uint32_t trees = 64;
  /// Rounds of mining hard negatives.
  uint32_t rounds = 4;
  /// Round the finished weights to about 3 bits each, which halves the file.
  bool compact = true;
  Growth growth{/*max_depth=*/5,      /*candidates=*/3, /*min_samples=*/16,
                /*svm_samples=*/1024, /*svm_cost=*/3,   /*patch_share=*/0.5f};
};

/// For one class: the boxes that were learnt from, and those too small to be.
struct BoxCount {
  size_t used = 0, too_small = 0;
};

struct LearntDetector {
  Detector detector;
  std::vector<BoxCount> boxes;
};

/// Trains one forest for each class. Annotations' labels index `names`.
ACCLIMATE_API LearntDetector train_detector(const Frames& frames,
                                            const std::vector<std::string>& names,
                                            const DetectorTraining& settings, uint64_t seed,
                                            Job& job);

/// Adapts each class that has usable boxes in `target`, and keeps the others as they are:
/// `boxes` in the result says which. A kit needs boxes of every class.
ACCLIMATE_API LearntDetector adapt_detector(const Detector& source, const Frames& target,
                                            const Adaptation& adaptation, uint64_t seed, Job& job);

}  // namespace acclimate
