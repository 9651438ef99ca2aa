"""The classifier adapted between tables: USPS to MNIST, and the Office-Caltech pairs."""

import copy
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from acclimate import _core
from acclimate.data.model import Floats, Integers
from acclimate.forest import LocalExpertForest
from acclimate.forest.settings import METHODS
from benchmarks.bench import Bench, Row, Table, peer
from benchmarks.windows import cut_windows

Labelled = tuple[Floats, Integers]

_OFFICES = ("amazon", "caltech", "dslr", "webcam")
_LABELS, _OFFICE_LABELS_PER_CLASS = 100, 3


@dataclass(frozen=True)
class Task:
    """Each draw is (labelled target rows, test rows)."""

    name: str
    source: Labelled
    draws: list[tuple[Labelled, Labelled]]
    grid: tuple[int, int, int] | None = None


def _from_pool(pool: Labelled, test: Labelled, seeds: range) -> list[tuple[Labelled, Labelled]]:
    picks = (np.random.default_rng(seed).permutation(len(pool[1]))[:_LABELS] for seed in seeds)
    return [((pool[0][rows], pool[1][rows]), test) for rows in picks]


def _digits(arrays: Any, seeds: range) -> Iterator[Task]:
    usps, mnist = (arrays[f"{name}_X"].reshape(-1, 256).astype(float) for name in ("usps", "mnist"))
    for name, modulus in (("odd or even", 2), ("10 classes", 10)):
        source_y, y = (arrays[f"{domain}_y"] % modulus for domain in ("usps", "mnist"))
        draws = _from_pool((mnist[:1000], y[:1000]), (mnist[-1000:], y[-1000:]), seeds)
        yield Task(f"USPS to MNIST, {name}", (usps, source_y), draws, (16, 16, 1))


def _offices(arrays: Any, seeds: range) -> Iterator[Task]:
    def domain(name: str) -> Labelled:
        counts = arrays[f"{name}_X"]
        labels = np.unique(arrays[f"{name}_y"], return_inverse=True)[1]  # STRUT counts from 0
        return np.sqrt(counts / counts.sum(axis=1, keepdims=True)), labels

    for source, target in permutations(_OFFICES, 2):
        (X, y), draws = domain(target), []
        for seed in seeds:
            rng, few = np.random.default_rng(seed), np.zeros(len(y), bool)
            for label in np.unique(y):
                few[rng.choice(np.flatnonzero(y == label), _OFFICE_LABELS_PER_CLASS, False)] = True
            draws.append(((X[few], y[few]), (X[~few], y[~few])))
        yield Task(f"{source} to {target}", domain(source), draws)


def _drawn(bench: Bench) -> Task:
    def cells(name: str) -> Labelled:
        data = bench.split(name)
        windows = cut_windows(data, 3 * len(data), lambda pixels: _core.cells(pixels, 16))
        return windows.X, windows.y

    draws = _from_pool(cells("eth/train"), cells("eth/test"), bench.draws(5))
    return Task("drawn days to nights", cells("inria/train"), draws, (8, 4, 64))


def errors(task: Task, trees: int, adapt: Any = None) -> Row:
    """Each model's mean error in %."""
    shared: Row = {"n_estimators": trees, "n_jobs": -1}
    source = LocalExpertForest(feature_grid=task.grid, random_state=0, **shared).fit(*task.source)
    theirs = RandomForestClassifier(random_state=0, **shared).fit(*task.source) if adapt else None
    wrong = defaultdict(list)
    for seed, (few, (X, y)) in enumerate(task.draws):
        both = [np.concatenate(parts) for parts in zip(task.source, few, strict=True)]
        alone = LocalExpertForest(feature_grid=task.grid, random_state=seed, **shared)
        source.random_state = seed
        models = {
            "source only": source,
            "target only": alone.fit(*few),
            **{method: source.adapt(*few, method) for method in METHODS},
            "scikit-learn on both": RandomForestClassifier(random_state=seed, **shared).fit(*both),
        }
        for algorithm in ("ser", "strut") if adapt else ():
            transfer = adapt.TransferForestClassifier(copy.deepcopy(theirs), algo=algorithm)
            models[algorithm.upper()] = transfer.fit(*few)
        for name, model in models.items():
            wrong[name].append(100 * np.mean(model.predict(X) != y))
    return {"task": task.name, **{name: float(np.mean(values)) for name, values in wrong.items()}}


def run(bench: Bench) -> Iterator[Table]:
    if bench.data is None:
        print("The digits and Office-Caltech need the data folder", file=sys.stderr)
        yield Table("Error %, with 100 target labels", [errors(_drawn(bench), bench.trees)])
        return
    digits = list(_digits(np.load(bench.data / "tabular/digits.npz"), bench.draws(10)))
    offices = list(_offices(np.load(bench.data / "tabular/office-caltech.npz"), bench.draws(5)))
    yield Table("Error %, 100 target labels", [errors(task, bench.trees) for task in digits])
    rows = [errors(task, bench.trees) for task in offices]
    yield Table("Error %, 3 target labels a class", [*rows, _mean("mean", rows)])

    if adapt := peer("adapt.parameter_based"):
        # SER takes about a second for each tree.
        first = [replace(task, draws=task.draws[:1]) for task in (digits[1], *offices)]
        ten_classes, *rows = (errors(task, bench.trees, adapt) for task in first)
        yield Table("Error %, first draw only", [ten_classes, _mean("Office-Caltech", rows)])


def _mean(title: str, rows: list[Row]) -> Row:
    names = [name for name in rows[0] if name != "task"]
    return {"task": title, **{name: float(np.mean([row[name] for row in rows])) for name in names}}
