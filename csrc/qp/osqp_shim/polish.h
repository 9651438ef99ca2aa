// The osqp wheel has no polishing sources. The setting stays off, so this is never reached.
#pragma once

#include "osqp.h"

static inline OSQPInt polish(OSQPSolver* solver) {
  (void)solver;
  return OSQP_FUNC_NOT_IMPLEMENTED;
}
