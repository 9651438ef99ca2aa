"""Images with boxes. A box is always float xyxy, in 0-based, continuous pixels."""

from __future__ import annotations

import logging
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acclimate.data.suggestions import suggest_renames
from acclimate.errors import AcclimateError

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Pixels = NDArray[np.uint8]
# The pixel values of a high-bit-depth image that map to 0 and 255.
PixelRange = tuple[float, float]

# The label of a region that is ignored for every class.
ANY_CLASS = -1
# In a mapping of labels, a class whose boxes are removed.
_REMOVED = -2
_ZERO_WIDTH_CHARACTERS = dict.fromkeys(map(ord, "\u200b\u2060\ufeff"))

log = logging.getLogger(__name__)


def evenly[T](items: Sequence[T], count: int) -> list[T]:
    """Return at most `count` evenly spaced items, from the first to the last."""
    indices = np.linspace(0, len(items) - 1, min(count, len(items)))
    return [items[i] for i in indices.round().astype(int)]


def _normalize_class_name(name: str) -> str:
    """Return `name` in composed Unicode form, with one plain space between its words."""
    return " ".join(unicodedata.normalize("NFC", name).translate(_ZERO_WIDTH_CHARACTERS).split())


def class_key(name: str) -> str:
    """Return the key by which class names are compared: `Car` and `car` are one class."""
    return _normalize_class_name(unicodedata.normalize("NFKC", name)).casefold()


