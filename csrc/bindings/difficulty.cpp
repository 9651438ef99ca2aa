#include "bindings/bindings.h"
#include "difficulty/difficulty_cuda.h"
#include "difficulty/tiles.h"

namespace acclimate::bindings {
namespace {

/// Arrays that need no conversion are the common case, and a small call is mostly overhead.
template <class T>
Array<T> as_array(const py::array& array) {
  return Array<T>::check_(array) ? py::reinterpret_borrow<Array<T>>(array) : Array<T>(array);
}

template <class Number>
Array<double> score(const Array<Number>& boxes, const Array<int64_t>& offsets,
                    const std::optional<py::array>& scores, double threshold, size_t threads) {
  BoxLists<Number> lists{boxes.data(), static_cast<size_t>(boxes.size() / 4), offsets.data(),
                         static_cast<size_t>(offsets.size() - 1)};
  std::optional<Array<Number>> converted;
  if (scores) {
    lists.scores = converted.emplace(as_array<Number>(*scores)).data();
    lists.threshold = static_cast<Number>(threshold);
  }
  Array<double> result(lists.image_count);
  double* out = result.mutable_data();
  const py::gil_scoped_release released;
  Job job(threads);
  difficulty(lists, out, job);
  return result;
}

/// The caller has checked the shapes.
Array<double> on_cpu(const py::array& boxes, const py::array& offsets,
                     const std::optional<py::array>& scores, double threshold, size_t threads,
                     bool single) {
  return single
             ? score(as_array<float>(boxes), as_array<int64_t>(offsets), scores, threshold, threads)
             : score(as_array<double>(boxes), as_array<int64_t>(offsets), scores, threshold,
                     threads);
}

#if defined(ACCLIMATE_CUDA)
void on_gpu(uintptr_t boxes, size_t box_count, uintptr_t offsets, size_t image_count,
            uintptr_t scores, double threshold, bool single, uintptr_t out, uintptr_t workspace,
            int device, uintptr_t stream, bool check) {
  const auto run = [&](auto number) {
    using Number = decltype(number);
    const BoxLists<Number> lists{reinterpret_cast<const Number*>(boxes),    box_count,
                                 reinterpret_cast<const int64_t*>(offsets), image_count,
                                 reinterpret_cast<const Number*>(scores),   number};
    difficulty_cuda(
        lists, reinterpret_cast<double*>(out),
        {device, reinterpret_cast<void*>(stream), reinterpret_cast<void*>(workspace), check});
  };
  single ? run(static_cast<float>(threshold)) : run(threshold);
}
#endif

}  // namespace

void bind_difficulty(py::module_& module) {
  module.def("difficulty", on_cpu);
#if defined(ACCLIMATE_CUDA)
  module.def("difficulty_cuda", on_gpu, py::call_guard<py::gil_scoped_release>());
  module.def("difficulty_workspace", tiles::workspace_bytes);
#endif
}

}  // namespace acclimate::bindings
