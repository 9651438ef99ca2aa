"""The Inception Score (Salimans et al., 2016)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import rel_entr, softmax

from acclimate.data import DataLike, read_images
from acclimate.deep.backbones import timm_model
from acclimate.deep.classifying import classify
from acclimate.errors import AcclimateError

WEIGHTS = "inception_v3.tv_in1k"


@dataclass(frozen=True)
class InceptionScore:
    """The mean and deviation over the splits. Scores compare only under the same `weights`."""

    mean: float
    deviation: float
    images: int
    weights: str


def inception_score(images: DataLike, *, splits: int = 5, weights: str = WEIGHTS) -> InceptionScore:
    """exp(mean KL(p(y | image) || p(y))) on random splits, by the timm classifier `weights`."""
    samples = read_images(images).samples
    if not 1 <= splits <= len(samples) // 2:
        raise AcclimateError(f"{len(samples)} images cannot make {splits} splits of two or more")
    chances = softmax(classify(timm_model(weights, True), samples).astype(float), axis=1)
    parts = np.array_split(np.random.default_rng(0).permutation(chances), splits)
    scores = [np.exp(rel_entr(part, part.mean(axis=0)).sum(axis=1).mean()) for part in parts]
    return InceptionScore(float(np.mean(scores)), float(np.std(scores)), len(samples), weights)
