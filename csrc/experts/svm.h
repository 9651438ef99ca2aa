#pragma once

#include "acclimate/job.h"
#include "experts/samples.h"
#include "qp/hinge_problem.h"
#include "runtime/random.h"

namespace acclimate {

/// Each class's SVM label, as in Node::sides.
using Sides = std::vector<int8_t>;

/// The samples that have a side, at most `limit` / 2 from each. Empty if a side has none.
Subset draw_from_both_sides(const Samples& samples, const Subset& subset, const Sides& sides,
                            size_t limit, Random& random);

/// Margin-1 hinges, hinge i on row i, whose costs average `cost` and weigh both sides equally.
std::vector<HingeProblem::Hinge> balanced_hinges(const Samples& samples, const Subset& subset,
                                                 const Sides& sides, float cost);

/// Centres the rows, and rescales the costs as if they had a mean squared norm of 1, so that one
/// C suits any features. Returns the centre.
Aligned<float> standardise(HingeProblem& problem);

/// The class-balanced SVM problem on phi(v) of the samples, standardised.
HingeProblem svm_problem(const Selector& selector, const Samples& samples, const Subset& subset,
                         const Sides& sides, float cost);

/// Rounds psi to bytes. The threshold is left at 0.
Expert make_expert(Selector selector, const Features& features, const float* weights);

/// As closely as an expert needs.
HingeSolution solve_roughly(const HingeProblem& problem);

/// Fits a class-balanced linear SVM on phi(v). `drawn` holds samples of both sides.
Expert fit_expert(Selector selector, const Samples& samples, const Subset& drawn,
                  const Sides& sides, float cost, Job& job);

}  // namespace acclimate
