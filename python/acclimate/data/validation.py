"""Reject boxes that are written in another convention, and drop those that cannot be used."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from acclimate.data.model import Dataset, Floats, Sample
from acclimate.data.table import BoxTable
from acclimate.errors import AcclimateError

CORNER_BBOX_ADVICE = (
    "'bbox' probably holds x1, y1, x2, y2 instead of x, y, width, height; "
    "give --bbox-format xyxy, or xywh to read it as it is"
)

# Corners read as a size show as boxes that overflow the image by over this fraction of a side.
_MIN_OVERFLOW = 0.05
_MIN_OVERFLOWING_FRACTION = 0.1
_MIN_CORNER_FRACTION = 0.98


def _get_image_sizes(samples: Sequence[Sample], table: BoxTable) -> Floats:
    """Return the width and height of each row's image, or infinity if they are unknown."""
    sizes = np.array([(s.width or np.inf, s.height or np.inf) for s in samples]).reshape(-1, 2)
    return sizes.take(table.images, axis=0)


def check_box_convention(origin: str, samples: Sequence[Sample], *, check_corners: bool) -> None:
    """Raise `AcclimateError` if the boxes of `samples` are not in the pixels that their format has.

    With `check_corners`, also if a COCO `bbox` holds corners instead of a width and height.
    """
    table = BoxTable.of(samples)
    if not len(table):
        return
    low, high = table.boxes[:, :2], table.boxes[:, 2:]
    sides, sizes = high - low, _get_image_sizes(samples, table)
    example = samples[table.images[0]].name
    # BDD100K's inclusive corners add 1 to each side.
    if high.max() <= 2.1 and sizes.min() > 4 and (table.boxes % 1).any():
        raise AcclimateError(
            f"{origin}: every box lies within 2 pixels of the origin, as in {example}, so the "
            "values are probably fractions of the image; multiply them by its width and height"
        )
    if (inverted_count := int((sides < 0).any(axis=1).sum())) > max(2, len(table) / 4):
        raise AcclimateError(
            f"{origin}: {inverted_count} of {len(table)} boxes end before they start, so the "
            "values are probably in another convention, such as a size instead of a corner"
        )
    fits_as_corners = ((low >= -1) & (sides > low) & (sides <= sizes + 1)).all(axis=1)
    overflows = (high > sizes * (1 + _MIN_OVERFLOW)).any(axis=1)
    if (
        check_corners
        and fits_as_corners.mean() >= _MIN_CORNER_FRACTION
        and overflows.mean() >= _MIN_OVERFLOWING_FRACTION
    ):
        raise AcclimateError(
            f"{origin}: {overflows.sum()} of {len(table)} boxes end outside their image, and all "
            f"fit as corners, so {CORNER_BBOX_ADVICE}"
        )


def drop_invalid_boxes(dataset: Dataset) -> Dataset:
    """Return `dataset` without its empty, outside and repeated boxes, which `dropped` counts."""
    table = BoxTable.of(dataset.samples)
    low, high = table.boxes[:, :2], table.boxes[:, 2:]
    is_empty = (high <= low).any(axis=1)
    sizes = _get_image_sizes(dataset.samples, table)
    is_outside = ~is_empty & ((high <= 0) | (low >= sizes)).any(axis=1)
    rows = np.column_stack([table.images, table.boxes + 0.0, table.labels, table.ignored])
    first_indices = np.unique(rows.view(f"V{rows.shape[1] * rows.itemsize}"), return_index=True)[1]
    is_repeated = np.asarray(~(is_empty | is_outside))
    is_repeated[first_indices] = False

    reasons = {"with no area": is_empty, "outside the image": is_outside, "repeated": is_repeated}
    counts = Counter({reason: int(mask.sum()) for reason, mask in reasons.items()})
    is_invalid = np.asarray(is_empty | is_outside | is_repeated)
    samples = (
        table.select(~is_invalid).onto(dataset.samples) if is_invalid.any() else dataset.samples
    )
    return replace(dataset, samples=samples, dropped=dict(counts + Counter(dataset.dropped)))


def describe_dropped(dropped: Mapping[str, int]) -> str:
    """Return the counts of `Dataset.dropped` as one phrase."""
    return ", ".join(
        f"{count} {reason}" if reason.startswith("images") else f"{count} boxes {reason}"
        for reason, count in dropped.items()
    )
