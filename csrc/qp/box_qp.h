#pragma once

#include <vector>

namespace acclimate {

/// A dense QP, as OSQP is given it:
///
///   minimise 1/2 x'Px + q'x   subject to   0 <= x <= upper,   signs . x = balance
///
/// With no `signs` there is no equality.
struct BoxQp {
  std::vector<double> p;  // the upper triangle, column by column
  std::vector<double> q, upper, signs;
  double balance = 0;
};

/// A point with its multipliers: one for each bound, then the equality's.
struct BoxQpPoint {
  std::vector<double> x, multipliers;
};

/// Runs OSQP from `point` and leaves its result there, which is short of `tolerance` if the
/// iterations ran out. Any other failure throws.
void run_osqp(const BoxQp& qp, double tolerance, int max_iterations, BoxQpPoint& point);

}  // namespace acclimate
