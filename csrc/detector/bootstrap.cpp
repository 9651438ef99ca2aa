#include "detector/bootstrap.h"

#include "acclimate/error.h"
#include "detector/calibration.h"
#include "detector/coarsening.h"
#include "detector/refinement.h"

namespace acclimate {
namespace {

constexpr size_t kCopiesPerObject = 8, kMinPositives = 2000, kMaxPositives = 12000;
constexpr size_t kNegativesPerFrame = 50, kMinNegatives = 500, kMaxNegatives = 6000;
constexpr size_t kCalibrationWindows = 1000;
/// A small forest finds much the same false alarms as a whole one.
constexpr size_t kMiningTrees = 20;
/// Refiners also meet the windows next to the best one.
constexpr float kRefinerLooseness = 2;
constexpr size_t kTreesPerDraw = 4;

}  // namespace

Bootstrap::Bootstrap(ClassModel& model, const Footage& frames, const std::vector<Object>& objects,
                     uint32_t label, const Limits& limits, Random random, Job& job)
    : model_(model),
      frames_(frames),
      objects_(objects),
      miner_(frames, label),
      limits_(limits),
      set_(model.window),
      calibration_(model.window),
      random_(random),
      job_(job) {}

void Bootstrap::run(uint32_t rounds, size_t trees, const Fit& fit) {
  const size_t positives =
      std::clamp(kCopiesPerObject * objects_.size(), kMinPositives, kMaxPositives);
  const size_t negatives = std::min(
      std::clamp(kNegativesPerFrame * frames_.annotations.size(), kMinNegatives, kMaxNegatives),
      2 * std::min(limits_.windows, kMaxNegatives));
  model_.forest.trees.clear();
  set_.reserve(is_limited() ? limits_.windows : positives + (rounds + 1) * negatives);
  begin("cutting out objects");
  fit_boxes(positives);
  if (!is_limited()) {
    add_objects(set_, positives);
    add_objects(calibration_, kCalibrationWindows);
  }

  begin("sampling the background");
  if (add_background(negatives, false) == 0) {
    throw Error("the images show no background for class '" + model_.name +
                "'; add images without it, or with room around it");
  }
  for (uint32_t round = 1; round <= rounds; ++round) {
    refit(std::min(trees, kMiningTrees), fit);
    begin("mining, round " + std::to_string(round) + " of " + std::to_string(rounds));
    add_background(negatives, true);
  }
  refit(trees, fit);
}

void Bootstrap::compact() {
  const Samples objects = calibration_.samples(), samples = set_.samples();
  for (Expert& refiner : model_.refiners) coarsen(refiner, objects, objects.all());
  std::vector<Tree>& trees = model_.forest.trees;
  job_.for_each(trees.size(), [&](size_t t, size_t) { coarsen(trees[t], samples); });
  model_.cascade = calibrate_cascade(model_.forest, calibration_);
}

// Each part starts from the refiners that the last one left.
void Bootstrap::fit_boxes(size_t count) {
  const size_t parts = (count - 1) / limits_.windows + 1;
  for (size_t part = 0; part < parts; ++part) {
    const Views views =
        views_of(objects_, model_.window, count / parts, kRefinerLooseness, next_random());
    cut_out(frames_, model_.window, views.cuts, views.cuts.size(), set_, job_);
    model_.refiners = fit_refiners(set_, views.corrections, model_.refiners, next_random(), job_);
    set_.clear();
  }
}

void Bootstrap::add_objects(WindowSet& set, size_t count) {
  const Views views = views_of(objects_, model_.window, count, 1, next_random());
  cut_out(frames_, model_.window, views.cuts, count, set, job_);
}

size_t Bootstrap::add_background(size_t limit, bool hard) {
  const auto found = miner_.find(model_, {limit, hard, !is_limited()}, next_random(), job_);
  for (const Negative& negative : found) {
    if (is_limited()) {
      background_.push_back(negative.cut);
    } else {
      std::copy(negative.cells.begin(), negative.cells.end(), set_.window(set_.extend(1, false)));
    }
  }
  return found.size();
}

void Bootstrap::redraw() {
  const size_t positives = std::min(limits_.windows / 3, kMaxPositives);
  std::vector<Cut> cuts = views_of(objects_, model_.window, positives, 1, next_random()).cuts;
  Subset drawn = numbers_below(background_.size());
  next_random().keep(drawn, limits_.windows - positives);
  for (const uint32_t i : drawn) cuts.push_back(background_[i]);
  set_.clear();
  cut_out(frames_, model_.window, cuts, positives, set_, job_);
}

void Bootstrap::refit(size_t trees, const Fit& fit) {
  begin("growing trees");
  Forest& forest = model_.forest;
  forest.trees.clear();
  forest.trees.reserve(trees);
  Growth growth = forest.growth;
  growth.svm_samples = std::min(growth.svm_samples, limits_.svm_samples);
  TreeMaker make;
  while (const size_t missing = trees - forest.trees.size()) {
    if (is_limited()) redraw();
    const Samples samples = set_.samples();
    if (!make) make = fit(samples, trees, next_random());
    const size_t count = is_limited() ? std::min(missing, kTreesPerDraw) : missing;
    add_trees(forest, count, make, {samples, growth, job_, limits_.qp});
  }
  if (is_limited()) {
    set_.clear();
    add_objects(set_, std::min(limits_.windows, kCalibrationWindows));
  }
  model_.cascade = calibrate_cascade(forest, is_limited() ? set_ : calibration_);
}

}  // namespace acclimate
