"""Choose one input scale for all frames of a size, from the detections in a few of them."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from PIL import Image

from acclimate.data import Sample
from acclimate.data.images import read_ahead
from acclimate.data.model import evenly
from acclimate.deep.config import ModelConfig
from acclimate.deep.inference import Predictor
from acclimate.deep.scaling import SIZE_TOLERANCE, get_scale_range, is_scale_unknown
from acclimate.deep.tiling import compute_evidence
from acclimate.errors import AcclimateError

log = logging.getLogger(__name__)

PROBE_COUNT = 8
_MIN_AGREEMENT = 0.75
# Neighbouring levels often find the same objects, so a frame agrees with any level that has this
# fraction of its best evidence.
_MIN_EVIDENCE_FRACTION = 0.25


class ScaleVote(NamedTuple):
    """The scale with the most evidence, and the weighted fraction of frames that agree with it."""

    scale: float
    agreement: float


def group_by_frame_size(samples: Iterable[Sample]) -> dict[int, list[Sample]]:
    """Return `samples` by the largest long side of each group of similar frame sizes."""
    groups, group_side = defaultdict(list), 0
    for sample in sorted(samples, key=lambda s: max(s.width, s.height), reverse=True):
        side = max(sample.width, sample.height)
        if not group_side or side * SIZE_TOLERANCE <= group_side:
            group_side = side
        groups[group_side].append(sample)
    return groups


def group_unknown_scales(samples: Iterable[Sample], model: ModelConfig) -> dict[int, list[Sample]]:
    """As `group_by_frame_size`, for the samples whose input scale `model` does not give."""
    return group_by_frame_size(s for s in samples if is_scale_unknown(s.width, s.height, model))


def find_agreed_scales(predictor: Predictor, samples: Sequence[Sample]) -> list[tuple[int, float]]:
    """Return a `frame_scales` entry for each frame size that has many frames, if they agree."""
    entries = []
    for side, group in group_unknown_scales(samples, predictor.model).items():
        if len(group) > PROBE_COUNT:
            # The caller reports an unreadable image when it gets to it.
            decoded = (pixels for _, pixels in read_ahead(evenly(group, PROBE_COUNT)))
            probes = (Image.fromarray(p) for p in decoded if not isinstance(p, AcclimateError))
            vote = vote_on_scale(predictor, probes, side)
            if vote.agreement >= _MIN_AGREEMENT:
                log.info("Frames of %d px are detected at scale %.3g", side, vote.scale)
                entries.append((side, vote.scale))
    return entries


def vote_on_scale(predictor: Predictor, probes: Iterable[Image.Image], side: int) -> ScaleVote:
    """Search each of `probes` at a long side of `side`, and pool their evidence."""
    evidences = []
    for image in probes:
        size = [max(1, length * side // max(image.size)) for length in image.size]
        rows, pyramid = predictor.scan_pyramid(image.resize(size))
        evidences.append(compute_evidence(rows, pyramid))
    if not any(evidence.any() for evidence in evidences):
        return ScaleVote(get_scale_range(side, predictor.model).default, 0)
    table = torch.stack(evidences)
    level = int(table.sum(dim=0).argmax())
    best = table.amax(dim=1)
    weights = best.clamp(max=0.5)  # one confident detection earns a full vote
    agreement = weights[table[:, level] >= _MIN_EVIDENCE_FRACTION * best].sum() / weights.sum()
    return ScaleVote(pyramid.scales[level].item(), agreement.item())
