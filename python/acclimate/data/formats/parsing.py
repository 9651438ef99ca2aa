"""What the parsers share: size limits, errors that name the file, and the collection of boxes."""

import gc
import json
import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from acclimate.data.layout import Entry, Subset
from acclimate.data.model import ANY_CLASS, ClassNames, Dataset, Sample
from acclimate.data.table import BoxTable
from acclimate.errors import AcclimateError
from acclimate.files import PathLike

# The limit for a file that describes one image or lists a split.
MAX_FILE_BYTES = 16 << 20

_FLAGS = {"": False, "0": False, "false": False, "no": False, "unspecified": False, "none": False}
_FLAGS |= {"1": True, "true": True, "yes": True}


@contextmanager
def without_collecting() -> Iterator[None]:
    """Pause the garbage collector, which would traverse millions of new objects repeatedly."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def translate_parse_errors(path: PathLike, max_bytes: int = MAX_FILE_BYTES) -> Iterator[None]:
    """Reject a file over `max_bytes`, and name it in any error that its parser raises."""
    try:
        if os.path.getsize(path) > max_bytes:
            raise ValueError(f"over {max_bytes >> 20:,} MiB, the limit for such a file")
        yield
    except AcclimateError:
        raise
    except OSError as error:
        raise AcclimateError(f"{path}: cannot read the file: {error.strerror}") from error
    except UnicodeError as error:
        raise AcclimateError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except KeyError as error:
        raise AcclimateError(f"{path}: an entry has no {error}") from error
    except RecursionError as error:
        raise AcclimateError(f"{path}: nested too deeply") from error
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise AcclimateError(f"{path}: {error}") from error


def read_json(path: PathLike) -> Any:
    """Return the JSON document at `path`."""
    try:
        return json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise AcclimateError(f"{path}: not valid JSON, or nested too deeply: {error}") from error


def read_annotation_xml(path: str) -> Element:
    """Return the `<annotation>` element at `path`, with namespaces removed from the tags."""
    try:
        root = fromstring(Path(path).read_bytes().lstrip())
    except (ParseError, LookupError) as error:
        raise ValueError(f"not valid XML: {error}") from error
    except DefusedXmlException as error:
        raise ValueError("it declares XML entities, which are never expanded") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    if root.tag != "annotation":
        raise ValueError(f"not a PASCAL VOC file: it starts with <{root.tag}>, not <annotation>")
    return root


def read_lines(path: str, max_bytes: int = MAX_FILE_BYTES) -> list[str]:
    """Return the stripped lines of a text file. One that has only separators becomes empty."""
    with translate_parse_errors(path, max_bytes), open(path, encoding="utf-8-sig") as file:
        lines = map(str.strip, file.read().split("\n"))
        return [line if line.strip(" \t,;\x1a") else "" for line in lines]


def parse_lines[T](
    path: str, parse_line: Callable[[str], T], max_bytes: int = MAX_FILE_BYTES
) -> list[T]:
    """Apply `parse_line` to each non-empty line. Its ValueError gets the file and line number."""
    results = []
    for line_number, line in enumerate(read_lines(path, max_bytes), start=1):
        try:
            if line:
                results.append(parse_line(line))
        except ValueError as error:
            raise AcclimateError(f"{path}: line {line_number}: {error}") from error
    return results


def parse_number(value: object) -> float:
    """Return `value`, a number or its text, as a finite float."""
    try:
        if math.isfinite(number := float(value)):  # type: ignore[arg-type]
            return number
    except (TypeError, ValueError):
        pass
    raise ValueError(f"{str(value)[:40]!r} is not a finite number, with a point for decimals")


def parse_flag(value: object, name: str) -> bool:
    """Return the flag `name` from a boolean, 0 or 1, their text, or None."""
    text = str(value).strip().lower().removesuffix(".0")
    if text not in _FLAGS:
        raise ValueError(f"{name} is {text[:40]!r}, not 0 or 1")
    return _FLAGS[text]


def parse_class_name(value: object) -> str:
    """Return `value` as a class name, which must not be empty."""
    if value is None or not str(value).strip():
        raise ValueError("an object has no class name")
    return str(value)


def parse_points(points: object, name: str) -> np.ndarray:
    """Return the x, y pairs of an object of the class `name`, as an (N, 2) array."""
    try:
        array = np.array(points, float)
        if array.shape[1:] == (2,) and len(array) and np.isfinite(array).all():
            return array
    except (TypeError, ValueError):
        pass
    raise ValueError(f"the points of a {name!r} object are not a list of x, y pairs")


def read_class_list(path: str, used_ids: Iterable[int], first_id: int) -> dict[int, str]:
    """Return the class of each id from a file with one name on each line.

    Some tools count an empty line and others skip it, so the `used_ids` decide.

    Raises:
        AcclimateError: Both numberings fit `used_ids`, and they give different classes.
    """
    lines, ids = read_lines(path), set(used_ids)
    counted = {index: name for index, name in enumerate(lines, first_id) if name}
    skipped = dict(enumerate(counted.values(), first_id))
    if not ids <= counted.keys():
        return skipped
    if ids <= skipped.keys() and (unclear := [i for i in sorted(ids) if counted[i] != skipped[i]]):
        raise AcclimateError(
            f"{path}: line {lines.index('') + 1} is empty, so class {unclear[0]} may be "
            f"{counted[unclear[0]]!r} or {skipped[unclear[0]]!r}; delete the line or give it a name"
        )
    return counted


class BoxCollector:
    """Accumulates images and their boxes into a `Dataset`."""

    def __init__(self, classes: Iterable[str] = ()) -> None:
        self.classes, self.dropped = ClassNames(classes), Counter[str]()
        self._images: list[Sample] = []
        self._rows: list[tuple[float, ...]] = []

    def add_image(self, entry: Entry, width: int = 0, height: int = 0) -> int:
        """Add an image with the size that its labels state, and return its index."""
        self._images.append(Sample(entry.name, Path(entry.image), width, height))
        return len(self._images) - 1

    def add_box(
        self,
        image_index: int,
        name: str | None,
        box: Sequence[float],
        *,
        crowd: bool = False,
        difficult: bool = False,
        score: float | None = None,
    ) -> None:
        """Add an xyxy `box`. With no class `name`, it is a region that every class ignores."""
        label = ANY_CLASS if name is None else self.classes.label(name)
        ignored = crowd or difficult or name is None
        score = math.nan if score is None else score
        self._rows.append((image_index, label, ignored, difficult, score, *box))

    def build_dataset(self) -> Dataset:
        """Return the images and boxes. Among scored boxes, one with no score gets 1."""
        rows = np.array(self._rows, float).reshape(-1, 9)
        images, labels, ignored, difficult = rows[:, :4].astype(np.int64).T
        table = BoxTable(
            images,
            rows[:, 5:],
            labels,
            ignored > 0,
            None if np.isnan(rows[:, 4]).all() else np.nan_to_num(rows[:, 4], nan=1),
            difficult > 0 if difficult.any() else None,
        )
        return Dataset(table.onto(self._images), tuple(self.classes.names), dropped=+self.dropped)


def parse_label_files(
    add_file: Callable[[BoxCollector, Entry, str], None],
    subset: Subset,
    max_bytes: int = MAX_FILE_BYTES,
) -> Dataset:
    """Call `add_file(collector, entry, label_file)` for each image that has a label file."""
    collector = BoxCollector()
    for entry in subset.entries:
        if entry.label is None:
            collector.add_image(entry)
            continue
        with translate_parse_errors(entry.label, max_bytes):
            add_file(collector, entry, entry.label)
    return collector.build_dataset()
