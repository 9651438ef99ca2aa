"""The forest paper's experiment: each method beside source-only and target-only detectors."""

import copy
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from acclimate import Dataset, detect, evaluate
from acclimate.data.model import Floats
from acclimate.forest import ForestDetector
from acclimate.forest.settings import METHODS
from acclimate.metrics import Evaluation, miss_rate_curve
from benchmarks.bench import Bench, Row, Table, peer

_FALSE_ALARMS = np.logspace(-2, 0.5, 60)
_SOURCE, _FEW, _ALL = "source only", "target only", "target 100%"


@dataclass(frozen=True)
class Pair:
    """`share` of the images of `target` are labelled. Cars are judged by AP, people by misses."""

    name: str
    source: ForestDetector
    target: Dataset
    test: Dataset
    share: float
    by_ap: bool = False
    on_all_labels: ForestDetector | None = None


@dataclass(frozen=True)
class Score:
    figures: Evaluation
    curve: Floats


def _pairs(bench: Bench) -> Iterator[Pair]:
    def target(name: str) -> tuple[Dataset, Dataset]:
        return bench.split(f"{name}/train"), bench.split(f"{name}/test")

    if bench.data is None:
        yield Pair("drawn days to nights", bench.people.value, *target("eth"), 0.4)
        return
    yield Pair("INRIA to ETH", bench.people.value, *target("eth"), 1)
    drawn = bench.train(bench.drawn("day", "day", 600))
    yield Pair("drawn to INRIA", drawn, *target("inria"), 0.1, on_all_labels=bench.people.value)
    carla = bench.train(bench.split("carla/train"))
    yield Pair("carla to kitti", carla, *target("kitti"), 0.1, by_ap=True)


def draw_labelled(data: Dataset, share: float, seed: int) -> Dataset:
    """That share of the images with objects, and of those without."""
    rng = np.random.default_rng(seed)
    has_objects = np.array([not sample.ignored.all() for sample in data.samples])
    groups = (rng.permutation(np.flatnonzero(has_objects == kind)) for kind in (True, False))
    chosen = np.concatenate([group[: int(np.ceil(share * len(group)))] for group in groups])
    return replace(data, samples=[data.samples[i] for i in sorted(chosen.tolist())])


def _score(detector: ForestDetector, test: Dataset) -> Score:
    found = detect(detector, test)
    curve = miss_rate_curve(found, test, detector.classes[0], _FALSE_ALARMS)
    return Score(evaluate(found, test), curve)


def _trial(bench: Bench, pair: Pair, share: float, model: str, seed: int) -> Score:
    few = draw_labelled(pair.target, share, seed)
    if model == _FEW:
        return _score(bench.train(few, seed, threads=1), pair.test)
    source = copy.copy(pair.source)
    source.n_jobs = 1
    return _score(source.adapt(few, model, seed=seed), pair.test)


def run(bench: Bench) -> Iterator[Table]:
    for pair in _pairs(bench):
        draws = bench.draws(5)
        source = [_score(pair.source, pair.test)]
        whole = []
        if pair.share < 1:
            whole = [_score(pair.on_all_labels or bench.train(pair.target), pair.test)]
        for share in (pair.share, pair.share / 2):
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                trials = {
                    model: pool.map(partial(_trial, bench, pair, share, model), draws)
                    for model in (_FEW, *METHODS)
                }
                scores = {_SOURCE: source} | {name: list(done) for name, done in trials.items()}
            if share < 1:
                scores[_ALL] = whole
            else:
                whole = scores[_FEW]
            title = f"{pair.name}, {share:.0%} of the target's labels"
            _plot(scores, title, bench.out / f"{pair.name} {100 * share:g}.png".replace(" ", "-"))
            yield Table(f"{title}, {len(draws)} draws", _rows(scores, pair.by_ap))


def _rows(scores: dict[str, list[Score]], by_ap: bool) -> list[Row]:
    rows: dict[str, Row] = {}
    for name, draws in scores.items():
        rows[name] = {"model": name}
        for column, key in (("miss rate", "miss_rate"), ("AP50", "ap50")):
            values = 100 * np.array([getattr(score.figures, key) for score in draws], float)
            rows[name][f"{column} %"] = float(values.mean())
            rows[name][f"{column} sd"] = float(values.std(ddof=1)) if len(draws) > 1 else None

    merit = {name: row["AP50 %"] if by_ap else -row["miss rate %"] for name, row in rows.items()}
    baseline = max(merit[_SOURCE], merit[_FEW])
    if (gap := merit.get(_ALL, baseline) - baseline) > 0:
        for method in METHODS:
            rows[method]["gap closed %"] = round(100 * (merit[method] - baseline) / gap)
    return list(rows.values())


def _plot(scores: dict[str, list[Score]], title: str, path: Path) -> None:
    if not (figures := peer("matplotlib.figure")):
        return
    figure = figures.Figure(figsize=(6, 4.5), layout="constrained")
    axes: Any = figure.subplots()
    for name, draws in scores.items():
        curve = 100 * np.mean([score.curve for score in draws], axis=0)
        axes.semilogx(_FALSE_ALARMS, curve, "-" if name in METHODS else "--", label=name)
    axes.set(title=title, xlabel="false positives per image", ylabel="miss rate %", ylim=(0, None))
    axes.grid(alpha=0.3)
    axes.legend()
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=120)
