"""Ways to rank target images from easy to hard."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from acclimate.data import Dataset, Detections, Sample, read_image
from acclimate.data.model import Floats, Pixels
from acclimate.deep.backbones import timm_model
from acclimate.deep.classifying import classify
from acclimate.deep.config import Config
from acclimate.deep.difficulty_scores import read_difficulty_scores
from acclimate.deep.scaling import get_input_scale
from acclimate.errors import AcclimateError
from acclimate.references import resolve_function
from acclimate.scoring import sample_difficulty

# From all the pseudo-labelled target images, in order, to their difficulties.
Measure = Callable[[Sequence[Sample]], Floats]
# From one image and its confident detections to its difficulty.
UserMeasure = Callable[[Pixels, Detections], float]

MEASURES = ("boxes", "random", "discriminator", "regressor")
_DOMAIN_IMAGES = 2000


def choose_measure(
    config: Config, source: Dataset, target: Dataset, function: UserMeasure | None = None
) -> Measure:
    """The measure that `curriculum.difficulty` names, unless a `function` is given."""
    name = config.curriculum.difficulty
    if function or ":" in name:
        return partial(_by_function, function or resolve_function(name), source.classes)
    if name == "boxes":
        # At the input scale, or a large photograph would pass for an easy one.
        model = config.model
        return partial(sample_difficulty, scale=lambda s: get_input_scale(s.width, s.height, model))
    fixed: Floats
    if name == "random":
        fixed = np.random.default_rng(config.seed).random(len(target))
    elif name == "discriminator":
        fixed = _unlikeness_to_source(config, source, target)
    elif name == "regressor":
        fixed = _regressed(config, target)
    else:
        raise AcclimateError(
            f"curriculum.difficulty: {name!r} is not one of {', '.join(MEASURES)} or file.py:name"
        )
    return lambda _samples: fixed


def _by_function(
    function: UserMeasure, classes: tuple[str, ...], samples: Sequence[Sample]
) -> Floats:
    scores = []
    for sample in (sample.select(~sample.ignored) for sample in samples):
        assert sample.scores is not None
        found = Detections(sample.boxes, sample.scores, sample.labels, classes)
        scores.append(float(function(read_image(sample.path, sample.pixel_range), found)))
        if np.isnan(scores[-1]):
            raise AcclimateError(f"{sample.path}: the difficulty function gave NaN")
    return np.array(scores)


def _features(config: Config, samples: Sequence[Sample]) -> Floats:
    return classify(
        timm_model(config.model.backbone, config.model.pretrained, num_classes=0), samples
    )


def _standardising(model: Any) -> Any:
    # scikit-learn takes a second to import, and the default measure does not need it.
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    return make_pipeline(StandardScaler(), model)


def _unlikeness_to_source(config: Config, source: Dataset, target: Dataset) -> Floats:
    """How surely a linear model on the backbone's features tells each image from the source."""
    from sklearn.linear_model import LogisticRegression

    examples = source.samples[:: 1 + len(source) // _DOMAIN_IMAGES]
    features = _features(config, [*examples, *target.samples])
    is_target = np.arange(len(features)) >= len(examples)
    model = _standardising(LogisticRegression(alpha=100, class_weight="balanced"))
    return np.asarray(model.fit(features, is_target).decision_function(features[is_target]))


def _regressed(config: Config, target: Dataset) -> Floats:
    from sklearn.linear_model import RidgeCV

    scored, scores = read_difficulty_scores(config)
    features = _features(config, [*scored, *target.samples])
    model = _standardising(RidgeCV(np.logspace(-1, 5, 13)))
    model.fit(features[: len(scored)], scores)
    return np.asarray(model.predict(features[len(scored) :]))
