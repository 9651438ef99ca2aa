#include "acclimate/detector_training.h"

#include "acclimate/error.h"
#include "detector/bootstrap.h"
#include "forest/growing.h"

namespace acclimate {

LearntDetector train_detector(const Frames& frames, const std::vector<std::string>& names,
                              const DetectorTraining& settings, uint64_t seed, Job& job) {
  const Footage footage = footage_of(frames, names.size());
  check(settings.growth);
  check_tree_count(settings.trees);
  require(settings.rounds <= 16, "rounds must be 0 to 16");

  // Every class is checked before the first is trained.
  LearntDetector learnt;
  std::vector<std::vector<Object>> objects;
  for (uint32_t label = 0; label < names.size(); ++label) {
    auto& boxes = objects.emplace_back(objects_of(footage, label));
    if (boxes.empty()) throw Error("class '" + names[label] + "' has no boxes");
    const Window window = fit_window(boxes);
    const Forest forest{grid_of(window), 2, settings.growth, {}};
    learnt.detector.classes.push_back({names[label], window, window.object_height, forest, {}});
    learnt.boxes.push_back(drop_small(boxes, window.object_height));
    if (boxes.empty()) throw Error("every box of class '" + names[label] + "' is under 11 px tall");
  }

  for (uint32_t label = 0; label < names.size(); ++label) {
    Bootstrap bootstrap(learnt.detector.classes[label], footage, objects[label], label, {},
                        Random(seed).stream(label), job);
    bootstrap.run(settings.rounds, settings.trees,
                  [](const Samples&, size_t, const Random& random) { return growing(random); });
    if (settings.compact) bootstrap.compact();
  }
  return learnt;
}

}  // namespace acclimate
