"""How cost grows: from one row to a million, and from 320 x 240 to 4K."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

from acclimate.forest import LocalExpertForest
from benchmarks.bench import Bench, Table
from benchmarks.measuring import measure, race

_SIZES = ((320, 240), (640, 480), (1280, 720), (1920, 1080), (3840, 2160))
_COLUMNS, _PEER_ROWS = 32, 10_000


def run(bench: Bench) -> Iterator[Table]:
    detector, rows = bench.people.value, []
    detector.n_jobs = 1
    for width, height in _SIZES[: 2 if bench.quick else None]:
        scan = partial(detector.detect, bench.frames(width, height, 1)[0])
        peak, seconds = measure(scan).peak_mb, race({"": scan}, 5)[""]
        per_pixel = 1e9 * seconds / (width * height)
        size = f"{width} x {height}"
        rows.append({"frame": size, "ms": 1e3 * seconds, "ns/pixel": per_pixel, "peak MB": peak})
    yield Table("Detection by frame size, 1 thread", rows)

    counts = (1, 1000) if bench.quick else (1, 100, 10_000, 100_000, 1_000_000)
    X, y = make_classification(counts[-1], _COLUMNS, n_informative=16, random_state=0)
    X = X.astype(np.float32)
    ours = LocalExpertForest(bench.trees, n_jobs=2, random_state=0)
    rows = []
    for count in counts[1:]:
        done = measure(partial(ours.fit, X[:count], y[:count]))
        per_row = 1e6 * done.seconds / count
        rows.append({"rows": count, "s": done.seconds, "us/row": per_row, "peak MB": done.peak_mb})
    yield Table(f"Fitting by rows of {_COLUMNS} columns, 2 threads", rows)

    models = {
        "acclimate us/row": LocalExpertForest(bench.trees, random_state=0),
        "scikit-learn us/row": RandomForestClassifier(bench.trees, random_state=0),
    }
    for model in models.values():
        model.fit(X[:_PEER_ROWS], y[:_PEER_ROWS])
    rows = []
    for count in counts:
        calls = {name: partial(model.predict_proba, X[:count]) for name, model in models.items()}
        times = race(calls, 1 if count > _PEER_ROWS else 9)
        our_time, their_time = times.values()
        per_row_times = {name: 1e6 * seconds / count for name, seconds in times.items()}
        rows.append({"rows": count, **per_row_times, "times faster": their_time / our_time})
    yield Table(f"Predicting by rows of {_COLUMNS} columns, 1 thread", rows)
