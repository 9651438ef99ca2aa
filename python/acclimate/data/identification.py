"""Identify a label file's format from its first and last bytes, without parsing it."""

import os
import re

COCO, VOC, KITTI, CITYSCAPES, YOLO, MOT = "COCO", "VOC", "KITTI", "Cityscapes", "YOLO", "MOT"
LABELME, BDD100K = "LabelMe", "BDD100K"
FORMATS = (COCO, VOC, KITTI, CITYSCAPES, YOLO, MOT, LABELME, BDD100K)

# COCO files in which every box has a score: from another tool, and from `detect`.
SCORED_COCO, DETECTIONS = "scored COCO", "detections"
RESULTS_LIST = "COCO results"
PREDICTION_FORMATS = (SCORED_COCO, DETECTIONS, RESULTS_LIST)

MAX_SET_BYTES = 2 << 30
_WINDOW_BYTES = 32 << 10

_FORMAT_BY_SUFFIX = {
    ".tfrecord": "TFRecord",
    ".tfrecords": "TFRecord",
    ".record": "TFRecord",
    ".odgt": "CrowdHuman",
    ".vbb": "Caltech",
    ".idl": "IDL",
}
# The first row whose keys all occur names the format.
_FORMAT_BY_JSON_KEYS = (
    (LABELME, "shapes imagePath"),
    (LABELME, "shapes points label"),
    ("CityPersons", "imgWidth bboxVis"),
    (CITYSCAPES, "imgWidth objects"),
    (BDD100K, "box2d"),
    ("Label Studio JSON", "original_width"),
    ("Label Studio JSON", "from_name to_name"),
    ("CreateML", "annotations coordinates"),
    ("VIA", "shape_attributes"),
    ("Supervisely", "classTitle"),
    ("VoTT", "boundingBox tags"),
    ("Datumaro", "items label_id"),
    ("COCO panoptic", "segments_info"),
    (None, "caption image_id"),
    (COCO, "images annotations"),
    (COCO, "images categories"),
    (COCO, "images file_name"),
    (COCO, "images image_id"),
    (COCO, "categories image_id"),
    (COCO, "file_name image_id"),
    (RESULTS_LIST, "image_id bbox score"),
    *(("JSON", key) for key in ("bbox", "bboxes", "box", "boxes", "xmin", "x1", "polygon")),
    ("JSON", "x y width height"),
)
_BOX_COLUMNS = re.compile(
    r"x[_ ]?min|bbox|\bx1\b|\bleft\b.*\btop\b|\bx\b.*\by\b.*\bw(idth)?\b|shape_attributes"
    r"|rectanglelabels",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def identify_file(path: str) -> str | None:
    """Return the format of the labels in the file at `path`, or None if it shows no labels.

    The result is one of `FORMATS` or `PREDICTION_FORMATS`, or names a format that is not read.
    """
    suffix = os.path.splitext(path)[1].lower()
    if suffix in _FORMAT_BY_SUFFIX or ".tfrecord-" in os.path.basename(path):
        return _FORMAT_BY_SUFFIX.get(suffix, "TFRecord")
    if suffix not in (".json", ".jsonl", ".ndjson", ".manifest", ".xml", ".txt", ".csv", ".tsv"):
        return None
    try:
        text = _read_window(path)
    except OSError:
        return None
    if suffix == ".json":
        return _identify_json(path, text)
    if suffix == ".xml":
        return _identify_xml(text)
    lines = text.strip().splitlines()[:5]
    if suffix == ".txt":
        if os.path.basename(path) == "det.txt":  # MOT's public detections
            return RESULTS_LIST
        return next(filter(None, map(_identify_text, lines)), None)
    if suffix in (".csv", ".tsv"):
        has_boxes = any(_BOX_COLUMNS.search(line) or _is_headless_row(line) for line in lines)
        return "CSV" if has_boxes else None
    return "JSON Lines" if re.search(r'"(b?box(es)?|annotations|suffix)"', text) else None


def _read_window(path: str) -> str:
    """Only ASCII matters, so dropping the other bytes also covers UTF-16 and byte-order marks."""
    with open(path, "rb") as file:
        window = file.read(_WINDOW_BYTES)
        if len(window) == _WINDOW_BYTES:
            file.seek(max(_WINDOW_BYTES, os.fstat(file.fileno()).st_size - _WINDOW_BYTES))
            window += file.read(_WINDOW_BYTES)
    return window.removeprefix(b"\xef\xbb\xbf").replace(b"\0", b"").decode("ascii", "replace")


def _identify_json(path: str, text: str) -> str | None:
    keys = set(re.findall(r'"(\w+)"\s*:', text))
    name = next((name for name, row in _FORMAT_BY_JSON_KEYS if keys.issuperset(row.split())), None)
    if name != COCO:
        return name
    is_own = bool(re.match(r'\{"info": \{("image_folder": "[^"]*")?\}, "images"', text))
    if "score" in keys and os.path.getsize(path) <= MAX_SET_BYTES:
        with open(path, "rb") as file:
            content = file.read().replace(b"\0", b"")
        if content.count(b'"score"') >= content.count(b'"bbox"'):
            return DETECTIONS if is_own else SCORED_COCO
    return DETECTIONS if is_own and '"annotations": []' in text else COCO


def _identify_xml(text: str) -> str | None:
    tags = set(re.findall(r"<(?:\w+:)?(\w+)", text))
    if "annotations" in tags and tags & {"image", "track", "meta"} and "annotation" not in tags:
        return "CVAT XML"
    if "annotation" in tags:
        return LABELME if tags & {"pt", "imagesize"} and "bndbox" not in tags else VOC
    return "XML" if tags & {"box", "bbox", "bndbox", "polygon"} else None


def _identify_text(line: str) -> str | None:
    fields = line.split()
    if not fields or fields[0].endswith(":") or line.startswith("#"):  # a calibration or a comment
        return None
    is_number = [bool(_NUMBER.fullmatch(field)) for field in fields]
    if len(fields) >= 15 and not is_number[0] and all(is_number[-14:]):
        return KITTI
    if len(fields) >= 5 and all(is_number) and float(fields[0]).is_integer():
        return YOLO
    fields = re.split(r"[\s,;]+", line.strip())
    pattern = "".join("n" if _NUMBER.fullmatch(field) else "w" for field in fields)
    return "text" if "nnnn" in pattern and pattern.count("w") <= 2 else None


def _is_headless_row(line: str) -> bool:
    """A row such as `a.jpg,10,20,30,40,car`."""
    has_image = re.search(r"\.(jpe?g|png|bmp|tiff?)\b", line, re.IGNORECASE)
    return bool(has_image and re.search(r"([,;\t] ?[\d.]+){4}", line))
