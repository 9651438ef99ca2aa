"""The boxes of many images in one table, which whole-array operations can work on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from acclimate.data.model import ANY_CLASS, Flags, Floats, Integers, Sample


@dataclass(frozen=True, eq=False)
class BoxTable:
    """One row for each box. `images` holds the number of its image."""

    images: Integers
    boxes: Floats
    labels: Integers
    ignored: Flags
    scores: Floats | None = None
    difficult: Flags | None = None

    @classmethod
    def of(cls, samples: Sequence[Sample]) -> BoxTable:
        scores = [sample.scores for sample in samples if sample.scores is not None]
        difficult = None
        if any(sample.difficult is not None for sample in samples):
            difficult = np.concatenate(
                [np.zeros_like(s.ignored) if s.difficult is None else s.difficult for s in samples]
            )
        return cls(
            np.repeat(np.arange(len(samples)), [len(sample.boxes) for sample in samples]),
            np.concatenate([np.zeros((0, 4)), *(sample.boxes for sample in samples)]),
            np.concatenate([np.zeros(0, np.int64), *(sample.labels for sample in samples)]),
            np.concatenate([np.zeros(0, bool), *(sample.ignored for sample in samples)]),
            np.concatenate(scores) if scores and len(scores) == len(samples) else None,
            difficult,
        )

    def __len__(self) -> int:
        return len(self.images)

    def select(self, keep: Flags | Integers) -> BoxTable:
        columns = vars(self).items()
        return replace(self, **{name: v[keep] for name, v in columns if v is not None})

    def of_class(self, label: int) -> BoxTable:
        return self.select(np.flatnonzero((self.labels == label) | (self.labels == ANY_CLASS)))

    def onto(self, images: Sequence[Sample]) -> list[Sample]:
        """Each image with its rows of this table in place of its boxes."""
        rows = self.select(np.argsort(self.images, kind="stable"))
        ends = pairwise(np.searchsorted(rows.images, np.arange(len(images) + 1)).tolist())
        return [
            Sample(
                *(s.name, s.path, s.width, s.height),
                *(rows.boxes[a:b], rows.labels[a:b], rows.ignored[a:b]),
                None if rows.scores is None else rows.scores[a:b],
                difficult=None if rows.difficult is None else rows.difficult[a:b],
                pixel_range=s.pixel_range,
            )
            for s, (a, b) in zip(images, ends, strict=True)
        ]
