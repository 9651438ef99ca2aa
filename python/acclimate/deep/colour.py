"""Give one domain's pixels the mean and covariance of another's."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from acclimate.data import Dataset
from acclimate.data.images import open_sample
from acclimate.data.model import Floats

_IMAGES, _SIDE = 200, 48
_NOISE = 1e-4  # a variance that keeps a grey domain's covariance invertible


def _statistics(domain: Dataset) -> tuple[Floats, Floats]:
    images = (open_sample(s) for s in domain.samples[:: 1 + len(domain) // _IMAGES])
    picked = [np.asarray(i.resize((_SIDE, _SIDE), Image.Resampling.NEAREST)) for i in images]
    pixels = np.reshape(picked, (-1, 3)) / 127.5 - 1
    return pixels.mean(axis=0), np.cov(pixels.T) + _NOISE * np.eye(3)


def _power(symmetric: Floats, exponent: float) -> Floats:
    values, vectors = np.linalg.eigh(symmetric)
    result: Floats = vectors * values**exponent @ vectors.T
    return result


class ColourMatch(nn.Module):
    """Of the linear maps that do so, the one that moves colours least. Pixels run from -1 to 1."""

    def __init__(self, source: Dataset, target: Dataset) -> None:
        super().__init__()
        (source_mean, source_spread), (mean, spread) = _statistics(source), _statistics(target)
        root, inverse_root = _power(source_spread, 0.5), _power(source_spread, -0.5)
        matrix = inverse_root @ _power(root @ spread @ root, 0.5) @ inverse_root
        self.matrix = nn.Buffer(torch.tensor(matrix).float()[..., None, None])
        self.shift = nn.Buffer(torch.tensor(mean - matrix @ source_mean).float()[:, None, None])

    def convert_image(self, image: Image.Image) -> Image.Image:
        """Apply the map to an 8-bit RGB image."""
        matrix = self.matrix.flatten(1)
        offset = 127.5 * (self.shift.flatten() + 1 - matrix.sum(dim=1))
        return image.convert("RGB", tuple(torch.column_stack([matrix, offset]).flatten().tolist()))

    def forward(self, images: Tensor) -> Tensor:
        # A sum of products, which mixed precision leaves in float32.
        return ((self.matrix * images[:, None]).sum(dim=2) + self.shift).clamp(-1, 1)
