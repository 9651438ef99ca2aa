// The elimination order that OSQP asks AMD for. Its wheel has no AMD sources.
#pragma once

#define AMD_INFO 20

#ifdef __cplusplus
extern "C" {
#endif

int amd_order(int size, const int* starts, const int* rows, int* order, double* control,
              double* info);

#ifdef __cplusplus
}
#endif
