#include "acclimate/detector_training.h"
#include "acclimate/model_file.h"
#include "bindings/bindings.h"

namespace acclimate::bindings {
namespace {

/// One image's boxes, labels and ignored flags.
using Labels = std::tuple<Array<float>, Array<uint32_t>, Array<bool>>;

/// `read` must outlive the result.
Frames to_frames(const std::vector<Labels>& images, const py::function& read) {
  Frames frames;
  for (const auto& [boxes, labels, ignored] : images) {
    require_boxes(boxes);
    auto& annotations = frames.annotations.emplace_back();
    for (py::ssize_t i = 0; i < boxes.shape(0); ++i) {
      const float* box = boxes.data(i);
      annotations.push_back({{box[0], box[1], box[2], box[3]}, labels.at(i), ignored.at(i)});
    }
  }
  frames.lend = [&read](size_t index, const Frames::Use& use) {
    const py::gil_scoped_acquire gil;
    const Array<uint8_t> pixels = read(index);
    const Image image = to_image(pixels);
    const py::gil_scoped_release released;
    use(image);
  };
  return frames;
}

LearntDetector train(const std::vector<Labels>& images, const py::function& read,
                     const std::vector<std::string>& names, const DetectorTraining& settings,
                     uint64_t seed, size_t threads, const py::object& report) {
  const Frames frames = to_frames(images, read);
  return run_job(threads, report,
                 [&](Job& job) { return train_detector(frames, names, settings, seed, job); });
}

LearntDetector adapt(const Detector& source, const std::vector<Labels>& images,
                     const py::function& read, const Adaptation& adaptation, uint64_t seed,
                     size_t threads, const py::object& report) {
  const Frames frames = to_frames(images, read);
  return run_job(threads, report,
                 [&](Job& job) { return adapt_detector(source, frames, adaptation, seed, job); });
}

py::tuple detect(const Detector& detector, const Array<uint8_t>& pixels, size_t threads,
                 float min_height) {
  thread_local Scanner scanner;
  const Image image = to_image(pixels);
  const std::vector<Detection> found = run_job(threads, py::none(), [&](Job& job) {
    return scanner.detect(detector, image, job, min_height);
  });

  Array<float> boxes({found.size(), size_t{4}}), scores(found.size());
  Array<int64_t> labels(found.size());
  for (size_t i = 0; i < found.size(); ++i) {
    const Box& box = found[i].box;
    std::copy_n(std::array{box.left, box.top, box.right, box.bottom}.data(), 4,
                boxes.mutable_data(i));
    scores.mutable_at(i) = found[i].score;
    labels.mutable_at(i) = found[i].label;
  }
  return py::make_tuple(boxes, scores, labels);
}

std::vector<std::string> class_names(const Detector& detector) {
  std::vector<std::string> names;
  for (const ClassModel& model : detector.classes) names.push_back(model.name);
  return names;
}

std::vector<float> get_min_heights(const Detector& detector, float requested_height) {
  std::vector<float> heights;
  for (const ClassModel& model : detector.classes)
    heights.push_back(get_min_height(model, requested_height));
  return heights;
}

std::optional<std::pair<double, double>> get_pixel_range(const Detector& detector) {
  if (!detector.pixel_range) return std::nullopt;
  return std::pair{detector.pixel_range->low, detector.pixel_range->high};
}

Detector copy_with_pixel_range(Detector detector, double low, double high) {
  detector.pixel_range = PixelRange{low, high};
  return detector;
}

}  // namespace

void bind_detector(py::module_& module) {
  py::class_<DetectorTraining>(module, "DetectorTraining")
      .def(py::init<>())
      .def_readwrite("trees", &DetectorTraining::trees)
      .def_readwrite("rounds", &DetectorTraining::rounds)
      .def_readwrite("compact", &DetectorTraining::compact)
      .def_readwrite("growth", &DetectorTraining::growth);
  py::class_<BoxCount>(module, "BoxCount")
      .def_readonly("used", &BoxCount::used)
      .def_readonly("too_small", &BoxCount::too_small);
  py::class_<Detector>(module, "Detector")
      .def_static("train", train)
      .def("adapt", adapt)
      .def("detect", detect, "pixels"_a, "threads"_a, "min_height"_a = 0)
      .def("get_min_heights", get_min_heights)
      .def("with_pixel_range", copy_with_pixel_range)
      .def_property_readonly("pixel_range", get_pixel_range)
      .def("kit", make_kit)
      .def_readonly("is_kit", &Detector::is_kit)
      .def_property_readonly("default_method", default_method)
      .def_property_readonly("names", class_names)
      .def("encode", [](const Detector& detector) { return py::bytes(encode(detector)); })
      .def(py::pickle(
          [](const Detector& detector) { return py::bytes(encode(detector)); },
          [](const py::bytes& bytes) { return decode_detector(std::string_view(bytes)); }));
  py::class_<LearntDetector>(module, "LearntDetector")
      .def_readonly("detector", &LearntDetector::detector)
      .def_readonly("boxes", &LearntDetector::boxes);
}

}  // namespace acclimate::bindings
