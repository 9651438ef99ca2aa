"""Limits on proposals and detections that grow with the objects in each image.

Every tensor function here is traced into ONNX, so none branches on tensor values.
"""

import copy
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from torchvision.models.detection.rpn import RegionProposalNetwork
from torchvision.ops import batched_nms, clip_boxes_to_image, remove_small_boxes

from acclimate.deep.config import ModelConfig
from acclimate.deep.ignoring import IgnoringProposalNetwork
from acclimate.deep.tiling import CONFIDENT_SCORE, SCORE

DEFAULT_DETECTIONS = 100
MAX_TILE_DETECTIONS = 2000
# A limit grows to this multiple of the confident anchors, proposals or detections.
_GROWTH_FACTOR = 3
_CONFIDENT_OBJECTNESS = 0.7
_MAX_LEVEL_ANCHORS = 8000
_PROPOSALS_PER_DETECTION = 2


class AdaptiveProposalNetwork(IgnoringProposalNetwork):
    """In inference, raises torchvision's two limits for an image with many confident anchors."""

    def filter_proposals(
        self, proposals: Tensor, objectness: Tensor, image_shapes: Any, anchor_counts: list[int]
    ) -> Any:
        if self.training:
            return super().filter_proposals(proposals, objectness, image_shapes, anchor_counts)
        results = [
            self._filter_image(boxes, logits, shape, anchor_counts)
            for boxes, logits, shape in zip(
                proposals, objectness.reshape(len(proposals), -1), image_shapes, strict=True
            )
        ]
        return [boxes for boxes, _ in results], [scores for _, scores in results]

    def _filter_image(
        self, boxes: Tensor, logits: Tensor, shape: Any, anchor_counts: list[int]
    ) -> tuple[Tensor, Tensor]:
        level_boxes, level_scores, levels = [], [], []
        pairs = zip(boxes.split(anchor_counts), logits.split(anchor_counts), strict=True)
        for level, (anchors, level_logits) in enumerate(pairs):
            scores = level_logits.sigmoid()
            count = _grow_limit(self.pre_nms_top_n(), scores, _CONFIDENT_OBJECTNESS)
            top = level_logits.topk(scores[:count][:_MAX_LEVEL_ANCHORS].shape[0]).indices
            level_boxes.append(anchors[top])
            level_scores.append(scores[top])
            levels.append(torch.full_like(top, level))
        boxes, scores = clip_boxes_to_image(torch.cat(level_boxes), shape), torch.cat(level_scores)
        kept = remove_small_boxes(boxes, self.min_size)
        kept = kept[scores[kept] >= self.score_thresh]
        kept = kept[
            batched_nms(boxes[kept], scores[kept], torch.cat(levels)[kept], self.nms_thresh)
        ]
        kept = kept[: _grow_limit(self.post_nms_top_n(), scores[kept], _CONFIDENT_OBJECTNESS)]
        return boxes[kept], scores[kept]


def get_base_limit(network: nn.Module, model: ModelConfig) -> int:
    """Return how many detections each tile keeps, however low their scores are."""
    own_limit = _get_own_limit(network) or DEFAULT_DETECTIONS
    is_set = model.base_detections != DEFAULT_DETECTIONS
    return model.max_detections or (model.base_detections if is_set else own_limit)


def get_max_limit(network: nn.Module, model: ModelConfig) -> int:
    """Return the most detections that one tile can keep."""
    return model.max_detections or max(MAX_TILE_DETECTIONS, get_base_limit(network, model))


def apply_limit(rows: Tensor, base_limit: int) -> Tensor:
    """Return the first `base_limit` of a tile's ranked `rows`, or more if many are confident."""
    return rows[: _grow_limit(base_limit, rows[:, SCORE], CONFIDENT_SCORE)]


def copy_with_limits(network: nn.Module, model: ModelConfig) -> nn.Module:
    """Return a copy of `network` that shares its weights and leaves the cut to `apply_limit`."""
    base_limit, max_limit = get_base_limit(network, model), get_max_limit(network, model)
    is_raised = base_limit > (_get_own_limit(network) or base_limit)
    proposal_count = _PROPOSALS_PER_DETECTION * base_limit if is_raised else 0
    limited = _copy_limit_holders(network)
    module: Any
    for module in filter(_has_limits, limited.modules()):
        if isinstance(module, RegionProposalNetwork):
            # torchvision takes these in the constructor only.
            for top_n, factor in ((module._pre_nms_top_n, 2), (module._post_nms_top_n, 1)):
                top_n["testing"] = max(top_n["testing"], factor * proposal_count)
            continue
        module.detections_per_img = max_limit
        if hasattr(module, "topk_candidates"):
            module.topk_candidates = max(module.topk_candidates, 4 * proposal_count)
    return limited


def _grow_limit(base_limit: int, scores: Tensor, confident_score: float) -> Tensor:
    return (_GROWTH_FACTOR * (scores >= confident_score).sum()).clamp(min=base_limit)


def _has_limits(module: nn.Module) -> bool:
    return isinstance(module, RegionProposalNetwork) or "detections_per_img" in vars(module)


def _get_own_limit(network: nn.Module) -> int | None:
    limits = (vars(module).get("detections_per_img") for module in network.modules())
    return next(filter(None, limits), None)


def _copy_limit_holders(network: nn.Module) -> nn.Module:
    """Copy the modules that hold limits and their parents, and share everything else."""
    modules = dict(network.named_modules())
    holders = [name.split(".") for name, module in modules.items() if _has_limits(module)]
    copied = {".".join(path[:depth]) for path in holders for depth in range(len(path) + 1)}
    others = (module for name, module in modules.items() if name not in copied)
    shared = chain(others, *(modules[name].parameters(recurse=False) for name in copied))
    return copy.deepcopy(network, {id(part): part for part in shared})
