#include "detector/cutting.h"

namespace acclimate {

Cut cut_at(size_t frame, const Region& level, size_t index) {
  Placement placement = level.placement;
  const float cell = placement.step_y * static_cast<float>(level.cell_size);
  placement.left += cell * (static_cast<float>(index % level.cols) - kBorderCells);
  placement.top += cell * (static_cast<float>(index / level.cols) - kBorderCells);
  return {static_cast<uint32_t>(frame), placement};
}

void cut_out(const Footage& footage, const Window& window, const std::vector<Cut>& cuts,
             size_t objects, WindowSet& set, Job& job) {
  std::vector<Subset> cuts_in(footage.annotations.size());
  for (uint32_t i = 0; i < cuts.size(); ++i) cuts_in[cuts[i].frame].push_back(i);

  const size_t first = set.extend(objects, true);
  set.extend(cuts.size() - objects, false);
  std::vector<std::pair<Octaves, Cells>> workers(job.threads());
  job.for_each(cuts_in.size(), [&](size_t frame, size_t worker) {
    if (cuts_in[frame].empty()) return;
    Octaves& octaves = workers[worker].first;
    Cells& cells = workers[worker].second;
    footage.load(frame, octaves, job);
    for (const uint32_t i : cuts_in[frame]) {
      const Region region = region_of(window, cuts[i].placement);
      job.timed(Part::kFeatures, [&] { cells.compute(octaves, region); });
      cells.copy_window(window, kBorderCells * (region.cols + 1), set.window(first + i));
    }
  });
}

}  // namespace acclimate
