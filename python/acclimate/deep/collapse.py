"""Detect a training collapse with no target labels, and restore the last accepted weights."""

import logging
import math
from collections.abc import Mapping, Sequence
from functools import partial
from statistics import fmean

from acclimate.data import Dataset, Sample
from acclimate.data.model import evenly
from acclimate.deep.config import ModelConfig
from acclimate.deep.detector import DeepDetector
from acclimate.deep.labelling import label_images
from acclimate.deep.scaling import get_input_size
from acclimate.deep.tiling import CONFIDENT_SCORE, get_max_tile_side
from acclimate.deep.trainer import Trainer
from acclimate.metrics.voc import mean_ap

log = logging.getLogger(__name__)

# `source_ap50`, `agreement`, `candidates`, and `found/CLASS` for each class.
Metrics = Mapping[str, float]

_PROBE_TILE_COUNT, _MIN_PROBE_IMAGE_COUNT = 48, 8
_CANDIDATE_SCORE = 0.1
# The fraction of its reference value that a metric must keep.
_MIN_AP_FRACTION, _MIN_COUNT_FRACTION = 0.5, 0.2
# A reference value below these is too noisy to compare with.
_MIN_SOURCE_AP, _MIN_AGREEMENT, _MIN_COUNT = 0.1, 0.3, 10
# A detector is outdated once source AP50 exceeds its own by this factor and this difference.
_OUTDATED_FACTOR, _OUTDATED_DIFFERENCE = 1.5, 0.05


def find_degraded_metrics(history: Sequence[Metrics], current: Metrics) -> list[str]:
    """Describe each metric in `current` that shows a collapse.

    `history` holds the metrics of the accepted checks, oldest first. The target detections of a
    much weaker detector may be false positives, so they are no reference for a count or for flip
    agreement. They only show that the target is not empty.
    """
    degraded = []
    informative = [metrics for metrics in history if _count_detections(metrics) >= _MIN_COUNT]
    references = [metrics for metrics in informative if not _is_outdated(metrics, current)]
    for name, checks, min_value in (
        ("source_ap50", history, _MIN_SOURCE_AP),
        ("agreement", references, _MIN_AGREEMENT),
    ):
        best = max((metrics[name] for metrics in checks), default=0)
        if best >= min_value and current[name] < _MIN_AP_FRACTION * best:
            degraded.append(f"{name} fell from {best:.3g} to {current[name]:.3g}")
    if informative and not current["candidates"]:
        degraded.append(f"no target detection reaches a score of {_CANDIDATE_SCORE}")
    elif references and _has_count_collapsed(references[-1], current):
        before, after = _count_detections(references[-1]), _count_detections(current)
        degraded.append(f"target detections fell from {before:.0f} to {after:.0f}")
    return degraded


def _count_detections(metrics: Metrics, excluded: str | None = None) -> float:
    return sum(v for name, v in metrics.items() if name.startswith("found/") and name != excluded)


def _is_outdated(earlier: Metrics, current: Metrics) -> bool:
    before, after = earlier["source_ap50"], current["source_ap50"]
    return after >= max(_OUTDATED_FACTOR * before, before + _OUTDATED_DIFFERENCE)


def _has_count_collapsed(reference: Metrics, current: Metrics) -> bool:
    """Whether the total count collapsed, and still does with any one class excluded."""
    return all(
        _count_detections(current, name) <= _MIN_COUNT_FRACTION * _count_detections(reference, name)
        for name in (None, *current)
    )


def select_probes(samples: Sequence[Sample], model: ModelConfig) -> list[Sample]:
    """Return evenly spaced `samples`, fewer if each takes many tiles."""
    areas = [math.prod(get_input_size(s.width, s.height, model)) for s in samples]
    tile_count = max(1, fmean(areas or [0]) / get_max_tile_side(model) ** 2)
    return evenly(samples, max(_MIN_PROBE_IMAGE_COUNT, round(_PROBE_TILE_COUNT / tile_count)))


class CollapseMonitor:
    """Evaluates the trainer's EMA weights on a fixed subset of each domain."""

    def __init__(self, trainer: Trainer, source: Dataset, target: Dataset) -> None:
        self.trainer, self.session = trainer, trainer.session
        self.detector = DeepDetector(trainer.averaged, source.classes, self.session.config)
        model = self.session.config.model
        self.source = select_probes([s for s in source.samples if not s.ignored.all()], model)
        self.target = select_probes(target.samples, model)

    def check(self) -> None:
        """Accept the current weights, or restore the last accepted ones if they collapsed."""
        trainer, current = self.trainer, self._compute_metrics()
        self.session.record("Guard", trainer.step, current)
        accepted = trainer.extra_state.get("good", {"history": []})
        # A format-1 checkpoint stores one summary, `best`, for all earlier checks.
        history = accepted["history"] if "history" in accepted else [accepted["best"]]
        if degraded := find_degraded_metrics(history, current):
            log.warning(
                "Training collapsed by step %d: %s. Restored the weights of step %d, "
                "and halved the learning rate",
                trainer.step,
                "; ".join(degraded),
                accepted["step"],
            )
            self.session.record("Guard", trainer.step, {"went_back_to": accepted["step"]})
            trainer.restore_weights(accepted["weights"])
            return
        weights = {k: v.to("cpu", copy=True) for k, v in trainer.averaged.state_dict().items()}
        history = [*history, current]
        trainer.extra_state["good"] = {"step": trainer.step, "history": history, "weights": weights}

    def _compute_metrics(self) -> dict[str, float]:
        predict = partial(label_images, self.session, self.detector)
        candidates = predict(self.target, _CANDIDATE_SCORE)
        confident = [sample.above(CONFIDENT_SCORE) for sample in candidates]
        counts = Dataset(confident, self.detector.classes).class_counts()
        return {
            "source_ap50": mean_ap(predict(self.source), self.source),
            "agreement": mean_ap(predict(self.target, mirrored=True), confident),
            "candidates": float(sum(len(sample.boxes) for sample in candidates)),
            **{f"found/{name}": float(count) for name, count in counts.items()},
        }
