#include "acclimate/model_file.h"

#include "experts/scoring.h"
#include "model_file/archive.h"
#include "model_file/checksum.h"
#include "model_file/kit.h"
#include "model_file/validation.h"

namespace acclimate {
namespace {

constexpr std::string_view kMagic = "ACCLIMAT";
/// Version 2 is a detector or a kit with a pixel range. Any other model is written as version 1,
/// which every reader opens.
constexpr uint32_t kBaseVersion = 1, kPixelRangeVersion = 2;
constexpr uint32_t kClassifierKind = 1, kDetectorKind = 2, kKitKind = 3;
constexpr size_t kHeaderSize = 24, kChecksumSize = 4;

template <class Archive, class ExpertType>
void describe_expert(Archive& archive, ExpertType& expert) {
  auto& selector = expert.selector;
  archive.fields(selector.top, selector.left, selector.rows, selector.cols);
  archive.numbers(selector.columns);
  archive.packed(expert.weights);
  archive.fields(expert.scale, expert.threshold);
}

template <class Archive, class NodeType>
void describe_node(Archive& archive, NodeType& node) {
  archive.fields(node.left, node.right);
  if (node.is_leaf()) return archive.numbers(node.posterior);
  describe_expert(archive, node.expert);
  archive.numbers(node.sides);
  archive.numbers(node.path_svm);
}

template <class Archive, class ForestType>
void describe_forest(Archive& archive, ForestType& forest, bool is_kit) {
  archive.fields(forest.grid.rows, forest.grid.cols, forest.grid.channels);
  archive.flag(forest.grid.spatial);
  auto& growth = forest.growth;
  archive.fields(forest.classes, growth.max_depth, growth.candidates, growth.min_samples,
                 growth.svm_samples, growth.svm_cost, growth.patch_share);
  archive.records(forest.trees, [&](auto& tree) {
    if (is_kit) return describe_outline(archive, tree);
    archive.records(tree, [&](auto& node) { describe_node(archive, node); });
  });
}

template <class Archive, class ClassifierType>
void describe_classifier(Archive& archive, ClassifierType& classifier) {
  archive.numbers(classifier.metadata);
  archive.numbers(classifier.offsets);
  archive.numbers(classifier.scales);
  describe_forest(archive, classifier.forest, false);
}

template <class Archive, class DetectorType>
void describe_detector(Archive& archive, DetectorType& detector) {
  if (auto& range = detector.pixel_range) archive.fields(range->low, range->high);
  archive.records(detector.classes, [&](auto& model) {
    archive.numbers(model.name);
    auto& window = model.window;
    archive.fields(window.cell_size, window.rows, window.cols, window.object_width,
                   window.object_height, model.min_height);
    archive.numbers(model.cascade);
    archive.records(model.refiners, [&](auto& refiner) { describe_expert(archive, refiner); });
    describe_forest(archive, model.forest, detector.is_kit);
  });
}

template <class Describe>
std::string write_envelope(uint32_t version, uint32_t kind, const Describe& describe_payload) {
  Writer file{std::string(kMagic)};
  uint64_t size = 0;
  file.fields(version, kind, size);
  describe_payload(file);
  size = file.bytes.size() - kHeaderSize;
  std::memcpy(&file.bytes[kHeaderSize - sizeof size], &size, sizeof size);
  file.fields(checksum(file.bytes));
  return std::move(file.bytes);
}

struct Envelope {
  uint32_t version, kind;
  std::string_view payload;
};

/// Throws an Error unless the magic, version, size and checksum are valid.
Envelope parse_envelope(std::string_view bytes) {
  require(!bytes.empty(), "the model file is empty");
  require(bytes.substr(0, kMagic.size()) == kMagic.substr(0, bytes.size()),
          "not an acclimate forest model");
  require(bytes.size() >= kHeaderSize + kChecksumSize, "the model is truncated within its header");
  uint32_t version, kind, stored_checksum;
  uint64_t size;
  Reader(bytes.substr(kMagic.size())).fields(version, kind, size);
  if (version != kBaseVersion && version != kPixelRangeVersion) {
    throw Error("the model has format version " + std::to_string(version) +
                ": it is damaged, or needs a newer acclimate");
  }
  const size_t present = bytes.size() - kHeaderSize - kChecksumSize;
  if (size > present) {
    throw Error("the model is truncated: " + std::to_string(size - present) + " bytes are missing");
  }
  intact(size == present, "bytes follow its end");
  Reader(bytes.substr(kHeaderSize + present)).fields(stored_checksum);
  intact(stored_checksum == checksum(bytes.substr(0, kHeaderSize + present)),
         "its checksum does not match");
  return {version, kind, bytes.substr(kHeaderSize, present)};
}

}  // namespace

std::string encode(const Classifier& classifier) {
  return write_envelope(kBaseVersion, kClassifierKind,
                        [&](Writer& file) { describe_classifier(file, classifier); });
}

std::string encode(const Detector& detector) {
  return write_envelope(detector.pixel_range ? kPixelRangeVersion : kBaseVersion,
                        detector.is_kit ? kKitKind : kDetectorKind,
                        [&](Writer& file) { describe_detector(file, detector); });
}

Model decode(std::string_view bytes) {
  const auto [version, kind, payload] = parse_envelope(bytes);
  Reader reader(payload);
  Model model;
  if (kind == kClassifierKind) {
    intact(version == kBaseVersion, "a classifier has no pixel range");
    describe_classifier(reader, model.emplace<Classifier>());
  } else {
    require(kind == kDetectorKind || kind == kKitKind,
            "the model is of a kind that needs a newer acclimate");
    Detector& detector = model.emplace<Detector>(Detector{{}, kind == kKitKind});
    if (version == kPixelRangeVersion) detector.pixel_range = PixelRange{};
    describe_detector(reader, detector);
  }
  intact(reader.finished(), "bytes follow its last field");
  std::visit([](const auto& loaded) { validate(loaded); }, model);
  if (auto* classifier = std::get_if<Classifier>(&model)) {
    for (Tree& tree : classifier->forest.trees) {
      for (Node& node : tree) spread_over_chunks(node.expert, classifier->forest.grid);
    }
  }
  return model;
}

Detector decode_detector(std::string_view bytes) {
  Model model = decode(bytes);
  require(std::holds_alternative<Detector>(model),
          "the model classifies arrays; it is no detector");
  return std::get<Detector>(std::move(model));
}

}  // namespace acclimate
