"""What each target image teaches, given the detector's detections and perhaps the labeller's."""

from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torchvision.ops import batched_nms, box_iou

from acclimate.data import Sample
from acclimate.data.geometry import areas, shared_areas, voted_corners
from acclimate.data.model import Floats
from acclimate.deep.config import CurriculumConfig

_SAME_OBJECT, _ELSEWHERE = 0.5, 0.1
_VOTING_OVERLAP = 0.55
# A box that lies this far inside a surer one is often a part of it, and loses this much.
_NESTED, _NESTED_LOSS = 0.8, 0.3
_MOST_REPEATS = 6


@dataclass(frozen=True, eq=False)
class Lesson(Sample):
    """Pseudo-labels, and the boxes where the detector sees an object and was overruled."""

    false_alarms: Floats = field(default_factory=lambda: np.zeros((0, 4)))

    @property
    def repeats(self) -> int:
        """Its weight among images. Were they equal, a lone false label would fill many crops."""
        return min(_MOST_REPEATS, int((~self.ignored).sum()) + len(self.false_alarms))


@dataclass(frozen=True)
class Opinion:
    """The labeller's detections in one image, and its `say`, from 0 to 1, in each class."""

    found: Sample
    say: Floats


def overlaps(first: Floats, second: Floats) -> Floats:
    return np.asarray(box_iou(torch.from_numpy(first).double(), torch.from_numpy(second).double()))


def support(boxes: Sample, found: Sample) -> Floats:
    """For each of `boxes`, the best score in `found` for that object and class, or else 0."""
    same = overlaps(boxes.boxes, found.boxes) >= _SAME_OBJECT
    same &= boxes.labels[:, None] == found.labels
    return np.asarray((same * _scores(found)).max(axis=1, initial=0))


def lesson(own: Sample, second: Opinion | None, config: CurriculumConfig) -> Lesson:
    """Confident detections become labels, uncertain ones ignored regions, and the rest nothing."""
    least = config.least_score
    kept = (own if second is None else _doubting_parts(_fused(own, second))).above(least)
    claimed = own.above(least).boxes
    overruled = overlaps(claimed, kept.boxes).max(axis=1, initial=0) < _ELSEWHERE
    labels = replace(kept, ignored=_scores(kept) < config.confident)
    return Lesson(**vars(labels), false_alarms=claimed[overruled])


def _scores(found: Sample) -> Floats:
    assert found.scores is not None
    return found.scores


def _fused(own: Sample, second: Opinion) -> Sample:
    """One box for each object, with the weighted mean of the two models' scores and corners."""
    theirs = second.found
    boxes, labels = (
        np.vstack([theirs.boxes, own.boxes], dtype=float),
        np.append(theirs.labels, own.labels),
    )
    weights = np.append(second.say[theirs.labels], 1 - second.say[own.labels])
    votes = weights * np.append(_scores(theirs), _scores(own))
    scores = votes + (1 - weights) * np.append(support(theirs, own), support(own, theirs))
    scores = np.where(votes > 0, scores, 0)  # a model with no say must not displace a box
    kept = batched_nms(*map(torch.from_numpy, (boxes, scores, labels)), _SAME_OBJECT).numpy()
    kept = kept[scores[kept] > 0]
    voted = voted_corners(boxes, votes, labels, kept, _VOTING_OVERLAP)
    nothing_ignored = np.zeros(len(kept), bool)
    return replace(
        own, boxes=voted, labels=labels[kept], scores=scores[kept], ignored=nothing_ignored
    )


def _doubting_parts(found: Sample) -> Sample:
    boxes, scores = found.boxes, _scores(found)
    nested = shared_areas(boxes, boxes) > _NESTED * np.minimum.outer(areas(boxes), areas(boxes))
    surer = (scores > scores[:, None]) & (found.labels == found.labels[:, None])
    rival = (nested * surer * scores).max(axis=1, initial=0)
    return replace(found, scores=scores * (1 - _NESTED_LOSS * rival))
