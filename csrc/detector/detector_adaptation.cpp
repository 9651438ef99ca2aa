#include "detector/detector_adaptation.h"

#include "acclimate/error.h"
#include "adaptation/adaptation.h"

namespace acclimate {
namespace {

constexpr uint32_t kRounds = 4;

}  // namespace

void check(const Detector& source, const Adaptation& adaptation) {
  check(adaptation);
  require(!source.is_kit || adaptation.method == Method::kPath,
          "a kit serves Path-Adapt only; the other methods need the whole detector");
}

LearntDetector adapt_detector(const Detector& source, const Footage& target,
                              const Adaptation& adaptation, const std::vector<Limits>& limits,
                              uint64_t seed, Job& job) {
  check(source, adaptation);
  // Every class is checked before the first is adapted.
  LearntDetector learnt{{source.classes, false, source.pixel_range}, {}};
  std::vector<std::vector<Object>> objects;
  for (uint32_t label = 0; label < source.classes.size(); ++label) {
    auto& boxes = objects.emplace_back(objects_of(target, label));
    ClassModel& model = learnt.detector.classes[label];
    if (!boxes.empty()) fit_scale(model, boxes);
    learnt.boxes.push_back(drop_small(boxes, model.min_height));
    if (!boxes.empty()) continue;
    if (source.is_kit) {
      throw Error("class '" + model.name +
                  "' has no usable box, and a kit has no weights to keep for it");
    }
    model = source.classes[label];
  }

  for (uint32_t label = 0; label < source.classes.size(); ++label) {
    if (objects[label].empty()) continue;
    // Each round adapts the source itself afresh.
    const Forest& forest = source.classes[label].forest;
    Bootstrap(learnt.detector.classes[label], target, objects[label], label, limits[label],
              Random(~seed).stream(label), job)
        .run(kRounds, forest.trees.size(),
             [&](const Samples& samples, size_t trees, const Random& random) {
               return adapting(forest, trees, samples, adaptation, random);
             });
  }
  return learnt;
}

LearntDetector adapt_detector(const Detector& source, const Frames& target,
                              const Adaptation& adaptation, uint64_t seed, Job& job) {
  const size_t classes = source.classes.size();
  return adapt_detector(source, footage_of(target, classes), adaptation,
                        std::vector<Limits>(classes), seed, job);
}

}  // namespace acclimate
