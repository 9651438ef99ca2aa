// A budget pays first for the largest model that can come out. Of the rest, fixed shares go to the
// frames and to the workspace, in which scanning and solving take turns, and windows get what is
// left. Sizes are doubles, which a huge model cannot overflow.

#include "robot/budget.h"

#include <algorithm>
#include <cmath>

#include "robot/frame_store.h"

namespace acclimate {
namespace {

constexpr double kFrameShare = 0.27, kWorkspaceShare = 0.22;
constexpr double kLeastWindows = 192, kMostWindows = 50000;
constexpr uint32_t kLeastSvmSamples = 64;
/// A small working set needs more rounds to visit every dual.
constexpr QpLimits kQpLimits{/*rounds=*/400, 60, 2000, /*working_set=*/96};

// Bytes beside the cells and weights themselves: indices, places, labels and the heap's own.
constexpr double kPerWindow = 640, kPerNode = sizeof(Node) + 160, kPerHinge = 128;
constexpr double kPerItem = 256, kPerCellScanned = 40, kSundries = 128 << 10;
/// OSQP keeps about a dozen copies and maps of the matrix's upper triangle.
constexpr double kPerQpEntry = 80;

/// One class's worst cases, in bytes.
class Needs {
 public:
  Needs(const ClassModel& model, const AdapterSettings& settings)
      : model_(model), settings_(settings), method_(settings.adaptation.method) {
    const Forest& forest = model.forest;
    double full_tree = 0;
    if (method_ == Method::kTree || method_ == Method::kBlend) {
      const auto most = [&](double side) { return std::ceil(forest.growth.patch_share * side); };
      widest_ = most(forest.grid.rows) * most(forest.grid.cols) * forest.grid.channels;
      full_tree = std::exp2(forest.growth.max_depth) * (widest_ + 2 * kPerNode);
    }
    for (const Tree& tree : forest.trees) {
      double bytes = 0;
      for (const Node& node : tree) {
        const auto weights = static_cast<double>(node.expert.selector.size(forest.grid));
        bytes += kPerNode + weights;
        widest_ = std::max(widest_, weights);
      }
      trees_ += std::max(bytes, full_tree);
      largest_tree_ = std::max({largest_tree_, bytes, full_tree});
      most_splits_ = std::max(most_splits_, static_cast<double>(tree.size() / 2));
    }
  }

  double window() const { return cells() + kPerWindow; }
  double result() const { return trees_ + 4 * cells(); }

  /// Octaves, and then the packed frame or the largest level, which may be enlarged twice.
  double scanning() const {
    const auto width = static_cast<double>(settings_.max_width + 2);
    const auto height = static_cast<double>(settings_.max_height + 2);
    const Window& window = model_.window;
    const double cols = 2 * width / window.cell_size + window.cols + 6;
    const double rows = 2 * height / window.cell_size + window.rows + 6;
    const double level = rows * cols * (simd::kCellChannels + kPerCellScanned);
    const double buffers = 2 * cols * (8 * (16 * 8 + 20) + 640);
    return 2.1 * width * height + std::max(level + buffers, 1.8 * width * height);
  }

  double solving(double svm_samples) const {
    const double svm = (svm_samples + 8) * (sizeof(float) * widest_ + kPerHinge);
    const double osqp = kPerQpEntry * kQpLimits.working_set * kQpLimits.working_set;
    const double paths = most_splits_ * (svm_samples * kPerHinge + 8 * most_splits_ + 256) + osqp;
    const double refiners = 8 * sizeof(float) * cells();
    const double work = method_ == Method::kPath   ? std::max(svm, paths)
                        : method_ == Method::kNode ? svm + osqp
                                                   : svm;
    return std::max(work + 4 * largest_tree_, refiners);
  }

 private:
  double cells() const { return static_cast<double>(model_.forest.grid.size()); }

  const ClassModel& model_;
  const AdapterSettings& settings_;
  Method method_;
  double widest_ = 0, trees_ = 0, largest_tree_ = 0, most_splits_ = 0;
};

}  // namespace

Plan plan_memory(const Detector& source, const AdapterSettings& settings) {
  Plan plan{0, std::vector<Limits>(source.classes.size())};
  if (settings.memory_budget == 0) return plan;
  require(std::min(settings.max_width, settings.max_height) >= 1 &&
              std::max(settings.max_width, settings.max_height) <= kMaxImageSide,
          "a memory budget needs max_width and max_height, from 1 to 32,768");

  std::vector<Needs> classes;
  double fixed = kSundries, workspace = 0, windows = 0;
  for (const ClassModel& model : source.classes) {
    const Needs& needs = classes.emplace_back(model, settings);
    fixed += needs.result();
    workspace = std::max({workspace, needs.scanning(), needs.solving(kLeastSvmSamples)});
    windows = std::max(windows, kLeastWindows * needs.window());
  }
  constexpr double kWithLabels = 1 + kPerItem / FrameStore::kItemShare;
  // Two frames of pure noise, which is about six of a real scene.
  double frames = 2 * kWithLabels * FrameStore::most_bytes(settings.max_width, settings.max_height);
  frames = std::max(frames, 256 * kWithLabels * FrameStore::kItemShare);

  const double least = std::ceil(fixed + workspace + windows + frames);
  const double spare = static_cast<double>(settings.memory_budget) - least;
  if (spare < 0) {
    throw BudgetTooSmall(settings.memory_budget, least < static_cast<double>(SIZE_MAX)
                                                     ? static_cast<size_t>(least)
                                                     : SIZE_MAX);
  }
  frames += kFrameShare * spare;
  workspace += kWorkspaceShare * spare;
  windows += (1 - kFrameShare - kWorkspaceShare) * spare;

  plan.frame_bytes = static_cast<size_t>(frames / kWithLabels);
  for (size_t c = 0; c < classes.size(); ++c) {
    uint32_t svm_samples = kLeastSvmSamples;
    while (svm_samples < kMostWindows && classes[c].solving(svm_samples + 16) <= workspace) {
      svm_samples += 16;
    }
    const double count = std::min(windows / classes[c].window(), kMostWindows);
    plan.classes[c] = {static_cast<size_t>(count), svm_samples, kQpLimits};
  }
  return plan;
}

}  // namespace acclimate
