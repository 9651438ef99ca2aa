"""A deep run on frames larger than its training frames: `python -m benchmarks.large_frames`."""

import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import batched
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
import typer
from PIL import Image

from acclimate import Dataset, detect, evaluate, read_dataset
from acclimate.data import Sample
from acclimate.data.images import open_sample
from acclimate.data.model import evenly
from acclimate.data.table import BoxTable
from acclimate.deep import DeepDetector
from benchmarks.bench import Row, Table, show


def write_mosaic(samples: Sequence[Sample], columns: int, zoom: int, path: Path) -> Sample:
    """Write `samples`, all of one size, as a square grid that is enlarged by `zoom`."""
    cell = zoom * np.array([samples[0].width, samples[0].height])
    corners = cell * np.column_stack(np.divmod(np.arange(len(samples)), columns))
    mosaic = Image.new("RGB", (columns * cell).tolist())
    for sample, corner in zip(samples, corners, strict=True):
        mosaic.paste(open_sample(sample).resize(cell.tolist()), corner.tolist())
    mosaic.save(path, quality=95)
    table = BoxTable.of(samples)
    boxes = zoom * table.boxes + np.tile(corners[table.images], 2)
    return Sample(path.name, path, *mosaic.size, boxes, table.labels, table.ignored)


def measure_frames(detector: DeepDetector, data: Dataset, columns: int, zoom: int) -> Row:
    """Score `data` as mosaics, by default and with each frame shrunk to `model.max_side`."""
    with TemporaryDirectory() as directory:
        samples = [
            write_mosaic(group, columns, zoom, Path(directory, f"{index:05}.jpg"))
            for index, group in enumerate(batched(data.samples, columns**2))
        ]
        frames, (width, height) = (
            Dataset(samples, data.classes),
            (samples[0].width, samples[0].height),
        )
        shrunk = detector.with_options(
            scale=min(1, detector.config.model.max_side / max(width, height))
        )
        row: Row = {"frame": f"{width} x {height}", "object size": f"{zoom}x"}
        for name, candidate in (("default", detector), ("shrunk", shrunk)):
            start = time.perf_counter()
            detections = detect(candidate, frames)
            row[f"{name}, s a frame"] = (time.perf_counter() - start) / len(frames)
            row[f"{name}, AP50"] = 100 * evaluate(detections, frames).ap50
    return row


def main(
    run: Annotated[Path, typer.Argument(help="A finished run directory.")],
    data: Annotated[Path, typer.Argument(help="Labelled images, all of the training size.")],
    factor: Annotated[int, typer.Option(min=2, help="The enlargement of the frames.")] = 6,
    count: Annotated[int, typer.Option(min=1, help="How many of the images to use.")] = 36,
) -> None:
    """Score the images as they are, enlarged, and as mosaics whose objects keep their size."""
    detector, dataset = DeepDetector.load(run), read_dataset(data)
    dataset = replace(dataset, samples=evenly(dataset.samples, count))
    layouts = ((1, 1), (1, factor), (factor, 1))
    show(Table("Larger frames", [measure_frames(detector, dataset, *pair) for pair in layouts]))


if __name__ == "__main__":
    typer.run(main)
