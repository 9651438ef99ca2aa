"""Crowd a training view with objects cut from other images.

A source with lone objects never shows one hiding another, and self-training cannot teach what the
detector never finds.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageOps

from acclimate.data import Sample
from acclimate.data.geometry import areas, shared_areas
from acclimate.data.images import open_sample

_MOST_HIDDEN = 0.6
_MOST_ENLARGED = 2.5
_LEAST_SIDE = 8


def _soft_edges(width: int, height: int) -> Image.Image:
    """A mask that fades out, so that the seam does not give the box away."""
    across, down = (np.minimum(np.arange(n) + 1, n - np.arange(n)) / n for n in (width, height))
    return Image.fromarray(
        (255 * np.outer((12 * down).clip(0, 1), (12 * across).clip(0, 1))).astype(np.uint8)
    )


def paste_neighbour(view: Image.Image, labels: Sample, donor: Sample, rng: Generator) -> Sample:
    """Draw one of the donor's objects on `view`, beside one of its own. Returns the new labels."""
    hosts, guests = labels.boxes[~labels.ignored], np.flatnonzero(~donor.ignored)
    if not len(hosts) or not len(guests):
        return labels
    host, guest = hosts[rng.integers(len(hosts))], rng.choice(guests)
    cut = donor.boxes[guest].clip(0, [donor.width, donor.height] * 2)
    cut_width, cut_height = np.maximum(cut[2:] - cut[:2], 1)
    scale = min((host[3] - host[1]) * rng.uniform(0.8, 1.4) / cut_height, _MOST_ENLARGED)
    width, height = round(cut_width * scale), round(cut_height * scale)
    overlap = rng.uniform(-0.1, 0.6) * min(width, host[2] - host[0])
    left = round(host[2] - overlap if rng.random() < 0.5 else host[0] + overlap - width)
    top = round(host[3] + (rng.uniform(-0.05, 0.25) - 1) * height)
    box = np.array([left, top, left + width, top + height], float)

    boxes = labels.boxes
    hidden = shared_areas(box[None], boxes) > _MOST_HIDDEN * areas(boxes)
    if hidden.any() or min(width, height) < _LEAST_SIDE or max(width, height) > max(view.size):
        return labels
    patch = open_sample(donor).resize((width, height), Image.Resampling.BILINEAR, tuple(cut))
    patch = ImageOps.mirror(patch) if rng.random() < 0.5 else patch
    view.paste(patch, (left, top), _soft_edges(width, height))
    return replace(
        labels,
        boxes=np.vstack([boxes, box]),
        labels=np.append(labels.labels, donor.labels[guest]),
        ignored=np.append(labels.ignored, False),
        scores=None,
        difficult=None,
    )
