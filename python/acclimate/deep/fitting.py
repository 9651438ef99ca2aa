"""The `[model]` settings that follow the data: input scale, detection limit and pixel range."""

import logging
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from acclimate.data import Dataset, Sample
from acclimate.data.images import open_sample
from acclimate.data.model import evenly
from acclimate.deep.colour import ColourMatch
from acclimate.deep.config import Config, ModelConfig, Overrides, resolve_config
from acclimate.deep.detector import DeepDetector
from acclimate.deep.frame_scales import (
    PROBE_COUNT,
    group_by_frame_size,
    group_unknown_scales,
    vote_on_scale,
)
from acclimate.deep.inference import Predictor
from acclimate.deep.limits import DEFAULT_DETECTIONS, MAX_TILE_DETECTIONS
from acclimate.deep.scaling import get_input_scale
from acclimate.deep.tiling import CONFIDENT_SCORE, get_max_tile_side

log = logging.getLogger(__name__)

# The `[model]` keys that `fit_detector_to_target` may change.
FITTED_KEYS = ("frame_side", "frame_scales", "base_detections", "max_detections", "pixel_range")

# If shrinking takes the small objects under the first size, they are kept at the second.
_MIN_OBJECT_SIZE, _PREFERRED_OBJECT_SIZE = 16, 24
_SMALL_OBJECT_QUANTILE, _FRAME_QUANTILE = 0.1, 0.95
_DETECTIONS_PER_OBJECT = 2


def fit_config_to_source(preset: str | None, dataset: Dataset, *overrides: Overrides) -> Config:
    """As `resolve_config`, with the settings that `dataset` calls for laid beneath `overrides`.

    Args:
        preset: The preset's name, or `None` to choose by hardware. `paper` keeps its `max_side`.
        dataset: The labelled training set.
        overrides: Mappings or TOML files. A key that they set is never fitted.

    Returns:
        The resolved settings.

    Raises:
        AcclimateError: The preset or a setting is invalid.
    """
    unfitted = resolve_config(preset, *overrides).model
    fitted: dict[str, Any] = {
        "frame_side": _compute_frame_side(dataset),
        "pixel_range": _get_pixel_range(dataset),
    }
    if preset != "paper" and not unfitted.scale:
        fitted["max_side"] = _compute_max_side(dataset, unfitted.max_side)
    model = resolve_config(preset, {"model": fitted}, *overrides).model
    if model.max_side != unfitted.max_side:
        fitted["tile_size"] = unfitted.max_side
        model = resolve_config(preset, {"model": fitted}, *overrides).model
        log.info("The objects are small, so frames keep up to %d px, in tiles", model.max_side)
    counts = [int((~sample.ignored).sum()) for sample in dataset.samples]
    fitted["base_detections"] = _compute_base_detections(dataset.samples, counts, model)
    return resolve_config(preset, {"model": fitted}, *overrides)


def fit_detector_to_target(
    detector: DeepDetector,
    source: Dataset,
    target: Dataset,
    scale: float | None = None,
    max_detections: int | None = None,
) -> DeepDetector:
    """Return `detector` with one input scale for each target frame size, and limits that suit it.

    Args:
        detector: The detector that adaptation starts from. The result shares its network.
        source: The labelled source set, which stands for training frames that were not recorded.
        target: The target images. The detector runs on a few of them.
        scale: The input scale for frames of the target's sizes, or `None` to estimate it.
        max_detections: A fixed limit for each image, or `None` to keep the detector's.

    Raises:
        AcclimateError: `scale` or `max_detections` is out of range, or an image is unreadable.
    """
    model = detector.config.model
    pinned = [(side, scale) for side in group_by_frame_size(target.samples)] if scale else []
    detector = detector.with_model_settings(
        frame_side=model.frame_side or _compute_frame_side(source),
        frame_scales=(*model.frame_scales, *pinned),
        max_detections=max_detections or model.max_detections,
        pixel_range=_get_pixel_range(target) or model.pixel_range,
    )
    estimated = _estimate_target_scales(detector, source, target)
    detector = detector.with_model_settings(frame_scales=(*model.frame_scales, *pinned, *estimated))
    model = detector.config.model
    probes = evenly(target.samples, PROBE_COUNT)
    counts = [len(detector.detect(open_sample(s)).above(CONFIDENT_SCORE)) for s in probes]
    limit = max(model.base_detections, _compute_base_detections(probes, counts, model))
    return detector.with_model_settings(base_detections=limit)


def _estimate_target_scales(
    detector: DeepDetector, source: Dataset, target: Dataset
) -> list[tuple[int, float]]:
    predictor, entries = Predictor(detector.network, detector.config.model), []
    if groups := group_unknown_scales(target.samples, predictor.model):
        # A detector may find almost nothing until the target has the source's colours.
        to_source = ColourMatch(target, source)
        for side, group in groups.items():
            probes = (to_source.convert_image(open_sample(s)) for s in evenly(group, PROBE_COUNT))
            scale = vote_on_scale(predictor, probes, side).scale
            log.info("Target frames of %d px are used at scale %.3g; --scale sets it", side, scale)
            entries.append((side, scale))
    return entries


def _compute_frame_side(dataset: Dataset) -> int:
    long_sides = [max(sample.width, sample.height) for sample in dataset.samples]
    return int(np.quantile(long_sides, _FRAME_QUANTILE, method="higher"))


def _get_pixel_range(dataset: Dataset) -> tuple[float, float] | None:
    return next((sample.pixel_range for sample in dataset.samples if sample.pixel_range), None)


def _compute_max_side(dataset: Dataset, default: int) -> int:
    """Return `default`, or a longer side if that would shrink the small objects too far."""

    def compute_required_side(object_size: int) -> float:
        sides = []
        for sample in dataset.samples:
            sizes = np.sqrt((sample.boxes[:, 2:] - sample.boxes[:, :2])[~sample.ignored].prod(1))
            sides += (max(sample.width, sample.height) * (object_size / sizes).clip(0, 1)).tolist()
        return float(np.quantile(sides or [0], 1 - _SMALL_OBJECT_QUANTILE))

    if compute_required_side(_MIN_OBJECT_SIZE) <= default:
        return default
    return math.ceil(compute_required_side(_PREFERRED_OBJECT_SIZE))


def _compute_base_detections(
    samples: Sequence[Sample], object_counts: Sequence[int], model: ModelConfig
) -> int:
    """Return a limit that leaves room for the objects in one tile of a crowded frame."""
    tile_counts = []
    for sample, count in zip(samples, object_counts, strict=True):
        size = np.array([sample.width, sample.height])
        scaled = size * get_input_scale(sample.width, sample.height, model)
        tile_counts.append(count * (get_max_tile_side(model) / scaled).clip(0, 1).prod())
    required = _DETECTIONS_PER_OBJECT * np.quantile(tile_counts, _FRAME_QUANTILE, method="higher")
    limit = DEFAULT_DETECTIONS * max(1, math.ceil(required / DEFAULT_DETECTIONS))
    return min(limit, MAX_TILE_DETECTIONS)
