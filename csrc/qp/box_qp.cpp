#include "qp/box_qp.h"

#include <osqp.h>

#include <memory>
#include <new>
#include <string>
#include <type_traits>

#include "acclimate/error.h"
#include "qp/osqp_shim/osqp_memory.h"

namespace acclimate {
namespace {

static_assert(std::is_same_v<OSQPFloat, double>, "OSQP must be built with double precision");

struct Columns {
  std::vector<OSQPInt> starts{0}, rows;
  std::vector<double> values;

  void end_column() { starts.push_back(static_cast<OSQPInt>(rows.size())); }

  OSQPCscMatrix view(OSQPInt row_count) {
    OSQPCscMatrix matrix{};
    OSQPCscMatrix_set_data(&matrix, row_count, static_cast<OSQPInt>(starts.size() - 1),
                           starts.back(), values.data(), rows.data(), starts.data());
    return matrix;
  }
};

struct Leftovers {
  ~Leftovers() { acclimate_osqp_free_all(); }
};

void check_call(OSQPInt code) {
  if (code == OSQP_MEM_ALLOC_ERROR) throw std::bad_alloc();
  if (code != 0) throw Error(std::string("OSQP failed: ") + osqp_error_message(code));
}

}  // namespace

void run_osqp(const BoxQp& qp, double tolerance, int max_iterations, BoxQpPoint& point) {
  const auto size = static_cast<OSQPInt>(qp.q.size());
  Columns objective, constraints;
  objective.values = qp.p;
  for (OSQPInt column = 0; column < size; ++column) {
    for (OSQPInt row = 0; row <= column; ++row) objective.rows.push_back(row);
    objective.end_column();
    constraints.rows.push_back(column);
    constraints.values.push_back(1);
    if (!qp.signs.empty()) {
      constraints.rows.push_back(size);
      constraints.values.push_back(qp.signs[column]);
    }
    constraints.end_column();
  }
  std::vector<double> lower(size), upper = qp.upper;
  if (!qp.signs.empty()) {
    lower.push_back(qp.balance);
    upper.push_back(qp.balance);
  }
  const auto constraint_count = static_cast<OSQPInt>(lower.size());

  OSQPSettings settings;
  osqp_set_default_settings(&settings);
  settings.verbose = 0;
  settings.polishing = 0;
  settings.scaling = 0;  // the caller gives P a unit diagonal
  settings.rho = 0.3;
  settings.adaptive_rho_interval = 100;  // by count: by time, results would vary between runs
  settings.check_termination = 10;
  settings.check_dualgap = 0;
  settings.eps_abs = settings.eps_rel = tolerance;
  settings.eps_prim_inf = settings.eps_dual_inf = 1e-12;  // feasible and bounded by construction
  settings.max_iter = max_iterations;

  const OSQPCscMatrix p = objective.view(size), a = constraints.view(constraint_count);
  const Leftovers of_a_failed_setup;
  OSQPSolver* raw = nullptr;
  const OSQPInt set_up = osqp_setup(&raw, &p, qp.q.data(), &a, lower.data(), upper.data(),
                                    constraint_count, size, &settings);
  const std::unique_ptr<OSQPSolver, decltype(&osqp_cleanup)> solver(raw, osqp_cleanup);
  check_call(set_up);
  check_call(osqp_warm_start(raw, point.x.data(), point.multipliers.data()));
  check_call(osqp_solve(raw));

  // osqp_solve returns 0 whatever became of the problem.
  const OSQPInt status = raw->info->status_val;
  if (status != OSQP_SOLVED && status != OSQP_SOLVED_INACCURATE &&
      status != OSQP_MAX_ITER_REACHED) {
    throw Error(std::string("OSQP failed: ") + raw->info->status);
  }
  point.x.assign(raw->solution->x, raw->solution->x + size);
  point.multipliers.assign(raw->solution->y, raw->solution->y + constraint_count);
}

}  // namespace acclimate
