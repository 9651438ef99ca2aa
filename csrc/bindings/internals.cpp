// Inner parts of the core, for the tests that compare them with cvxpy and NumPy.

#include "bindings/bindings.h"
#include "features/cells.h"
#include "qp/working_set.h"

namespace acclimate::bindings {
namespace {

using HingeTuple = std::tuple<uint32_t, float, float, float>;

py::tuple solve(const Array<float>& rows, const std::vector<HingeTuple>& hinges,
                const Array<float>& prior, bool has_bias, size_t rounds, size_t warm_start_epochs,
                int osqp_iterations) {
  require(rows.ndim() == 2 && rows.size() > 0 && prior.size() == rows.shape(1),
          "rows must be a matrix as wide as the prior");
  HingeProblem problem(rows.shape(0), rows.shape(1), has_bias);
  for (py::ssize_t r = 0; r < rows.shape(0); ++r)
    std::copy_n(rows.data(r), problem.size, problem.row(r));
  std::copy_n(prior.data(), problem.size, problem.prior.data());
  for (const auto& [row, sign, margin, cost] : hinges) {
    require(row < problem.row_count(), "a hinge names a row that is not there");
    problem.hinges.push_back({row, sign, margin, cost});
  }
  Job job;
  const HingeSolution solution =
      solve_qp(problem, job, {rounds, warm_start_epochs, osqp_iterations});
  return py::make_tuple(Array<float>(problem.size, solution.weights.data()), solution.bias);
}

Array<uint8_t> cells_of(const Array<uint8_t>& pixels, size_t cell_size) {
  const Image image = to_image(pixels);
  require(cell_size >= 2 && cell_size <= std::min({simd::kMaxCell, image.width, image.height}),
          "the cell size is out of range");
  Octaves octaves;
  octaves.assign(image);
  const Region region{{}, cell_size, image.height / cell_size, image.width / cell_size};
  Cells cells;
  cells.compute(octaves, region);
  return Array<uint8_t>({region.rows, region.cols, simd::kCellChannels}, cells.data());
}

}  // namespace

void bind_internals(py::module_& module) {
  const QpLimits limits;
  module.def("solve_qp", solve, "rows"_a, "hinges"_a, "prior"_a, "has_bias"_a,
             "rounds"_a = limits.rounds, "warm_start_epochs"_a = limits.warm_start_epochs,
             "osqp_iterations"_a = limits.osqp_iterations);
  module.def("cells", cells_of, "pixels"_a, "cell_size"_a);
}

}  // namespace acclimate::bindings
