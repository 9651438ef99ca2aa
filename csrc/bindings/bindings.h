#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "acclimate/detector.h"
#include "acclimate/error.h"
#include "acclimate/job.h"

namespace acclimate::bindings {

namespace py = pybind11;
using namespace py::literals;

template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

template <class T>
std::vector<T> to_vector(const Array<T>& array) {
  return {array.data(), array.data() + array.size()};
}

inline void require_boxes(const py::array& boxes) {
  require(boxes.ndim() == 2 && boxes.shape(1) == 4, "boxes must have the shape (N, 4)");
}

inline Image to_image(const Array<uint8_t>& pixels) {
  require(pixels.ndim() == 3 && pixels.shape(2) == 3, "an image must be (height, width, 3)");
  const auto height = static_cast<size_t>(pixels.shape(0));
  const auto width = static_cast<size_t>(pixels.shape(1));
  return {pixels.data(), width, height, 3 * pixels.shape(1)};
}

/// The seconds in each Part of all the jobs that this thread has finished.
inline thread_local double part_seconds[static_cast<size_t>(Part::kCount)];

/// Runs work(job) without the GIL. Each progress report takes it back, to notice Ctrl-C.
template <class Work>
auto run_job(size_t threads, const py::object& report, const Work& work) {
  Job job(threads, [&](const std::string& stage, size_t done, size_t total) {
    const py::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (!report.is_none()) report(stage, done, total);
  });
  const py::gil_scoped_release released;
  auto result = work(job);
  for (size_t p = 0; p < std::size(part_seconds); ++p) {
    part_seconds[p] += job.seconds(static_cast<Part>(p));
  }
  return result;
}

void bind_classifier(py::module_& module);
void bind_detector(py::module_& module);
void bind_difficulty(py::module_& module);
void bind_internals(py::module_& module);
void bind_scatter(py::module_& module);

}  // namespace acclimate::bindings
