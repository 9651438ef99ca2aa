"""Classify the detections of one class as true positives, false positives or ignored."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from acclimate import _core
from acclimate.data.model import ANY_CLASS, Flags, Floats, Integers
from acclimate.data.table import BoxTable

# A detection that matches no object is ignored if this fraction of its area is in a crowd region.
IGNORED_COVER = 0.5
# kIgnored in csrc/metrics/matching.h.
_IGNORED = -2


@dataclass(frozen=True)
class Matching:
    """The detections that are not ignored, by descending score.

    `object_indices` holds the row of `ground_truth` that each matches, or -1 for a false positive.
    """

    detections: BoxTable
    ground_truth: BoxTable
    object_indices: Integers

    @property
    def true_positives(self) -> Flags:
        return self.object_indices >= 0

    @property
    def object_count(self) -> int:
        return int((~self.ground_truth.ignored).sum())

    @property
    def recall(self) -> Floats:
        return np.cumsum(self.true_positives) / self.object_count

    @property
    def precision(self) -> Floats:
        return np.cumsum(self.true_positives) / np.arange(1, len(self.object_indices) + 1)


def split_by_class(
    detections: BoxTable, ground_truth: BoxTable
) -> Iterator[tuple[int, BoxTable, BoxTable]]:
    """Yield each label that has objects, with its rows of both tables in their original order.

    Each class also gets the ground-truth regions that are ignored for every class.
    """
    labels = np.unique(ground_truth.labels[~ground_truth.ignored])

    def group_rows(table: BoxTable) -> list[Integers]:
        order = np.argsort(table.labels, kind="stable")
        starts, ends = np.searchsorted(table.labels[order], [labels, labels + 1])
        return [order[start:end] for start, end in zip(starts, ends, strict=True)]

    shared_rows = np.flatnonzero(ground_truth.labels == ANY_CLASS)
    for label, detection_rows, object_rows in zip(
        labels.tolist(), group_rows(detections), group_rows(ground_truth), strict=True
    ):
        rows = np.sort(np.concatenate([object_rows, shared_rows]))
        yield label, detections.select(detection_rows), ground_truth.select(rows)


def get_difficult_flags(ground_truth: BoxTable) -> Flags:
    """Return which rows are ignored single objects, as opposed to objects or crowd regions."""
    if ground_truth.difficult is None:
        return np.zeros(len(ground_truth), bool)
    return ground_truth.ignored & ground_truth.difficult


def match_detections(
    detections: BoxTable, ground_truth: BoxTable, iou: float = 0.5, skip_matched: bool = False
) -> Matching:
    """Match detections to objects by descending score, in each image.

    Args:
        detections: The scored boxes of one class.
        ground_truth: The boxes of that class, sorted by image.
        iou: The minimum IoU of a match.
        skip_matched: Whether a detection may match another object if its best one is already
            matched (Caltech), or is then a false positive (VOC).

    Returns:
        The matching, without the detections whose best match is difficult and without the
        unmatched ones that lie in a crowd region.
    """
    assert detections.scores is not None
    order = np.lexsort((-detections.scores, detections.images))
    object_indices = _core.match(
        detections.images[order],
        detections.boxes[order],
        ground_truth.images,
        ground_truth.boxes,
        ground_truth.ignored,
        get_difficult_flags(ground_truth),
        iou,
        IGNORED_COVER,
        skip_matched,
    )
    counted = np.flatnonzero(object_indices != _IGNORED)
    counted = counted[np.argsort(-detections.scores[order[counted]], kind="stable")]
    return Matching(detections.select(order[counted]), ground_truth, object_indices[counted])
