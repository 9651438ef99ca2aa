"""Sums on (N, 4) boxes that hold for NumPy arrays and torch tensors alike."""

from typing import Any

type Array = Any


def areas(boxes: Array) -> Any:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def shared_areas(first: Array, second: Array) -> Any:
    """The area that each of `first` has in common with each of `second`."""
    low = first[:, None, :2].clip(second[:, :2], None)
    sides = (first[:, None, 2:].clip(None, second[:, 2:]) - low).clip(0, None)
    return sides[..., 0] * sides[..., 1]


def voted_corners(boxes: Array, votes: Array, labels: Any, kept: Any, least_overlap: float) -> Any:
    """Each `kept` box as the weighted mean of the boxes of its class that overlap it."""
    shared = shared_areas(boxes[kept], boxes)
    close = shared >= least_overlap * (areas(boxes[kept])[:, None] + areas(boxes) - shared)
    weights = ((close & (labels[kept, None] == labels)) * votes)[..., None]
    # Not a matrix product, which mixed precision would round by whole pixels.
    return (weights * boxes).sum(1) / weights.sum(1)
