#include "forest/paths.h"

#include "experts/svm.h"
#include "qp/coordinate_descent.h"

namespace acclimate {
namespace {

// A path SVM has a handful of unknowns, so few samples fix it.
constexpr size_t kSamples = 256, kEpochs = 20;
constexpr float kCost = 1, kTolerance = 0.1f;

}  // namespace

std::vector<Path> prefixes(const Tree& tree) {
  std::vector<Path> to_node(tree.size()), paths;
  for (uint32_t i = 0; i < tree.size(); ++i) {
    if (tree[i].is_leaf()) continue;
    to_node[i].push_back(i);
    to_node[tree[i].left] = to_node[tree[i].right] = to_node[i];
    paths.push_back(std::move(to_node[i]));
  }
  return paths;
}

void fit_path_svms(Tree& tree, const Learning& learning, Random& random) {
  const Samples& samples = learning.samples;
  // One pool for the whole tree, with every class in it, keeps the cost free of the data's size.
  std::vector<Subset> by_class(samples.classes);
  for (const uint32_t i : samples.all()) by_class[samples.labels[i]].push_back(i);
  Subset pool;
  for (Subset& members : by_class) {
    random.keep(members, kSamples);
    pool.insert(pool.end(), members.begin(), members.end());
  }

  for (const Path& path : prefixes(tree)) {
    learning.job.poll();
    Node& last = tree[path.back()];
    if (!last.path_svm.empty()) continue;
    const Subset drawn = draw_from_both_sides(samples, pool, last.sides, kSamples, random);
    HingeProblem problem(drawn.size(), path.size(), true);
    for (size_t j = 0; j < path.size(); ++j) {
      const Expert& expert = tree[path[j]].expert;
      const std::vector<float> projections = project(expert, samples, drawn);
      for (size_t k = 0; k < drawn.size(); ++k)
        problem.row(k)[j] = projections[k] + expert.threshold;
    }
    problem.hinges = balanced_hinges(samples, drawn, last.sides, kCost);
    const Aligned<float> centre = standardise(problem);

    const HingeSolution svm = coordinate_descent(problem, kEpochs, kTolerance);
    last.path_svm.assign(svm.weights.begin(), svm.weights.begin() + path.size());
    last.path_svm.push_back(svm.bias -
                            simd::linear().dot(svm.weights.data(), centre.data(), problem.stride));
  }
}

}  // namespace acclimate
