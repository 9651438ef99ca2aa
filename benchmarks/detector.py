"""The people detector beside OpenCV's: accuracy, a frame's time, and the cost of adapting."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from acclimate import Detections, detect, evaluate
from acclimate.data.model import Floats, Pixels
from acclimate.forest.settings import METHODS
from benchmarks.bench import THREADS, Bench, Row, Table, peer
from benchmarks.measuring import Measured, measure, race


class OpenCvPeople:
    """OpenCV's HOG people detector."""

    classes = ("person",)

    def __init__(self, cv2: Any) -> None:
        self.cv2, self.hog = cv2, cv2.HOGDescriptor()
        self.hog.setSVMDetector(cv2.HOGDescriptor_getDefaultPeopleDetector())

    def scan(self, frame: Pixels) -> Any:
        """Its quick form: 8 scales an octave, and no border."""
        return self.hog.detectMultiScale(frame, winStride=(8, 8), scale=2 ** (1 / 8))

    def detect(self, image: ArrayLike) -> Detections:
        """Its accurate form: finer scales, a border, and boxes shrunk from window to person."""
        windows, scores = self.hog.detectMultiScale(
            np.pad(image, ((32, 32), (32, 32), (0, 0)), "edge"),
            hitThreshold=-0.5,
            winStride=(8, 8),
            scale=1.05,
            groupThreshold=0,
        )
        windows, scores = np.reshape(windows, (-1, 4)), np.ravel(scores) + 1
        centres = windows[:, :2] + windows[:, 2:] / 2 - 32
        half = windows[:, 3:] * 100 / 128 * np.array([0.41, 1]) / 2
        boxes = np.hstack([centres - half, centres + half])
        kept = _greedily_suppressed(boxes, scores)
        return Detections(boxes[kept], scores[kept], np.zeros(len(kept), int), self.classes)


def _greedily_suppressed(boxes: Floats, scores: Floats) -> list[int]:
    """As for ACF: a box goes if a better one shares 0.65 of the smaller."""
    areas, rest, kept = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1), np.argsort(-scores), []
    while len(rest):
        kept.append(best := int(rest[0]))
        low, high = (
            np.maximum(boxes[rest, :2], boxes[best, :2]),
            np.minimum(boxes[rest, 2:], boxes[best, 2:]),
        )
        rest = rest[(high - low).clip(0).prod(axis=1) < 0.65 * np.minimum(areas[rest], areas[best])]
    return kept


def run(bench: Bench) -> Iterator[Table]:
    cv2 = peer("cv2")
    opencv = OpenCvPeople(cv2) if cv2 else None
    training, test = bench.people, bench.split("inria/test")
    rows = []
    for name, detector in (("acclimate", training.value), ("OpenCV HOG", opencv)):
        if detector:
            figures = evaluate(detect(detector, test), test)
            missed = None if figures.miss_rate is None else 100 * figures.miss_rate
            rows.append({"detector": name, "miss rate %": missed, "AP50 %": 100 * figures.ap50})
    yield Table(f"Accuracy on {bench.title('inria/test')}", rows)

    frames = bench.frames(640, 480, 2 if bench.quick else 20)
    yield Table("A 640 x 480 frame", [_frame_row(bench, opencv, frames, n) for n in THREADS])

    work: dict[str, Measured[Any]] = {}
    rows = []
    source, target = bench.split("inria/train"), bench.split("eth/train")
    for threads in THREADS:
        training.value.n_jobs = threads
        work = {"train": training}
        if threads != 2:
            work["train"] = measure(partial(bench.train, source, threads=threads))
        for method in METHODS:
            work[f"adapt, {method}"] = measure(partial(training.value.adapt, target, method))
        rows += [
            {
                "work": name,
                "threads": threads,
                "seconds": done.seconds,
                "peak MB": done.peak_mb,
                "times faster than training": work["train"].seconds / done.seconds,
            }
            for name, done in work.items()
        ]
    yield Table(f"Training on {len(source)} images, and adapting to {len(target)}", rows)

    work["detect"] = measure(lambda: _each(training.value.detect, frames))
    yield Table("Share of the core's time, %", [_profile_row(*job) for job in work.items()])


def _each(scan: Callable[[Pixels], Any], frames: list[Pixels]) -> list[Any]:
    return [scan(frame) for frame in frames]


def _frame_row(
    bench: Bench, opencv: OpenCvPeople | None, frames: list[Pixels], threads: int
) -> Row:
    ours = bench.people.value
    ours.n_jobs = threads
    calls = {"acclimate ms": partial(_each, ours.detect, frames)}
    if opencv:
        opencv.cv2.setNumThreads(threads)
        calls["OpenCV ms"] = partial(_each, opencv.scan, frames)
    times = {
        name: 1000 * s / len(frames) for name, s in race(calls, 1 if bench.quick else 5).items()
    }
    ratio = times["OpenCV ms"] / times["acclimate ms"] if opencv else None
    return {"threads": threads, **times, "times faster": ratio}


def _profile_row(name: str, done: Measured[Any]) -> Row:
    whole = sum(done.stages.values())
    return {"work": name, **{stage: round(100 * s / whole) for stage, s in done.stages.items()}}
