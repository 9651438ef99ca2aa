"""Reading and scoring a large COCO file, beside pycocotools on the same files."""

import contextlib
import io
import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from acclimate.files import write_bytes
from acclimate.metrics import evaluate
from benchmarks.bench import Bench, Table, peer
from benchmarks.measuring import measure

_OBJECTS_PER_IMAGE, _CLASSES = 4, 10


def _write_files(truth: Path, found: Path, images: int) -> None:
    """Random objects, each detected once roughly, and as many false alarms."""
    rng, count = np.random.default_rng(0), _OBJECTS_PER_IMAGE * images
    owners, labels = (
        rng.integers(1, images + 1, 2 * count),
        rng.integers(1, _CLASSES + 1, 2 * count),
    )
    boxes = np.hstack([rng.uniform(0, 300, (2 * count, 2)), rng.uniform(30, 180, (2 * count, 2))])
    versions = {truth: boxes[:count], found: boxes + rng.uniform(-12, 12, boxes.shape)}
    for path, version in versions.items():
        rows = zip(version.round(2).tolist(), owners.tolist(), labels.tolist(), strict=False)
        annotations = [
            {"id": i, "image_id": image, "category_id": label, "bbox": box, "area": box[2] * box[3]}
            | ({"score": rng.random() + (i <= count) / 2} if path == found else {"iscrowd": 0})
            for i, (box, image, label) in enumerate(rows, start=1)
        ]
        document = {
            "images": [
                {"id": i, "file_name": f"{i}.jpg", "width": 640, "height": 480}
                for i in range(1, images + 1)
            ],
            "categories": [{"id": i, "name": f"class {i}"} for i in range(1, _CLASSES + 1)],
            "annotations": annotations,
        }
        write_bytes(path, json.dumps(document).encode())


def _by_pycocotools(coco: Any, cocoeval: Any, truth: Path, found: Path) -> float:
    with contextlib.redirect_stdout(io.StringIO()):
        scorer = cocoeval.COCOeval(coco.COCO(truth), coco.COCO(found), "bbox")
        # Only the figures that acclimate gives, which is a quarter of its usual work.
        scorer.params.areaRng, scorer.params.maxDets = [[0, np.inf]], [100]
        scorer.evaluate()
        scorer.accumulate()
    return float(scorer.eval["precision"].mean())


def run(bench: Bench) -> Iterator[Table]:
    truth, found = (bench.out / "evaluation" / name for name in ("truth.json", "found.json"))
    rows = []
    for images in (200,) if bench.quick else (1000, 100_000):
        _write_files(truth, found, images)
        results = {"acclimate": measure(lambda: evaluate(found, truth).coco_ap)}
        if (coco := peer("pycocotools.coco")) and (cocoeval := peer("pycocotools.cocoeval")):
            results["pycocotools"] = measure(partial(_by_pycocotools, coco, cocoeval, truth, found))
        for name, done in results.items():
            ratio = results.get("pycocotools", done).seconds / done.seconds
            figures = {"seconds": done.seconds, "times faster": ratio, "peak MB": done.peak_mb}
            rows.append({"tool": name, "images": images, **figures, "COCO AP": f"{done.value:.6f}"})
    yield Table("Reading and evaluating", rows)
