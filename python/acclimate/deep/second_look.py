"""The labeller's RoI heads, which spend a little more time on getting each box right."""

from typing import Any

import torch
from torch import Tensor
from torchvision.ops import batched_nms, clip_boxes_to_image

from acclimate.data.geometry import voted_corners
from acclimate.deep.ignoring import IgnoringRoIHeads

_VOTING_OVERLAP = 0.6

Shapes = list[tuple[int, int]]


class SecondLookRoIHeads(IgnoringRoIHeads):
    """Scores and moves each box again from where it first moved to. Overlapping boxes then vote."""

    def forward(
        self, features: Any, proposals: list[Tensor], shapes: Shapes, targets: Any = None
    ) -> Any:
        if self.training:
            return super().forward(features, proposals, shapes, targets)
        first, boxes = self._look(features, proposals, shapes)
        second, boxes = self._look(features, boxes, shapes)
        chances = (first * second).sqrt().split([len(some) for some in boxes])
        return [self._voted(*image) for image in zip(boxes, chances, strict=True)], {}

    def _look(
        self, features: Any, boxes: list[Tensor], shapes: Shapes
    ) -> tuple[Tensor, list[Tensor]]:
        """The chance of each class, and each box as the likeliest class moves it."""
        logits, moves = self.box_predictor(
            self.box_head(self.box_roi_pool(features, boxes, shapes))
        )
        chances = logits.softmax(dim=1)[:, 1:]
        moves = moves.unflatten(1, (-1, 4))[torch.arange(len(moves)), chances.argmax(dim=1) + 1]
        moved = self.box_coder.decode_single(moves, torch.cat(boxes)).split([len(b) for b in boxes])
        return chances, [clip_boxes_to_image(*image) for image in zip(moved, shapes, strict=True)]

    def _voted(self, boxes: Tensor, chances: Tensor) -> dict[str, Tensor]:
        scores, labels = chances.max(dim=1)
        real = (scores > self.score_thresh) & (boxes[:, 2:] > boxes[:, :2] + 1).all(dim=1)
        boxes, scores, labels = boxes[real], scores[real], labels[real] + 1
        kept = batched_nms(boxes, scores, labels, self.nms_thresh)[: self.detections_per_img]
        voted = voted_corners(boxes, scores, labels, kept, _VOTING_OVERLAP)
        return {"boxes": voted, "scores": scores[kept], "labels": labels[kept]}
