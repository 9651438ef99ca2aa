#pragma once

#include "acclimate/job.h"
#include "qp/hinge_problem.h"

namespace acclimate {

struct QpLimits {
  size_t rounds = 24;
  size_t warm_start_epochs = 60;
  int osqp_iterations = 2000;
  /// OSQP's memory grows with the square of this.
  size_t working_set = 4096;
};

/// Solves with OSQP, to within 0.02% of the optimum, or throws.
///
/// Nearly every dual rests on a bound, so OSQP gets only a working set of the others. The set
/// grows until the duality gap of the whole problem proves the result.
HingeSolution solve_qp(const HingeProblem& problem, Job& job, const QpLimits& limits = {});

}  // namespace acclimate
