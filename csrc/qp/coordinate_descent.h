#pragma once

#include "qp/hinge_problem.h"

namespace acclimate {

/// Solves roughly, by dual coordinate descent with shrinking (Hsieh et al., 2008). Stops when no
/// margin is off by more than `tolerance`, or after the work of `epochs` whole passes.
HingeSolution coordinate_descent(const HingeProblem& problem, size_t epochs, float tolerance);

/// Improves `solution.duals` of a problem with no bias, solving for all hinges of a row at once.
///
/// Hinges that share a row act only through the sum of their duals, so methods that move each
/// dual by itself converge very slowly if many margins are nearly equal. `solution.weights` must
/// match the duals.
void descend_by_rows(const HingeProblem& problem, size_t epochs, HingeSolution& solution);

}  // namespace acclimate
