"""The classifier on HOG vectors of people and background, beside other forests and an SVM."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from PIL import Image
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import LinearSVC

from acclimate import Dataset, _core
from acclimate.data import read_image
from acclimate.data.model import Floats, Integers, Pixels
from acclimate.forest import LocalExpertForest
from benchmarks.bench import THREADS, Bench, Row, Table, peer
from benchmarks.measuring import measure, race

Scorer = Callable[[Floats], Any]

_WINDOW = np.array([64, 128])
_FALSE_POSITIVES = 0.001


@dataclass(frozen=True)
class Windows:
    X: Floats
    y: Integers


def _cut(padded: Image.Image, centre: Floats, scale: float) -> Pixels:
    half = scale * _WINDOW / 2
    region = np.hstack([centre - half, centre + half]).round().astype(int).tolist()
    return np.asarray(padded.crop(region).resize((64, 128), Image.Resampling.BILINEAR))


def cut_windows(data: Dataset, negatives: int, describe: Callable[[Pixels], Any]) -> Windows:
    """Each person and its mirror image, and background from the empty images if there are any."""
    rng, rows, labels = np.random.default_rng(0), [], []
    empty = sum(not len(sample.boxes) for sample in data.samples)
    only_empty = 2 * empty >= len(data)
    per_image = -(-negatives // (empty if only_empty else len(data)))
    for sample in data.samples:
        size, margin = np.array([sample.width, sample.height]), sample.height // 2
        pixels = np.pad(read_image(sample.path), ((margin,) * 2, (margin,) * 2, (0, 0)), "edge")
        padded, boxes = Image.fromarray(pixels), sample.boxes
        for box in boxes[~sample.ignored]:
            window = _cut(padded, (box[:2] + box[2:]) / 2 + margin, (box[3] - box[1]) / 100)
            rows += [describe(window), describe(np.ascontiguousarray(window[:, ::-1]))]
            labels += [1, 1]
        wanted = 0 if only_empty and len(boxes) else per_image
        for _ in range(20 * wanted):
            scale = min(2 ** rng.uniform(0, 1.5), *(size / _WINDOW))
            half = scale * _WINDOW / 2
            centre = half + rng.random(2) * (size - 2 * half)
            low = np.maximum(boxes[:, :2], centre - half / 2)
            if wanted and not (np.minimum(boxes[:, 2:], centre + half / 2) > low).all(axis=1).any():
                rows.append(describe(_cut(padded, centre + margin, scale)))
                labels.append(0)
                wanted -= 1
    return Windows(np.array(rows, np.float32).reshape(len(rows), -1), np.array(labels))


def missed(scores: Any, y: Integers) -> float:
    """The % of people at or under the score that lets 0.1% of the background through."""
    bar = np.quantile(scores[y == 0], 1 - _FALSE_POSITIVES, method="higher")
    return float(100 * (scores[y == 1] <= bar).mean())


def _fitted(model: Any, train: Windows) -> Scorer:
    model.fit(train.X, train.y)
    if isinstance(model, LinearSVC):
        return lambda X: model.decision_function(X)
    return lambda X: model.predict_proba(X)[:, 1]


def _fitted_ydf(ydf: Any, trees: int, threads: int, train: Windows) -> Scorer:
    learner = ydf.RandomForestLearner(
        label="y",
        num_trees=trees,
        split_axis="SPARSE_OBLIQUE",
        sparse_oblique_num_projections_exponent=0.5,
        winner_take_all=False,
        compute_oob_performances=False,
        num_threads=threads,
    )
    model = learner.train({"X": train.X, "y": train.y}, verbose=0)
    return lambda X: model.predict({"X": X}, num_threads=threads)


def run(bench: Bench) -> Iterator[Table]:
    cv2, ydf = peer("cv2"), peer("ydf")
    # OpenCV lists its blocks column by column. Without it, the forest's own cells stand in.
    grid = (7, 15, 36) if cv2 else (16, 8, 64)
    describe = cv2.HOGDescriptor().compute if cv2 else partial(_core.cells, cell_size=8)
    train = cut_windows(bench.split("inria/train"), 100 if bench.quick else 7300, describe)
    test = cut_windows(bench.split("inria/test"), 100 if bench.quick else 20_000, describe)

    rows: list[Row] = []
    for threads in THREADS:
        shared: Row = {"n_estimators": bench.trees, "n_jobs": threads, "random_state": 0}
        fits = {
            "acclimate": partial(_fitted, LocalExpertForest(feature_grid=grid, **shared)),
            "acclimate, no grid": partial(_fitted, LocalExpertForest(**shared)),
            "scikit-learn": partial(_fitted, RandomForestClassifier(**shared)),
        }
        if ydf:
            fits["YDF oblique"] = partial(_fitted_ydf, ydf, bench.trees, threads)
        if threads == 1:
            fits["linear SVM"] = partial(_fitted, LinearSVC(C=0.01, random_state=0))
        fitted = {name: measure(partial(fit, train)) for name, fit in fits.items()}
        times = race({name: partial(done.value, test.X) for name, done in fitted.items()}, 3)
        rows += [
            {
                "model": name,
                "threads": threads,
                "fit s": done.seconds,
                "fit ratio": fitted["scikit-learn"].seconds / done.seconds,
                "peak MB": done.peak_mb,
                "predict us/row": 1e6 * times[name] / len(test.y),
                "predict ratio": times["scikit-learn"] / times[name],
                "missed %": missed(done.value(test.X), test.y),
            }
            for name, done in fitted.items()
        ]
    size = " x ".join(map(str, train.X.shape))
    yield Table(f"{size} windows of {bench.title('inria/train')}; ratios to scikit-learn", rows)
