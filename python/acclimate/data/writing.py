"""Writers of detections: a COCO file, a YOLO or VOC data set, drawings and a CSV table."""

import csv
import io
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from acclimate.data.drawing import marks_of, picture
from acclimate.data.formats import voc, yolo
from acclimate.data.formats.coco import encode_coco
from acclimate.data.model import Dataset, Sample
from acclimate.files import PathLike, resolve_path, write_bytes
from acclimate.outputs import OutputKind, write_directory
from acclimate.outputs.kinds import append_checksum
from acclimate.progress import track

# The output kind, image directory, label directory, label suffix and label encoder of each format.
_DATASET_FORMATS = {
    "yolo": (OutputKind.YOLO, "images", "labels", ".txt", yolo.describe),
    "voc": (OutputKind.VOC, "JPEGImages", "Annotations", ".xml", voc.describe),
}


def build_output_stems(samples: Sequence[Sample]) -> list[str]:
    """Return a file stem with no directory for each sample, numbered if any two would collide."""
    stems = [PurePosixPath(sample.name).stem for sample in samples]
    if len({stem.casefold() for stem in stems}) < len(stems):
        stems = [f"{index:06}_{stem}" for index, stem in enumerate(stems)]
    return stems


def write_detections(detections: Dataset, path: PathLike) -> None:
    """Write a COCO file with a checksum, by which `check_outputs` tells if it was edited."""
    write_bytes(path, append_checksum(encode_coco(detections, path)))


def write_dataset_directory(dataset: Dataset, path: PathLike, format: str) -> None:
    """Write a "yolo" or "voc" data set to the directory `path`, with symlinks for its images."""
    kind, image_directory, label_directory, suffix, encode_labels = _DATASET_FORMATS[format]
    link_directory = resolve_path(path) / image_directory
    with write_directory(path, kind) as staging:
        (staging / image_directory).mkdir()
        (staging / label_directory).mkdir()
        for sample, stem in zip(dataset.samples, build_output_stems(dataset.samples), strict=True):
            link = staging / image_directory / (stem + sample.path.suffix)
            link.symlink_to(os.path.relpath(sample.path.resolve(), link_directory))
            # Other tools reject a box that extends past the image.
            boxes = sample.boxes.clip(0, (sample.width, sample.height) * 2)
            labels = encode_labels(replace(sample, name=link.name, boxes=boxes), dataset.classes)
            (staging / label_directory / (stem + suffix)).write_bytes(labels)
        if format == "yolo":
            (staging / "data.yaml").write_bytes(yolo.describe_project(dataset.classes))


def write_drawings(detections: Dataset, path: PathLike, min_score: float) -> None:
    """Write each image to the directory `path`, with the boxes that reach `min_score`."""
    pairs = zip(detections.samples, build_output_stems(detections.samples), strict=True)
    with write_directory(path, OutputKind.DRAWINGS) as staging:
        for sample, stem in track(pairs, "Drawing", len(detections)):
            overlays = marks_of(sample.above(min_score), detections.classes)
            picture(sample, overlays).save(staging / f"{stem}.jpg", quality=90)


def write_csv(path: PathLike, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV file. Text that a spreadsheet would run as a formula gets a leading `'`."""

    def escape_formula(cell: object) -> object:
        is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if is_formula else cell

    text = io.StringIO()
    csv.writer(text).writerows([header, *(map(escape_formula, row) for row in rows)])
    write_bytes(path, text.getvalue().encode(errors="backslashreplace"))
