"""The kinds of output, and how an earlier output file is recognised by its content."""

import hashlib
import json
import math
from collections.abc import Callable
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Any

RANKING_HEADER = ("image", "objects", "difficulty")

_HEAD_BYTES = 8192
_MAX_JSON_BYTES = 2 << 30
_CHECKSUM_KEY = b', "acclimate_sha256": "'
_RESULT_KEYS = {"image_id", "category_id", "bbox", "score"}
_ANNOTATION_KEYS = _RESULT_KEYS | {"id", "area", "iscrowd"}
_REPORT_POLICY = b"default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_SHEET_TILE_WIDTH, _SHEET_MAX_COLUMNS, _SHEET_CAPTION_HEIGHT = 400, 4, 18


class OutputKind(StrEnum):
    """What an output holds. Each value is the kind's name in messages."""

    DETECTIONS = "detections file"
    FOREST = "forest"
    KIT = "kit"
    REPORT = "report"
    CONTACT_SHEET = "contact sheet"
    RANKING = "ranking"
    ONNX = "ONNX export"
    # Must be absent or empty. Hidden entries do not count.
    NEW_DIRECTORY = "new directory"
    # May also hold a run or a `mark_output_directory` marker; the caller decides if it resumes.
    RUN_DIRECTORY = "run directory"
    # Written by `write_directory`.
    YOLO = "YOLO data set"
    VOC = "VOC data set"
    DRAWINGS = "directory of drawings"

    @property
    def is_directory(self) -> bool:
        return self not in _RECOGNISERS


def is_earlier_output(path: Path, kind: OutputKind) -> bool:
    """Return whether the regular file `path` is an output of `kind`, from any version."""
    try:
        return _RECOGNISERS[kind](path)
    except (OSError, ValueError, TypeError, KeyError, RecursionError):
        return False


def append_checksum(document: bytes) -> bytes:
    """Return the JSON object `document` with a last key, by which any later edit is detected."""
    digest = hashlib.sha256(document).hexdigest().encode()
    return b"".join([document[:-1], _CHECKSUM_KEY, digest, b'"}'])


def _read_head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def _is_detections(path: Path) -> bool:
    if path.stat().st_size > _MAX_JSON_BYTES or not _read_head(path).startswith((b"[", b'{"info"')):
        return False
    content = path.read_bytes()
    body, has_checksum, _ = content.rpartition(_CHECKSUM_KEY)
    if has_checksum:
        return append_checksum(body + b"}") == content
    document = json.loads(content)
    if isinstance(document, list):
        return all(set(entry) == _RESULT_KEYS for entry in document)
    return _is_unedited_without_checksum(document) and json.dumps(document).encode() == content


def _is_unedited_without_checksum(document: dict[str, Any]) -> bool:
    """Version 0.1.0 wrote exactly these keys, with consecutive ids and each box's area."""
    return (
        list(document) == ["info", "images", "categories", "annotations"]
        and set(document["info"]) <= {"image_folder"}
        and all(
            entry["id"] == expected_id
            for key in ("images", "categories", "annotations")
            for expected_id, entry in enumerate(document[key], start=1)
        )
        and all(
            set(entry) == _ANNOTATION_KEYS
            and not entry["iscrowd"]
            and math.isclose(entry["area"], math.prod(entry["bbox"][2:]), rel_tol=1e-4, abs_tol=0.1)
            for entry in document["annotations"]
        )
    )


def _is_forest_file(model_kind: int, path: Path) -> bool:
    """`model_kind` is the envelope's kind field, from docs/model-format.md."""
    head = _read_head(path)
    return head.startswith(b"ACCLIMAT") and head[12:16] == model_kind.to_bytes(4, "little")


def _is_report(path: Path) -> bool:
    head = _read_head(path)
    return head.startswith(b"<!doctype html>") and _REPORT_POLICY in head and b".verdict" in head


def _is_ranking(path: Path) -> bool:
    return _read_head(path).startswith(",".join(RANKING_HEADER).encode() + b"\r\n")


def _is_contact_sheet(path: Path) -> bool:
    """A sheet is a grid of fixed-width tiles with white margins and a caption above each."""
    import numpy as np
    from PIL import Image

    try:
        with Image.open(path, formats=("JPEG", "PNG")) as image:
            column_count, remainder = divmod(image.width, _SHEET_TILE_WIDTH)
            if remainder or column_count > _SHEET_MAX_COLUMNS:
                return False
            tiles = np.asarray(image.convert("L")).reshape(image.height, column_count, -1)
    except (SyntaxError, Image.DecompressionBombError):
        return False
    margins = (tiles[:2], tiles[-2:], tiles[..., :2], tiles[..., -2:])
    caption_starts = tiles[:_SHEET_CAPTION_HEIGHT, :, :_SHEET_CAPTION_HEIGHT]
    return all(margin.mean() > 245 for margin in margins) and bool(
        (caption_starts.min(axis=(0, 2)) < 160).all()
    )


def _is_onnx_export(path: Path) -> bool:
    import onnx

    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except Exception:  # protobuf's DecodeError has no narrower standard base class
        return False
    return bool(model.graph.name == "acclimate")


_RECOGNISERS: dict[OutputKind, Callable[[Path], bool]] = {
    OutputKind.DETECTIONS: _is_detections,
    OutputKind.FOREST: partial(_is_forest_file, 2),
    OutputKind.KIT: partial(_is_forest_file, 3),
    OutputKind.REPORT: _is_report,
    OutputKind.CONTACT_SHEET: _is_contact_sheet,
    OutputKind.RANKING: _is_ranking,
    OutputKind.ONNX: _is_onnx_export,
}
