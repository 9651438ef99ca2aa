"""RoIAlign as a weighted gather of whole feature vectors.

torchvision's CPU kernel goes back through one channel at a time, which takes half of a training
step. A gather over channels-last features gives the same values, with a vectorised backward pass.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag
from torchvision.ops import MultiScaleRoIAlign
from torchvision.ops.poolers import LevelMapper

from acclimate import _core

_OCTAVES = (2, 3, 4, 5)


class _Gather(torch.autograd.Function):
    """Weighted sums of a table's rows. torch's own backward pass would sort every index first."""

    @staticmethod
    def forward(context: Any, table: Tensor, index: Tensor, weights: Tensor) -> Tensor:
        context.places = index.numpy(), weights.numpy(), len(table)
        return embedding_bag(index, table, mode="sum", per_sample_weights=weights)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return torch.from_numpy(_core.scatter_rows(gradient.numpy(), *context.places)), None, None


def _taps(low: Tensor, high: Tensor, size: Tensor, bins: int, points: int) -> tuple[Tensor, Tensor]:
    """Along one axis: the cells that each bin reads, and their weights, as (RoI, bin, tap)."""
    size = size[:, None]
    steps = (torch.arange(bins * points) + 0.5) / (bins * points)
    position = low[:, None] + steps * (high - low).clamp(min=1)[:, None]
    inside = (position >= -1) & (position <= size)
    position = torch.minimum(position.clamp(min=0), size - 1)
    before = position.floor()
    cells = torch.stack([before, torch.minimum(before + 1, size - 1)], dim=-1).long()
    weights = torch.stack([1 - (position - before), position - before], dim=-1) * inside[..., None]
    return cells.view(-1, bins, 2 * points), weights.view(-1, bins, 2 * points) / points


class GatherRoIAlign(MultiScaleRoIAlign):
    """Pools levels of strides 4 to 32. It gathers on a CPU, and else is torchvision's module.

    Each box is first widened by `context` of its size on every side.
    """

    context = 0.0

    def __init__(self, *settings: Any, **options: Any) -> None:
        super().__init__(*settings, **options)
        # torchvision would guess these from the first image, wrongly for a very small one.
        self.scales = [0.5**octave for octave in _OCTAVES]
        self.map_levels = LevelMapper(
            _OCTAVES[0], _OCTAVES[-1], self.canonical_scale, self.canonical_level
        )

    def forward(
        self, x: dict[str, Tensor], boxes: list[Tensor], image_shapes: list[tuple[int, int]]
    ) -> Tensor:
        boxes = [box + self.context * (box - box[:, [2, 3, 0, 1]]) for box in boxes]
        maps = [x[name] for name in self.featmap_names]
        if torch.onnx.is_in_onnx_export() or maps[0].device.type != "cpu":
            pooled: Tensor = super().forward(x, boxes, image_shapes)
            return pooled

        level = self.map_levels(boxes)
        rois = torch.cat(boxes) * torch.tensor(self.scales)[level, None]
        image = torch.repeat_interleave(torch.tensor([len(b) for b in boxes]))
        heights, widths = torch.tensor([m.shape[2:] for m in maps]).T
        rows_before = (len(boxes) * heights * widths).cumsum(0) - len(boxes) * heights * widths
        height, width = heights[level], widths[level]
        origin = rows_before[level] + image * height * width

        bins, points = self.output_size[0], self.sampling_ratio
        ys, y_weights = _taps(rois[:, 1], rois[:, 3], height, bins, points)
        xs, x_weights = _taps(rois[:, 0], rois[:, 2], width, bins, points)
        ys = origin[:, None, None] + ys * width[:, None, None]
        index = (ys[:, :, None, :, None] + xs[:, None, :, None, :]).flatten(3).flatten(0, 2)
        weights = (y_weights[:, :, None, :, None] * x_weights[:, None, :, None, :]).view_as(index)
        table = torch.cat([m.permute(0, 2, 3, 1).flatten(0, 2) for m in maps])
        sums: Tensor = _Gather.apply(table, index, weights)
        return sums.view(len(rois), bins, bins, table.shape[1]).permute(0, 3, 1, 2)
