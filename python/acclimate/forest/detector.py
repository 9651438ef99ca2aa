"""A sliding-window detector with one forest for each class."""

from __future__ import annotations

import copy
import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from acclimate import _core
from acclimate.data import DataLike, Dataset, Detections, read_image, read_training_set
from acclimate.data.images import ImageLike
from acclimate.data.model import Flags, Floats, Integers, PixelRange, Pixels, Sample
from acclimate.data.pixel_range import validate_pixel_range
from acclimate.data.reading import read_check_set
from acclimate.errors import AcclimateError
from acclimate.files import PathLike
from acclimate.forest.saving import write_model
from acclimate.forest.settings import adaptation, whole_number
from acclimate.outputs import Output, OutputKind, check_outputs
from acclimate.progress import progress_bar
from acclimate.threads import thread_count

if TYPE_CHECKING:
    from acclimate.report import Verdict

log = logging.getLogger(__name__)


class ForestDetector:
    """Finds objects of `classes` on `n_jobs` threads. One detector may serve many threads.

    Attributes:
        classes: The class names, which the labels of detections index.
        is_kit: Whether it is a kit, which cannot detect until it is adapted.
        default_method: The method that `adapt` uses by default.
        n_jobs: The thread count, as in scikit-learn.
        path: The file that it was loaded from, or None.
        verdict: The result of the `adapt` call that returned it, or None.
    """

    path: Path | None = None
    verdict: Verdict | None = None
    _min_size = 0.0  # 0 selects each class's own size

    def __init__(self, model: _core.Detector, n_jobs: int | None = -1) -> None:
        self._model = model
        self.classes = tuple(model.names)
        self.is_kit, self.default_method = model.is_kit, model.default_method.name
        self.n_jobs = n_jobs

    @property
    def pixel_range(self) -> PixelRange | None:
        """The values of a high-bit-depth image that map to 0 and 255; None estimates them."""
        return self._model.pixel_range

    @property
    def min_sizes(self) -> dict[str, float]:
        """For each class, the height in pixels of the smallest object that is searched for."""
        return dict(zip(self.classes, self._model.get_min_heights(self._min_size), strict=True))

    @classmethod
    def train(
        cls,
        data: DataLike,
        *,
        classes: Sequence[str] | None = None,
        trees: int | None = None,
        rounds: int | None = None,
        compact: bool = True,
        seed: int = 0,
        n_jobs: int | None = -1,
        pixel_range: PixelRange | None = None,
        out: PathLike | None = None,
        overwrite: bool = False,
    ) -> ForestDetector:
        """Train a detector on labelled images.

        Args:
            data: A data set's path, or a `Dataset`.
            classes: The classes to train. By default, all that have a box.
            trees: The tree count for each class.
            rounds: The number of rounds of hard-negative mining.
            compact: Round the finished weights to about 3 bits each, which halves the file.
            seed: Fixes every random choice.
            n_jobs: The thread count, as in scikit-learn.
            pixel_range: The range for high-bit-depth images, which the detector stores. By
                default, the range that the `Dataset` was read with.
            out: The model file to write. It is checked before training.
            overwrite: Allow `out` to replace a file of another kind, but never an input.

        Raises:
            AcclimateError: An argument, the data or the output is rejected.
        """
        settings = _core.DetectorTraining()
        settings.compact = compact
        if trees is not None:
            settings.trees = whole_number("trees", trees, 1)
        if rounds is not None:
            settings.rounds = whole_number("rounds", rounds)
        seed, threads = whole_number("seed", seed), thread_count(n_jobs)
        dataset = read_training_set(data, classes, pixel_range=validate_pixel_range(pixel_range))
        pixel_range = _get_shared_pixel_range(dataset)
        check_outputs([Output(out, OutputKind.FOREST)], [dataset], overwrite=overwrite)
        with progress_bar() as progress:
            result = _core.Detector.train(
                *_get_frames(dataset), dataset.classes, settings, seed, threads, progress
            )
        _log_small_boxes(dataset, result)
        detector = cls(result.detector, n_jobs).with_options(pixel_range=pixel_range)
        if out is not None:
            detector.save(out, overwrite=overwrite)
        return detector

    def adapt(
        self,
        data: DataLike,
        method: str | None = None,
        *,
        seed: int = 0,
        out: PathLike | None = None,
        report: PathLike | None = None,
        check: DataLike | None = None,
        pixel_range: PixelRange | None = None,
        overwrite: bool = False,
        **constants: float,
    ) -> ForestDetector:
        """Adapt to labelled target images. A class with no usable box in them is not changed.

        Args:
            data: A data set's path, or a `Dataset`.
            method: "blend", "node", "path" or "tree". By default, `default_method`.
            seed: Fixes every random choice.
            out: The model file to write, whatever the verdict. It cannot be `self.path`.
            report: The HTML page to write, after `out`.
            check: Labelled images that are scored before and after, and used for nothing else.
            pixel_range: The range for high-bit-depth images, which the new detector stores. By
                default, the range that the `Dataset` was read with, or else this detector's.
            overwrite: Allow an output to replace a file of another kind, but never an input.
            **constants: `source_weight`, `node_cost`, `path_cost` or `tree_share`.

        Returns:
            A new detector, whose `verdict` says what happened.

        Raises:
            AcclimateError: An argument, the data or an output is rejected, or a class of a kit
                has no usable box.
        """
        from acclimate.report import assess_adaptation

        settings = adaptation(method or self.default_method, constants)
        seed, threads = whole_number("seed", seed), thread_count(self.n_jobs)
        dataset = read_training_set(data, pixel_range=validate_pixel_range(pixel_range))
        dataset = _fill_pixel_range(dataset.with_classes(self.classes), self.pixel_range)
        pixel_range = _get_shared_pixel_range(dataset)
        check_set = None
        if check is not None:
            check_set = read_check_set(check, self.classes)
            check_set = _fill_pixel_range(check_set, pixel_range or self.pixel_range)
        outputs = [Output(out, OutputKind.FOREST), Output(report, OutputKind.REPORT)]
        check_outputs(outputs, [self.path, dataset, check_set], overwrite=overwrite)

        with progress_bar() as progress:
            result = self._model.adapt(*_get_frames(dataset), settings, seed, threads, progress)
        _log_small_boxes(dataset, result)
        is_changed = any(count.used for count in result.boxes)
        adapted = ForestDetector(result.detector, self.n_jobs)
        adapted._min_size = self._min_size
        if is_changed:
            adapted = adapted.with_options(pixel_range=pixel_range)
        if out is not None:
            adapted.save(out, overwrite=overwrite)
        adapted.verdict = assess_adaptation(
            None if self.is_kit else _SilentDetector(self.classes, self),
            _SilentDetector(self.classes, adapted),
            dataset,
            check_set,
            changed=is_changed,
            notes=_describe_unadapted_classes(dataset, result),
            report=report,
        )
        return adapted

    def kit(self, out: PathLike | None = None, *, overwrite: bool = False) -> ForestDetector:
        """Return only what Path-Adapt needs. A kit can be saved and adapted, but cannot detect.

        Args:
            out: The kit file to write. It cannot be `self.path`.
            overwrite: Allow `out` to replace a file of another kind.

        Raises:
            AcclimateError: The output is rejected.
        """
        check_outputs([Output(out, OutputKind.KIT)], [self.path], overwrite=overwrite)
        kit = ForestDetector(self._model.kit(), self.n_jobs)
        if out is not None:
            kit.save(out, overwrite=overwrite)
        return kit

    def with_options(
        self, *, min_size: float | None = None, pixel_range: PixelRange | None = None, **others: Any
    ) -> ForestDetector:
        """Return a copy of this detector with other options. An option that is None is not set.

        Args:
            min_size: Also search for objects down to this height in pixels, by enlarging the
                image up to 8 times. It never raises a class's own size, and is not saved.
            pixel_range: The range for high-bit-depth images. It is saved.
            **others: Options of the deep engine, which must be None.

        Raises:
            AcclimateError: An option is invalid, or no class can reach `min_size`.
        """
        if names := [name for name, value in others.items() if value is not None]:
            raise AcclimateError(
                f"{', '.join(names)}: not an option of a forest, which has min_size and pixel_range"
            )
        detector = copy.copy(self)
        if pixel_range := validate_pixel_range(pixel_range):
            detector._model = self._model.with_pixel_range(*pixel_range)
        if min_size is not None:
            limit = min(self._model.get_min_heights(1e-3))
            if not isinstance(min_size, Real) or not limit <= float(min_size) < math.inf:
                raise AcclimateError(
                    f"min_size must be at least {limit:g} px for this forest, which enlarges an "
                    f"image up to 8 times, not {min_size!r}"
                )
            detector._min_size = float(min_size)
        return detector

    def prepare_for(self, samples: Sequence[Sample]) -> ForestDetector:
        """Log `min_sizes`, and return this detector: no setting depends on `samples`."""
        if not self.is_kit:
            sizes = ", ".join(f"{name} {size:.0f} px" for name, size in self.min_sizes.items())
            log.info("Smallest object height searched for: %s. --min-size lowers it", sizes)
        return self

    def detect(self, image: ImageLike) -> Detections:
        """Detect objects in one image.

        Args:
            image: A path, a Pillow image or an array, as for `acclimate.data.read_image`.

        Returns:
            The detections by falling score, in the pixels of the upright image.

        Raises:
            AcclimateError: The image cannot be decoded or is too large, or this is a kit.
        """
        pixels = read_image(image, self.pixel_range)
        arrays = self._model.detect(pixels, thread_count(self.n_jobs), self._min_size)
        return Detections(*arrays, self.classes)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the model file, which `acclimate.load` opens.

        Args:
            path: The file to write. An earlier forest, or for a kit an earlier kit, is replaced.
            overwrite: Allow replacing a file of another kind.

        Raises:
            AcclimateError: `path` is rejected or cannot be written.
        """
        kind = OutputKind.KIT if self.is_kit else OutputKind.FOREST
        write_model(path, self._model.encode(), kind, overwrite)


@dataclass(frozen=True)
class _SilentDetector:
    """A detector without `prepare_for`, which would log once for each pass of the assessment."""

    classes: tuple[str, ...]
    detector: ForestDetector

    def detect(self, image: ImageLike) -> Detections:
        return self.detector.detect(image)


def _get_shared_pixel_range(dataset: Dataset) -> PixelRange | None:
    """Return the range of every sample, or None if they differ."""
    pixel_range, *others = {validate_pixel_range(s.pixel_range) for s in dataset.samples}
    return None if others else pixel_range


def _fill_pixel_range(dataset: Dataset, default: PixelRange | None) -> Dataset:
    samples = [replace(s, pixel_range=s.pixel_range or default) for s in dataset.samples]
    return replace(dataset, samples=samples)


def _get_frames(
    dataset: Dataset,
) -> tuple[list[tuple[Floats, Integers, Flags]], Callable[[int], Pixels]]:
    samples = dataset.samples
    labels = [(sample.boxes, sample.labels, sample.ignored) for sample in samples]
    return labels, lambda index: read_image(samples[index].path, samples[index].pixel_range)


def _log_small_boxes(dataset: Dataset, result: _core.LearntDetector) -> None:
    for name, count in zip(dataset.classes, result.boxes, strict=True):
        if count.too_small:
            total = count.used + count.too_small
            log.warning("%s: could not use %d of %d boxes: too small", name, count.too_small, total)


def _describe_unadapted_classes(dataset: Dataset, result: _core.LearntDetector) -> list[str]:
    """Log and return the verdict's notes on the classes that have no usable box."""
    notes = []
    for name, count in zip(dataset.classes, result.boxes, strict=True):
        if not count.used:
            cause = (
                f"every box of it ({count.too_small}) is under a third of the model's object height"
                if count.too_small
                else f"{dataset.origin} has no box of it"
            )
            notes.append(f"{name}: not adapted, as {cause}.")
            log.warning("%s", notes[-1])
    if 0 < (adapted_count := len(dataset.classes) - len(notes)) < len(dataset.classes):
        notes.insert(0, f"Only {adapted_count} of {len(dataset.classes)} classes changed.")
    return notes