class ClassNames:
    """Numbers classes as they appear. The first spelling of each is kept."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self._labels: dict[str, int] = {}  # by key, and by each spelling as a cache
        self.names: list[str] = []
        for name in names:
            self.label(name)

    def label(self, name: str) -> int:
        """Return the index of the class `name`, which is added if it is new."""
        if name not in self._labels:
            self._labels[name] = self._labels.setdefault(class_key(name), len(self.names))
            if self._labels[name] == len(self.names):
                self.names.append(_normalize_class_name(name))
        return self._labels[name]


@dataclass(frozen=True, eq=False)
class Detections:
    """What a detector found in one image, best first. `labels` index `classes`."""

    boxes: Floats
    scores: Floats
    labels: Integers
    classes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.boxes)

    @property
    def names(self) -> list[str]:
        """The class name of each box."""
        return [self.classes[label] for label in self.labels]

    def above(self, score: float) -> Detections:
        """The detections that reach `score`."""
        keep = self.scores >= score
        return Detections(self.boxes[keep], self.scores[keep], self.labels[keep], self.classes)


@dataclass(frozen=True, eq=False)
class Sample:
    """One image and its boxes. An `ignored` box is neither an object nor background.

    `difficult` marks the ignored boxes that are single objects, not crowd regions; `None` marks
    none. `pixel_range` is the range for decoding `path`; `None` infers it from the image.
    """

    name: str
    path: Path
    width: int
    height: int
    boxes: Floats = field(default_factory=lambda: np.zeros((0, 4)))
    labels: Integers = field(default_factory=lambda: np.zeros(0, np.int64))
    ignored: Flags = field(default_factory=lambda: np.zeros(0, bool))
    scores: Floats | None = None
    _: KW_ONLY
    difficult: Flags | None = None
    pixel_range: PixelRange | None = None

    def select(self, keep: Flags | Integers) -> Sample:
        """The same image with only some of its boxes."""
        return replace(
            self,
            boxes=self.boxes[keep],
            labels=self.labels[keep],
            ignored=self.ignored[keep],
            scores=None if self.scores is None else self.scores[keep],
            difficult=None if self.difficult is None else self.difficult[keep],
        )

    def above(self, score: float) -> Sample:
        """The same image with only the detections that reach `score`."""
        assert self.scores is not None
        return self.select(self.scores >= score)

    def with_detections(self, found: Detections) -> Sample:
        """The same image with `found` in place of its boxes."""
        return replace(
            self,
            boxes=found.boxes,
            labels=found.labels,
            ignored=np.zeros(len(found), bool),
            scores=found.scores,
            difficult=None,
        )


@dataclass(frozen=True, eq=False)
class Dataset:
    """Samples whose labels index `classes`.

    Attributes:
        origin: The name of the data in messages.
        dropped: The number of boxes or images that reading left out, by reason.
        splits: The splits that the files offer.
        split: The split that was chosen, if one was.
        checked: Every image has been decoded.
        files: Every annotation, list and description file of the data set.
        missing_splits: The splits that a file states, but that cannot be read.
        unread_files: The other files of the data set, by the reason that they were not read.
        unlabelled_images: The images that have no label file.
        unlabelled: "skip" or "background", once it is settled what those images are.
        neighbour_classes: By class key, the class that ignores its objects if it is left out.
    """

    samples: Sequence[Sample]
    classes: tuple[str, ...] = ()
    origin: str = "the data set"
    dropped: Mapping[str, int] = field(default_factory=dict)
    format: str | None = None
    splits: tuple[str, ...] = ()
    split: str | None = None
    checked: bool = False
    files: tuple[Path, ...] = ()
    missing_splits: tuple[str, ...] = ()
    unread_files: Mapping[str, Sequence[str]] = field(default_factory=dict)
    unlabelled_images: frozenset[Path] = frozenset()
    unlabelled: str | None = None
    neighbour_classes: Mapping[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.samples)

    def class_counts(self) -> dict[str, int]:
        """Return the number of boxes of each class that are not ignored."""
        labels = [sample.labels[~sample.ignored] for sample in self.samples]
        counts = np.bincount(np.concatenate([np.zeros(0, int), *labels]), None, len(self.classes))
        return dict(zip(self.classes, counts.tolist(), strict=True))

    def summary(self) -> dict[str, Any]:
        """Return the JSON document of `acclimate inspect --json`."""
        from acclimate.data.summary import summarize_dataset

        return summarize_dataset(self)

    def with_classes(self, classes: Sequence[str], *, warn: bool = True) -> Dataset:
        """Relabel by name so that labels index `classes`. Boxes of other classes are removed.

        Those of a neighbour class, such as KITTI's `Van` for `Car`, become difficult objects.

        Args:
            classes: A model's classes for labels, or the labels' classes for detections.
            warn: Log the classes that are removed, with the `--map` that would keep them. Pass
                False if the user chose `classes`.

        Raises:
            AcclimateError: No class is in common.
        """
        index = {class_key(name): label for label, name in enumerate(classes)}
        keys = [class_key(name) for name in self.classes]
        neighbours = {
            label: index[self.neighbour_classes[key]]
            for label, key in enumerate(keys)
            if key not in index and self.neighbour_classes.get(key) in index
        }
        mapping = [index.get(key, neighbours.get(i, _REMOVED)) for i, key in enumerate(keys)]
        if index.keys().isdisjoint(keys):
            advice = self._suggest_renames(self.classes, classes)
            raise AcclimateError(
                f"{self.origin}: no class in common: it has {list(self.classes)}, "
                f"and {list(classes)} is expected" + (f"; give {advice}" if advice else "")
            )
        if warn and _REMOVED in mapping:
            counts = zip(self.class_counts().items(), mapping, strict=True)
            removed = {
                name: count for (name, count), label in counts if count and label == _REMOVED
            }
            if advice := self._suggest_renames(list(removed), classes):
                log.warning(
                    "%s: left out the boxes of %s, which match none of the classes %s; "
                    "to use them, give %s",
                    self.origin,
                    _join_names([f"{name!r} ({count})" for name, count in removed.items()]),
                    _join_names([repr(name) for name in classes]),
                    advice,
                )
        return self._relabel(mapping, classes, neighbours)

    def _suggest_renames(self, removed: Sequence[str], classes: Sequence[str]) -> str | None:
        """Return the `--map` options that would match the `removed` classes with `classes`."""
        keys = set(map(class_key, self.classes))
        unmatched = [name for name in classes if class_key(name) not in keys]
        if not removed or not classes:
            return None
        if all(sample.scores is None for sample in self.samples):
            return suggest_renames(removed, classes, unmatched)
        # These are detections. `--map` renames the labels' classes, so one must be unmatched.
        return suggest_renames(unmatched, self.classes, removed) if unmatched else None

    def renamed(self, names: Mapping[str, str], strict: bool = True) -> Dataset:
        """Give classes the new `names`. Those that then share a name become one class.

        Raises:
            AcclimateError: `strict` is set, and a key of `names` is not a class.
        """
        new_names = {class_key(old): new for old, new in names.items()}
        if strict and (absent := new_names.keys() - set(map(class_key, self.classes))):
            raise AcclimateError(
                f"{self.origin}: no class {sorted(absent)} to rename; it has {list(self.classes)}"
            )
        classes = ClassNames()
        mapping = [classes.label(new_names.get(class_key(name), name)) for name in self.classes]
        neighbour_classes = {
            key: class_key(new_names.get(target, target))
            for key, target in self.neighbour_classes.items()
            if key not in new_names
        }
        return replace(self._relabel(mapping, classes.names), neighbour_classes=neighbour_classes)

    def ignore_classes(self, names: Sequence[str]) -> Dataset:
        """Turn the boxes of the classes `names` into regions that every class ignores."""
        keys = set(map(class_key, names))
        if absent := keys - set(map(class_key, self.classes)):
            log.warning(
                "%s: no class %s to ignore; it has %s",
                self.origin,
                sorted(absent),
                list(self.classes),
            )
        classes = ClassNames()
        mapping = [ANY_CLASS if class_key(n) in keys else classes.label(n) for n in self.classes]
        return self._relabel(mapping, classes.names)

    def _relabel(
        self, mapping: list[int], classes: Sequence[str], difficult_labels: Collection[int] = ()
    ) -> Dataset:
        """Give each box the label `mapping[label]`. Mark those of `difficult_labels`."""
        if mapping == list(range(len(mapping))) and not difficult_labels:
            return replace(self, classes=tuple(classes))
        # The last element serves the label ANY_CLASS, which is -1.
        new_labels = np.array([*mapping, ANY_CLASS])
        becomes_difficult = np.isin(np.arange(len(new_labels)), list(difficult_labels))
        samples = []
        for sample in self.samples:
            labels, difficult = new_labels[sample.labels], sample.difficult
            ignored = sample.ignored | (labels == ANY_CLASS)
            if difficult_labels:
                added = becomes_difficult[sample.labels]
                ignored, difficult = (
                    ignored | added,
                    added if difficult is None else difficult | added,
                )
            relabelled = replace(sample, labels=labels, ignored=ignored, difficult=difficult)
            samples.append(relabelled.select(labels != _REMOVED))
        return replace(self, samples=samples, classes=tuple(classes))


def _join_names(names: Sequence[str], max_count: int = 12) -> str:
    remainder = f" and {len(names) - max_count} more" if len(names) > max_count else ""
    return ", ".join(names[:max_count]) + remainder


def merged(datasets: Sequence[Dataset], classes: Sequence[str] | None = None) -> Dataset:
    """Return `datasets` as one, with `classes` or else all of theirs, matched by name."""
    if classes is None:
        classes = ClassNames(name for dataset in datasets for name in dataset.classes).names
    parts = (dataset.with_classes(classes) if dataset.classes else dataset for dataset in datasets)
    choices = {dataset.unlabelled for dataset in datasets if dataset.unlabelled_images}
    return Dataset(
        [sample for part in parts for sample in part.samples],
        tuple(classes),
        " + ".join(dataset.origin for dataset in datasets),
        checked=all(dataset.checked for dataset in datasets),
        files=tuple(dict.fromkeys(file for dataset in datasets for file in dataset.files)),
        unlabelled_images=frozenset().union(*(dataset.unlabelled_images for dataset in datasets)),
        unlabelled=None if None in choices else max(filter(None, choices), default=None),
        neighbour_classes={k: v for d in datasets for k, v in d.neighbour_classes.items()},
    )
