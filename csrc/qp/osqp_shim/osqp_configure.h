// The build options of OSQP. Printing, timing and its interrupt handler stay off: they use globals.
#pragma once

#define OSQP_ALGEBRA_BUILTIN
#define OSQP_CUSTOM_MEMORY "osqp_memory.h"
