#include "model_file/kit.h"

namespace acclimate {
namespace {

uint32_t read_subtree(Reader& reader, Tree& tree, uint32_t depth) {
  const auto index = static_cast<uint32_t>(tree.size());
  Node& node = tree.emplace_back();
  if (reader.read<uint8_t>() == 0) return index;

  intact(depth < kMaxDepth, "a tree is too deep");
  Selector& selector = node.expert.selector;
  for (uint32_t* field : {&selector.top, &selector.left, &selector.rows, &selector.cols}) {
    *field = reader.read<uint8_t>();
  }
  node.sides = {-1, 1};
  node.path_svm.resize(depth + 2);
  for (float& weight : node.path_svm) reader.fields(weight);
  const uint32_t left = read_subtree(reader, tree, depth + 1);
  const uint32_t right = read_subtree(reader, tree, depth + 1);
  tree[index].left = left;
  tree[index].right = right;
  return index;
}

}  // namespace

Detector make_kit(Detector detector) {
  detector.is_kit = true;
  for (ClassModel& model : detector.classes) {
    model.cascade = std::vector<float>();
    for (Tree& tree : model.forest.trees) {
      for (Node& node : tree) {
        node.expert = {node.expert.selector, {}};
        node.posterior = std::vector<float>();
      }
    }
  }
  return detector;
}

void describe_outline(Writer& writer, const Tree& tree) {
  writer.fields(static_cast<uint32_t>(tree.size()));
  for (const Node& node : tree) {
    writer.flag(!node.is_leaf());
    if (node.is_leaf()) continue;
    const Selector& selector = node.expert.selector;
    for (const uint32_t field : {selector.top, selector.left, selector.rows, selector.cols}) {
      writer.fields(static_cast<uint8_t>(field));
    }
    for (const float weight : node.path_svm) writer.fields(weight);
  }
}

void describe_outline(Reader& reader, Tree& tree) {
  const auto count = reader.read<uint32_t>();
  read_subtree(reader, tree, 0);
  intact(tree.size() == count, "a tree has the wrong number of nodes");
  tree.shrink_to_fit();
}

}  // namespace acclimate
