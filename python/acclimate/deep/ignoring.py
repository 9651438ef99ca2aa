"""torchvision's samplers, changed so that an ignored region is never taken for background.

A target dictionary holds `ignored`, an (N, 4) tensor, beside `boxes` and `labels`.
"""

from typing import Any

import torch
from torch import Tensor
from torchvision.models.detection.retinanet import RetinaNetHead
from torchvision.models.detection.roi_heads import RoIHeads
from torchvision.models.detection.rpn import RegionProposalNetwork
from torchvision.ops import box_iou

from acclimate.data.geometry import areas, shared_areas
from acclimate.metrics.matching import IGNORED_COVER

Target = dict[str, Tensor]

_RPN_UNSAMPLED = -1
_MATCHED_BACKGROUND, _MATCHED_NEITHER = -1, -2


def covered(boxes: Tensor, regions: Tensor) -> Tensor:
    """Which boxes lie half or more inside one of the regions."""
    return torch.ge(shared_areas(regions, boxes), IGNORED_COVER * areas(boxes)).any(dim=0)


class IgnoringProposalNetwork(RegionProposalNetwork):
    def assign_targets_to_anchors(
        self, anchors: list[Tensor], targets: list[Target]
    ) -> tuple[list[Tensor], list[Tensor]]:
        labels, matched = super().assign_targets_to_anchors(anchors, targets)
        for label, boxes, target in zip(labels, anchors, targets, strict=True):
            label.masked_fill_((label == 0) & covered(boxes, target["ignored"]), _RPN_UNSAMPLED)
        return labels, matched


class IgnoringRoIHeads(RoIHeads):
    def select_training_samples(self, proposals: list[Tensor], targets: list[Target]) -> Any:
        kept = []
        for boxes, target in zip(proposals, targets, strict=True):
            on_object = box_iou(boxes, target["boxes"]) >= self.proposal_matcher.high_threshold
            kept.append(boxes[on_object.any(dim=1) | ~covered(boxes, target["ignored"])])
        return super().select_training_samples(kept, targets)


class IgnoringRetinaNetHead(RetinaNetHead):
    def compute_loss(
        self,
        targets: list[Target],
        outputs: dict[str, Tensor],
        anchors: list[Tensor],
        matches: list[Tensor],
    ) -> Any:
        for match, boxes, target in zip(matches, anchors, targets, strict=True):
            unknown = (match == _MATCHED_BACKGROUND) & covered(boxes, target["ignored"])
            match.masked_fill_(unknown, _MATCHED_NEITHER)
        return super().compute_loss(targets, outputs, anchors, matches)
