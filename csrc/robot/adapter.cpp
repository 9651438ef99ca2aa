#include "acclimate/adapter.h"

#include <algorithm>

#include "detector/detector_adaptation.h"
#include "robot/budget.h"
#include "robot/frame_store.h"

namespace acclimate {

struct Adapter::State {
  const Detector& source;
  AdapterSettings settings;
  Plan plan = plan_memory(source, settings);
  FrameStore frames{plan.frame_bytes, source.classes.size(), settings.seed};
};

Adapter::Adapter(const Detector& source, const AdapterSettings& settings) {
  check(source, settings.adaptation);
  state_.reset(new State{source, settings});
}

Adapter::~Adapter() = default;

void Adapter::add(const Image& image, const std::vector<Annotation>& annotations) {
  const AdapterSettings& settings = state_->settings;
  check(image);
  check(annotations, state_->source.classes.size());
  require(settings.memory_budget == 0 ||
              (image.width <= settings.max_width && image.height <= settings.max_height),
          "the frame is larger than the max_width and max_height of the memory budget");
  state_->frames.add(image, annotations);
}

size_t Adapter::frames_kept() const { return state_->frames.size(); }

LearntDetector Adapter::adapt(Job& job) const {
  const auto& [source, settings, plan, frames] = *state_;
  require(settings.memory_budget == 0 || job.threads() == 1, "a memory budget covers one thread");
  LearntDetector result = adapt_detector(source, frames.footage(), settings.adaptation,
                                         plan.classes, settings.seed, job);
  const auto has_used_box = [](const BoxCount& count) { return count.used > 0; };
  require(std::any_of(result.boxes.begin(), result.boxes.end(), has_used_box),
          "there is no box to adapt to, or each is under a third of the height "
          "that the model was trained at");
  return result;
}

}  // namespace acclimate
