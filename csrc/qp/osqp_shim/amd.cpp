#include "amd.h"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <vector>

/// Sorts by degree. In our QPs that puts the bounds before the dense block, which leaves no fill.
int amd_order(int size, const int* starts, const int* rows, int* order, double*, double*) {
  std::vector<int> degrees(size);
  for (int column = 0; column < size; ++column) {
    degrees[column] += starts[column + 1] - starts[column];
    for (int i = starts[column]; i < starts[column + 1]; ++i) ++degrees[rows[i]];
  }
  std::iota(order, order + size, 0);
  std::sort(order, order + size,
            [&](int a, int b) { return std::tie(degrees[a], a) < std::tie(degrees[b], b); });
  return 0;
}
