"""A second opinion on the target, from a detector whose frozen features span both domains.

Self-training cannot teach what a detector never finds. The labeller learns from source labels
alone, and is thrown away once it has labelled the target.
"""

import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np
from torch import nn

from acclimate.data import Dataset, Sample, read_detections
from acclimate.data.model import Floats, evenly
from acclimate.deep import runs
from acclimate.deep.augmentation import Augmentation
from acclimate.deep.config import Config
from acclimate.deep.detector import DeepDetector
from acclimate.deep.labelling import label_images
from acclimate.deep.lessons import Opinion, support
from acclimate.deep.networks import build_labeller
from acclimate.deep.scaling import compute_object_sizes
from acclimate.deep.session import Session
from acclimate.deep.trainer import Trainer, cosine

log = logging.getLogger(__name__)

_FAINT = 0.15
# A labeller whose mean score on source objects is this good has this weight against the detector.
_GOOD_SCORE, _MOST_SAY = 0.7, 0.75
_PROBE_IMAGES, _LEAST_IN_CLASS = 24, 5
_TOKENS_ACROSS_OBJECT, _LEAST_TOKENS = 4, 2


def labeller_for(source: Dataset, config: Config) -> nn.Module:
    """The untrained labeller, with tokens only as fine as the source's small objects need."""
    small = np.quantile(np.sqrt(compute_object_sizes(source, config.model).prod(axis=1)), 0.1)
    wanted = max(_LEAST_TOKENS, math.ceil(32 * _TOKENS_ACROSS_OBJECT / small))
    own = config.labeller
    fitted = own.model_copy(update={"tokens_per_32_pixels": min(own.tokens_per_32_pixels, wanted)})
    return build_labeller(config.model, fitted, len(source.classes))


def second_opinion(
    session: Session, network: nn.Module, source: Dataset, target: Dataset, run: Path
) -> list[Opinion]:
    """What the labeller makes of each target image. Its detections are kept in the `run`."""
    probe = _showing_each_class(source)
    if not (run / runs.LABELLER).is_file():
        session, labeller = _trained(session, network, source)
        for name, images in ((runs.LABELLER_PROBE, probe), (runs.LABELLER, target.samples)):
            session.keep(name, Dataset(detect_all(session, labeller, images), source.classes))
        session.end_stage()
    say = earned_say(probe, read_detections(run / runs.LABELLER_PROBE))
    for name in compress(source.classes, say < _MOST_SAY / 2):
        log.warning("The labeller finds little of %s in the source, so it has little say", name)
    return [Opinion(found, say) for found in read_detections(run / runs.LABELLER).samples]


def earned_say(truth: Sequence[Sample], found: Dataset) -> Floats:
    """The labeller's weight in each class: one that misses source objects may not overrule."""
    objects = [sample.select(~sample.ignored) for sample in truth]
    labels = np.concatenate([sample.labels for sample in objects])
    scores = np.concatenate([support(*pair) for pair in zip(objects, found.samples, strict=True)])
    totals, counts = (np.bincount(labels, w, len(found.classes)) for w in (scores, None))
    return np.asarray(_MOST_SAY * np.minimum(1, totals / counts.clip(1) / _GOOD_SCORE))


def detect_all(session: Session, detector: DeepDetector, images: Sequence[Sample]) -> list[Sample]:
    """Each image with its detections, down to those that only count beside another model's."""
    least = min(_FAINT, session.config.curriculum.least_score)
    return label_images(session, detector, images, least)


def _showing_each_class(source: Dataset) -> list[Sample]:
    showing = defaultdict(list)
    for index, sample in enumerate(source.samples):
        for label in set(sample.labels[~sample.ignored].tolist()):
            showing[label].append(index)
    each = max(_LEAST_IN_CLASS, _PROBE_IMAGES // len(source.classes))
    chosen = sorted({index for indices in showing.values() for index in evenly(indices, each)})
    # Numbered, as several sources may share a file name and a COCO file may not.
    return [replace(source.samples[i], name=str(i)) for i in chosen]


def _trained(session: Session, network: nn.Module, source: Dataset) -> tuple[Session, DeepDetector]:
    """The labeller, and the session with its settings."""
    own = session.config.labeller
    changes = {"batch_size": own.batch_size, "accumulate": 1, "whole_images": False}
    session = session.with_settings(model={"detector": "faster-rcnn"}, training=changes)
    config, schedule = session.config, partial(cosine, own.learning_rate, own.steps)
    augment = Augmentation.fitted_to(source, config)
    log.info("Training the labeller for %d steps", own.steps)
    trainer = Trainer(session, network, augment, own.steps, schedule, "labeller")
    trainer.train("Labeller", [(source.samples, 1)], own.steps)
    return session, DeepDetector(trainer.averaged, source.classes, config)
