"""Detection in frames that are too large for one forward pass, or whose scale is unknown.

A frame is covered by an image pyramid. Level 0 is one tile, and finer levels are grids of
overlapping tiles. The result holds the detections of one selected level, and from coarser levels
the objects that are too large for its tiles.

A detection is a row of x1, y1, x2, y2, score and label, and once it is in frame pixels also its
level. Every tensor function here is traced into ONNX, so none branches on tensor values.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torchvision.ops import batched_nms

from acclimate.deep.config import ModelConfig
from acclimate.deep.scaling import (
    SIZE_TOLERANCE,
    compute_scale_range,
    get_input_scale,
    is_scale_unknown,
)

SCORE, LABEL, LEVEL = 4, 5, 6
CONFIDENT_SCORE = 0.5

# Every scale is then within 1.6 of a level, which is the range of the zoom augmentation.
_MAX_LEVEL_RATIO = 2.5
_OVERLAP_FRACTION = 0.2
_BORDER_MARGIN = 2  # network pixels
_NMS_IOU = 0.5
_EVIDENCE_EXPONENT, _DISCOUNT_EXPONENT = 6, 0.25
_MAX_SCORE_FLOOR = 0.4
# With less evidence than the first, level 0 is selected. With the second, the search may stop.
_MIN_EVIDENCE, _MIN_FINAL_EVIDENCE = 1e-4, 0.5


class Pyramid(NamedTuple):
    """The tiles of one frame size, from the coarsest level to the finest. Numbers are float64."""

    regions: Tensor  # (tile, 4): xyxy in whole frame pixels
    sizes: Tensor  # (tile, 2): width and height in whole network pixels
    levels: Tensor  # (tile,)
    scales: Tensor  # (level,)
    is_search: Tensor  # whether the detections select the level; otherwise it is the finest


def get_max_tile_side(model: ModelConfig) -> float:
    """Return the longest side, in network pixels, that one forward pass takes."""
    return SIZE_TOLERANCE * _get_tile_size(model)


def needs_pyramid(width: int, height: int, model: ModelConfig) -> bool:
    """Return whether a frame takes more than one forward pass at its default input scale."""
    scaled_side = max(width, height) * get_input_scale(width, height, model)
    return is_scale_unknown(width, height, model) or scaled_side > get_max_tile_side(model)


def build_pyramid(frame_size: Tensor, model: ModelConfig) -> Pyramid:
    """Lay out the tiles for frames of `frame_size`, a float64 (width, height)."""
    long_side = frame_size.max()
    minimum, _, finest = compute_scale_range(long_side, model)
    max_tile_side, overlap = get_max_tile_side(model), _get_overlap(model)
    single_tile = torch.ones_like(minimum) * _get_tile_size(model) / long_side
    coarsest = torch.where(long_side * minimum > max_tile_side, single_tile, minimum)
    step_count = ((finest / coarsest).log() / math.log(_MAX_LEVEL_RATIO) - 1e-6).ceil()
    indices = torch.arange(step_count + 1, dtype=torch.float64)  # type: ignore[call-overload]
    exponents = indices / step_count.clamp(min=1)
    scales = coarsest * (finest / coarsest) ** exponents

    scaled_sizes = frame_size * scales[:, None]
    grids = ((scaled_sizes - overlap) / (max_tile_side - overlap) - 1e-6).ceil().clamp(min=1)
    steps = torch.arange(grids.max(), dtype=torch.float64)
    exists = (steps[:, None] < grids[:, None, None, 1]) & (steps < grids[:, None, None, 0])
    levels, rows, columns = exists.nonzero().unbind(dim=1)
    scale, grid = scales[levels, None], grids[levels]
    stride = (frame_size - overlap / scale) / grid
    corner = torch.stack([columns, rows], dim=1) * stride
    low, high = corner.round(), (corner + stride + overlap / scale).round()
    sizes = ((high - low) * scale).round().clamp(min=1)
    return Pyramid(torch.cat([low, high], dim=1), sizes, levels, scales, finest > minimum)


def map_to_frame(rows: Tensor, tile_index: Tensor, pyramid: Pyramid, model: ModelConfig) -> Tensor:
    """Map one tile's detections to frame pixels, without those that another tile sees better."""
    region, size = pyramid.regions[tile_index], pyramid.sizes[tile_index]
    low, high = rows[:, :2], rows[:, 2:4]
    centre = (low + high) / 2
    # Under half of the overlap, so that an object on the boundary is not dropped by both tiles.
    inset = 0.4 * _get_overlap(model)
    near_start = ((centre < inset) | (low < _BORDER_MARGIN)) & (region[:2] > 0)
    near_end = (centre > size - inset) | (high > size - _BORDER_MARGIN)
    is_dropped = (near_start | (near_end & (region[2:] < pyramid.regions[0, 2:]))).any(dim=1)
    factor, origin = ((region[2:] - region[:2]) / size).float(), region[:2].float()
    level = torch.zeros_like(rows[:, :1]) + pyramid.levels[tile_index]
    mapped = [low * factor + origin, high * factor + origin, rows[:, SCORE:], level]
    return torch.cat(mapped, dim=1)[~is_dropped]


