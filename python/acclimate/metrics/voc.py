"""PASCAL VOC average precision."""

from collections.abc import Sequence

import numpy as np

from acclimate.data.model import Floats, Sample
from acclimate.data.table import BoxTable
from acclimate.metrics.matching import Matching, match_detections, split_by_class


def _compute_precision_envelope(matching: Matching) -> Floats:
    """Return, for each detection, the maximum precision at its rank or a later one."""
    return np.maximum.accumulate(matching.precision[::-1])[::-1]


def compute_area_ap(matching: Matching) -> float:
    """Return the area under the interpolated precision-recall curve (VOC 2010 onward)."""
    envelope = _compute_precision_envelope(matching)
    return float(envelope[matching.true_positives].sum() / matching.object_count)


def interpolate_precision(matching: Matching, recalls: Floats) -> Floats:
    """Return the interpolated precision at each of `recalls`, or 0 where it is never reached."""
    envelope: Floats = np.append(_compute_precision_envelope(matching), 0)
    return envelope[np.searchsorted(matching.recall, recalls)]


def compute_eleven_point_ap(matching: Matching) -> float:
    """Return the mean interpolated precision at recall 0, 0.1, ..., 1 (VOC 2007)."""
    return float(interpolate_precision(matching, np.arange(11) / 10).mean())


def mean_ap(detections: Sequence[Sample], ground_truth: Sequence[Sample]) -> float:
    """Return the mean AP50 for two lists of the same images, or 0 if there is no object."""
    classes = split_by_class(BoxTable.of(detections), BoxTable.of(ground_truth))
    values = [compute_area_ap(match_detections(boxes, objects)) for _, boxes, objects in classes]
    return float(np.mean(values or 0))
