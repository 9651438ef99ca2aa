// A robot's two jobs, with binary PPM files in place of its camera:
//
//   robot adapt KIT_OR_MODEL OUT BUDGET_MB < LABELS
//   robot detect MODEL FRAME...
//
// Each line of LABELS is a frame's path in quotes, then "label left top right bottom" for each box.
// Label -1 marks a region to ignore. A budget of 0 is no limit.

#include <acclimate/adapter.h>
#include <acclimate/model_file.h>

#include <fstream>
#include <iomanip>
#include <iostream>
#include <sstream>

using namespace acclimate;

constexpr size_t kCameraWidth = 640, kCameraHeight = 480;

Image grab(const std::string& path, std::vector<uint8_t>& buffer) {
  std::ifstream file(path, std::ios::binary);
  std::string magic;
  size_t width = 0, height = 0, white = 0;
  (file >> magic >> width >> height >> white).ignore();
  if (magic == "P6" && white == 255 && std::max(width, height) <= kMaxImageSide) {
    buffer.resize(3 * width * height);
    if (file.read(reinterpret_cast<char*>(buffer.data()), buffer.size())) {
      return {buffer.data(), width, height, static_cast<ptrdiff_t>(3 * width), PixelFormat::kRgb};
    }
  }
  throw Error(path + ": not a whole 8-bit binary PPM file");
}

void adapt(const Detector& source, const std::string& out, double budget_mb) {
  AdapterSettings settings;
  settings.adaptation.method = default_method(source);
  settings.memory_budget = static_cast<size_t>(budget_mb * 1e6);
  settings.max_width = kCameraWidth;
  settings.max_height = kCameraHeight;
  Adapter adapter(source, settings);

  std::vector<uint8_t> buffer;
  for (std::string line, path; std::getline(std::cin, line);) {
    std::istringstream fields(line);
    if (!(fields >> std::quoted(path))) continue;
    std::vector<Annotation> boxes;
    for (int label; fields >> label;) {
      Box box;
      fields >> box.left >> box.top >> box.right >> box.bottom;
      boxes.push_back({box, static_cast<uint32_t>(label), label < 0});
    }
    adapter.add(grab(path, buffer), boxes);
  }
  buffer = std::vector<uint8_t>();

  Job job;
  save(adapter.adapt(job).detector, out);
  std::cout << "Adapted on " << adapter.frames_kept() << " frames\n";
}

void detect(const Detector& detector, const std::vector<std::string>& frames) {
  Scanner scanner;
  Job job;
  std::vector<uint8_t> buffer;
  for (const std::string& path : frames) {
    for (const auto& [box, score, label] : scanner.detect(detector, grab(path, buffer), job)) {
      std::cout << std::quoted(path) << ' ' << label << ' ' << box.left << ' ' << box.top << ' '
                << box.right << ' ' << box.bottom << ' ' << score << '\n';
    }
  }
}

int main(int count, char** arguments) try {
  const std::vector<std::string> words(arguments + 1, arguments + count);
  if (words.size() == 4 && words[0] == "adapt") {
    adapt(load_detector(words[1]), words[2], std::stod(words[3]));
  } else if (words.size() >= 3 && words[0] == "detect") {
    detect(load_detector(words[1]), {words.begin() + 2, words.end()});
  } else {
    throw Error("usage: robot adapt MODEL OUT BUDGET_MB < LABELS, or robot detect MODEL FRAME...");
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
