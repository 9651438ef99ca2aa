#include "detector/calibration.h"

#include "forest/routing.h"

namespace acclimate {
namespace {

/// The lowest score that a detection has.
constexpr float kFloor = 0.25f;
/// A window may fall this many trees' worth behind the pace that ends at the floor.
constexpr float kGrace = 2;
/// The share of object windows that any one step may drop. Their neighbours still find the object.
constexpr double kLoss = 0.01;

}  // namespace

// New objects score lower than the labelled ones do, so the quantiles alone would drop too many.
// The pace bounds them, and they lower it where the first trees are weak.
std::vector<float> calibrate_cascade(const Forest& forest, const WindowSet& objects) {
  const Subset all = numbers_below(objects.size());
  std::vector<float> sums(all.size()), cascade;
  Router router;
  for (const Tree& tree : forest.trees) {
    router.route(tree, objects.features(), all,
                 [&](const Node& leaf, const uint32_t* in, size_t n) {
                   for (size_t i = 0; i < n; ++i) sums[in[i]] += leaf.posterior[1];
                 });
    std::vector<float> ranked = sums;
    const auto weakest = ranked.begin() + static_cast<ptrdiff_t>(kLoss * ranked.size());
    std::nth_element(ranked.begin(), weakest, ranked.end());
    const float pace = kFloor * (static_cast<float>(cascade.size() + 1) - kGrace);
    cascade.push_back(std::min(pace, *weakest));
  }
  cascade.back() = kFloor * static_cast<float>(cascade.size());
  return cascade;
}

}  // namespace acclimate
