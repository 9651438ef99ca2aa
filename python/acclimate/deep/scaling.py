"""The input scale: the factor from a frame's pixels to the network's.

The tensor functions here are traced into ONNX, so they do not branch on tensor values.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from acclimate.data.model import Dataset, Floats
from acclimate.deep.config import ModelConfig

# Frame sides within this ratio count as one frame size.
SIZE_TOLERANCE = 1.25
# A run that does not record `frame_side` is assumed to have seen frames of at least this size.
_MIN_ASSUMED_FRAME_SIDE = 640


class ScaleRange[T](NamedTuple):
    """The input scales of one frame size. They differ if the frame is larger than in training.

    Its objects may then have grown with the frame (`minimum`), or kept their size (`maximum`).
    """

    minimum: T
    default: T
    maximum: T


def compute_scale_range(long_side: Tensor, model: ModelConfig) -> ScaleRange[Tensor]:
    """Return the input scales for frames with a float64 `long_side`."""
    one = torch.ones_like(long_side)
    default = torch.minimum(one, one * model.max_side / long_side)
    frame_side = model.frame_side or model.max_side
    training_scale = min(1, model.max_side / frame_side)
    known_side = model.frame_side or max(model.max_side, _MIN_ASSUMED_FRAME_SIDE)
    is_larger = long_side > SIZE_TOLERANCE * known_side
    scales = [
        torch.where(is_larger, one * (frame_side * training_scale) / long_side, default),
        default,
        torch.where(is_larger, one * training_scale, default),
    ]
    if model.scale:
        scales = [one * model.scale] * 3
    for side, scale in model.frame_scales:
        matches = (long_side <= side) & (long_side * SIZE_TOLERANCE > side)
        stored = torch.minimum(one * max(1, scale), one * (side * scale) / long_side)
        scales = [torch.where(matches, stored, value) for value in scales]
    return ScaleRange(*scales)


@lru_cache(maxsize=1024)
def get_scale_range(long_side: int, model: ModelConfig) -> ScaleRange[float]:
    """Return `compute_scale_range` as Python numbers."""
    scales = compute_scale_range(torch.tensor(long_side, dtype=torch.float64), model)
    return ScaleRange(*(scale.item() for scale in scales))


def is_scale_unknown(width: int, height: int, model: ModelConfig) -> bool:
    """Return whether the input scale of a `width` x `height` frame has to be searched for."""
    scales = get_scale_range(max(width, height), model)
    return scales.maximum > scales.minimum


def get_input_scale(width: int, height: int, model: ModelConfig) -> float:
    """Return the default input scale of a `width` x `height` frame."""
    return get_scale_range(max(width, height), model).default


def get_input_size(width: int, height: int, model: ModelConfig) -> tuple[int, int]:
    """Return the size of a `width` x `height` frame at its default input scale."""
    scale = get_input_scale(width, height, model)
    return max(1, round(width * scale)), max(1, round(height * scale))


def compute_object_sizes(dataset: Dataset, model: ModelConfig) -> Floats:
    """Return the (N, 2) widths and heights of the objects of `dataset` at the input scale."""
    return np.concatenate(
        [
            (s.boxes[:, 2:] - s.boxes[:, :2])[~s.ignored]
            * get_input_scale(s.width, s.height, model)
            for s in dataset.samples
        ]
    )


def resize_to_input_scale(image: Image.Image, model: ModelConfig) -> Image.Image:
    """Return `image` at its default input scale."""
    return image.resize(get_input_size(*image.size, model), Image.Resampling.BILINEAR)
