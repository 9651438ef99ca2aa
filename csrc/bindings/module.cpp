#include "acclimate/model_file.h"
#include "bindings/bindings.h"
#include "metrics/matching.h"
#include "simd/kernels.h"

namespace acclimate::bindings {
namespace {

void translate_error(std::exception_ptr thrown) {
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const Error& error) {
    py::set_error(py::module_::import("acclimate.errors").attr("AcclimateError"), error.what());
  }
}

Array<int64_t> match_boxes(const Array<int64_t>& detection_images, const Array<double>& detections,
                           const Array<int64_t>& ground_truth_images,
                           const Array<double>& ground_truth, const Array<bool>& ignored,
                           const Array<bool>& difficult, double min_iou,
                           double min_intersection_over_area, bool skip_matched) {
  const auto detection_count = detection_images.size(), box_count = ground_truth_images.size();
  require(detections.size() == 4 * detection_count && ground_truth.size() == 4 * box_count,
          "match: each box needs four coordinates and an image index");
  require(ignored.size() == box_count && difficult.size() == box_count,
          "match: ignored and difficult need one flag for each ground-truth box");
  require(min_iou > 0, "match: min_iou must be above 0");
  Array<int64_t> out(detection_count);
  match_detections(
      {detection_images.data(), detections.data(), static_cast<size_t>(detection_count)},
      {{ground_truth_images.data(), ground_truth.data(), static_cast<size_t>(box_count)},
       ignored.data(),
       difficult.data()},
      {min_iou, min_intersection_over_area, skip_matched}, out.mutable_data());
  return out;
}

void bind_settings(py::module_& module) {
  py::class_<Growth>(module, "Growth")
      .def(py::init<>())
      .def_readwrite("max_depth", &Growth::max_depth)
      .def_readwrite("candidates", &Growth::candidates)
      .def_readwrite("min_samples", &Growth::min_samples)
      .def_readwrite("svm_samples", &Growth::svm_samples)
      .def_readwrite("svm_cost", &Growth::svm_cost)
      .def_readwrite("patch_share", &Growth::patch_share);
  py::enum_<Method>(module, "Method")
      .value("blend", Method::kBlend)
      .value("node", Method::kNode)
      .value("path", Method::kPath)
      .value("tree", Method::kTree);
  py::class_<Adaptation>(module, "Adaptation")
      .def(py::init<>())
      .def_readwrite("method", &Adaptation::method)
      .def_readwrite("source_weight", &Adaptation::source_weight)
      .def_readwrite("node_cost", &Adaptation::node_cost)
      .def_readwrite("path_cost", &Adaptation::path_cost)
      .def_readwrite("tree_share", &Adaptation::tree_share);
}

std::vector<std::pair<std::string, double>> stage_seconds() {
  const char* names[] = {"pyramid", "features", "scan", "suppression", "experts", "QPs"};
  static_assert(std::size(names) == static_cast<size_t>(Part::kCount));
  std::vector<std::pair<std::string, double>> stages;
  for (size_t p = 0; p < std::size(names); ++p) stages.emplace_back(names[p], part_seconds[p]);
  return stages;
}

std::vector<std::string> simd_levels() {
  std::vector<std::string> names;
  while (const char* name = simd::supported_level(names.size())) names.push_back(name);
  return names;
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  py::register_local_exception_translator(translate_error);
  bind_settings(module);
  bind_classifier(module);
  bind_detector(module);
  bind_difficulty(module);
  bind_internals(module);
  bind_scatter(module);

  module.def("decode", [](const py::bytes& bytes) { return decode(std::string_view(bytes)); });
  module.def("match", match_boxes);
  module.def("stage_seconds", stage_seconds);
  module.def("simd_level", simd::level);
  module.def("simd_levels", simd_levels);
}

}  // namespace acclimate::bindings