def compute_evidence(rows: Tensor, pyramid: Pyramid) -> Tensor:
    """Return, for each level, how strongly the detections suggest that it is the objects' scale.

    It is a soft count that the highest scores dominate, so it also serves a detector that is
    never confident in a new domain. Scores count from the lowest one, as a detector that scores
    everything alike gives no evidence. Finer levels have more false positives and are discounted.
    """
    scores = rows[:, SCORE]
    floor = torch.cat([scores, torch.tensor([_MAX_SCORE_FLOOR])]).min()
    weights = ((scores - floor) / (1 - floor)) ** _EVIDENCE_EXPONENT
    in_level = rows[:, LEVEL] == torch.arange(pyramid.scales.shape[0])[:, None]
    counts = (in_level * weights).sum(dim=1)
    evidence = counts * (pyramid.scales[0] / pyramid.scales).float() ** _DISCOUNT_EXPONENT
    return evidence * (evidence.max() >= _MIN_EVIDENCE)


def is_search_finished(evidence: Tensor, level: Tensor, pyramid: Pyramid) -> Tensor:
    """Return whether a level coarser than `level`, which is complete, is good enough to stop."""
    is_past_peak = (evidence.argmax() < level) & (evidence.max() >= _MIN_FINAL_EVIDENCE)
    return pyramid.is_search & is_past_peak


def merge_levels(rows: Tensor, pyramid: Pyramid, model: ModelConfig) -> Tensor:
    """Return the frame's detections from the mapped `rows` of its tiles, by descending score."""
    finest = pyramid.levels.max()
    selected = torch.where(pyramid.is_search, compute_evidence(rows, pyramid).argmax(), finest)
    levels = rows[:, LEVEL].long()
    long_sides = torch.maximum(rows[:, 2] - rows[:, 0], rows[:, 3] - rows[:, 1])
    may_be_cut = long_sides * pyramid.scales[torch.minimum(levels + 1, finest)] > _get_overlap(
        model
    )
    rows = rows[(levels == selected) | ((levels < selected) & may_be_cut)]
    # A single tile has no duplicates, so each of its boxes is a group of its own.
    groups = torch.where(selected > 0, rows[:, LABEL].long(), torch.arange(rows.shape[0]))
    kept = batched_nms(rows[:, :4], rows[:, SCORE], groups, _NMS_IOU)
    return rows[kept[: model.max_detections or None], :LEVEL]


def _get_tile_size(model: ModelConfig) -> int:
    return model.tile_size or model.max_side


def _get_overlap(model: ModelConfig) -> float:
    return _OVERLAP_FRACTION * _get_tile_size(model)
