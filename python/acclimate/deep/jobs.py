"""The deep engine's three jobs, each the Python form of a command.

A job locks its output directory, resumes what a stopped job left there, saves a checkpoint on
SIGINT or SIGTERM, and leaves the caller's process state as it found it.
"""

import copy
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from torch import nn

from acclimate.data import (
    DataLike,
    check_images,
    merged,
    read_dataset,
    read_images,
    read_training_set,
)
from acclimate.data.model import Dataset, PixelRange
from acclimate.data.reading import read_check_set
from acclimate.deep import runs
from acclimate.deep.adaptation import run_adaptation
from acclimate.deep.augmentation import Augmentation
from acclimate.deep.config import Config, Overrides, resolve_config
from acclimate.deep.custom import check_calling_convention
from acclimate.deep.detector import DeepDetector
from acclimate.deep.fingerprints import (
    fingerprint_dataset,
    fingerprint_difficulty,
    fingerprint_weights,
)
from acclimate.deep.fitting import FITTED_KEYS, fit_config_to_source, fit_detector_to_target
from acclimate.deep.generator_files import GENERATOR, load_translator
from acclimate.deep.interrupts import handle_interrupts
from acclimate.deep.isolation import isolate_process_state
from acclimate.deep.measures import UserMeasure
from acclimate.deep.networks import build_network
from acclimate.deep.reporting import build_run_sections, describe_training
from acclimate.deep.session import Session
from acclimate.deep.trainer import Trainer, cosine
from acclimate.deep.translation import translate_dataset
from acclimate.errors import AcclimateError
from acclimate.files import PathLike
from acclimate.outputs import Output, OutputKind, check_outputs, mark_output_directory
from acclimate.report import assess_adaptation

log = logging.getLogger(__name__)

Sources = DataLike | Sequence[DataLike]


def train(
    data: Sources,
    out: PathLike,
    *,
    detector: str | None = None,
    scale: float | None = None,
    max_detections: int | None = None,
    preset: str | None = None,
    config: Overrides = None,
    seed: int | None = None,
) -> DeepDetector:
    """Train a detector on labelled images. The same call again resumes a stopped run.

    Args:
        data: A labelled data set, or a list of them, whose classes are joined by name.
        out: The run directory.
        detector: "faster-rcnn" or "retinanet". It sets `model.detector`.
        scale: A fixed input scale, in place of one fitted to `data`. It sets `model.scale`.
        max_detections: A fixed limit for each image. It sets `model.max_detections`.
        preset: "cpu", "gpu" or "paper". By default the hardware picks.
        config: A TOML file or a dictionary of settings that override the preset.
        seed: Overrides the config's seed.

    Returns:
        The trained detector.

    Raises:
        AcclimateError: An input or setting is invalid, `out` is in use or holds anything but this
            run, a write failed, or training diverged.
        KeyboardInterrupt: SIGINT stopped the job, after a checkpoint.
        SystemExit: SIGTERM stopped the job, after a checkpoint.
    """
    model = _drop_unset(detector=detector, scale=scale, max_detections=max_detections)
    overrides, run = (config, {"model": model, **_drop_unset(seed=seed)}), Path(out)
    with _guard_job(run):
        resolve_config(preset, *overrides)  # an invalid setting fails before the data is read
        dataset = _read_labelled(data)
        check_outputs([Output(run, OutputKind.RUN_DIRECTORY)], [dataset])
        version = _get_format_version(runs.find_description(run))
        if version == 1:
            settings = resolve_config(preset, *overrides)
        else:
            settings = fit_config_to_source(preset, dataset, *overrides)
        dataset = _set_default_pixel_range(dataset, settings.model.pixel_range)
        session = Session(settings, run)
        with session.lock_directory(run):
            inputs = {"data": fingerprint_dataset(dataset, version)}
            return _run_training(
                session, run, dataset, runs.Description(dataset.classes, settings, inputs)
            )


def _run_training(
    session: Session, run: Path, dataset: Dataset, description: runs.Description
) -> DeepDetector:
    if session.open_if_finished(description):
        return DeepDetector.load(run)
    config, step_count = session.config, session.config.training.steps
    # Before the run is opened, so that a bad backbone or a failed download leaves nothing behind.
    network = build_network(config.model, len(dataset.classes), config.model.pretrained)
    session.open(description)
    schedule = partial(cosine, config.training.learning_rate, step_count)
    trainer = Trainer(
        session, network, Augmentation.fitted_to(dataset, config), step_count, schedule
    )
    log.info("Training on %d images for %d steps", len(dataset), step_count)
    trainer.train("Training", [(dataset.samples, 1)], step_count)
    session.finish(trainer.averaged)
    return DeepDetector(trainer.averaged, dataset.classes, config)


def translate(
    source: DataLike,
    target: DataLike | None,
    out: PathLike,
    *,
    generator: PathLike | None = None,
    preset: str | None = None,
    config: Overrides = None,
    seed: int | None = None,
) -> Dataset:
    """Write `source` and its labels in another domain's style. The same call again resumes.

    Args:
        source: The data set to translate.
        target: The images to train a Cycle-GAN on, or None if `generator` is given.
        out: The directory for the COCO data set, and for a trained `generator.safetensors`.
        generator: Such a file or its directory, or a `.pth` file of the reference project.
        preset: "cpu", "gpu" or "paper". By default the hardware picks.
        config: A TOML file or a dictionary of settings that override the preset.
        seed: Overrides the config's seed.

    Returns:
        The translated data set.

    Raises:
        AcclimateError: An input or setting is invalid, `out` is in use or holds anything but this
            translation, a write failed, or training diverged.
        KeyboardInterrupt: SIGINT stopped the job, after a checkpoint.
        SystemExit: SIGTERM stopped the job, after a checkpoint.
    """
    overrides, directory = (config, _drop_unset(seed=seed)), Path(out)
    run = directory / runs.TRANSLATION_STATE
    if (target is None) == (generator is None):
        raise AcclimateError("translation needs target images or a saved generator, and not both")
    with _guard_job(run):
        if not resolve_config(preset, *overrides).translation.steps and generator is None:
            raise AcclimateError("translation.steps must be above 0 to translate")
        source_set = read_dataset(source, training=True)
        if not source_set.samples:
            raise AcclimateError(f"{source_set.origin}: no images to translate")
        check_images(source_set)
        target_set = None if target is None else _read_unlabelled(target)
        is_started = runs.find_description(run) is not None
        kind = OutputKind.RUN_DIRECTORY if is_started else OutputKind.NEW_DIRECTORY
        check_outputs([Output(directory, kind)], [source_set, target_set, generator])
        settings = fit_config_to_source(preset, source_set, *overrides)
        source_set = _set_default_pixel_range(source_set, settings.model.pixel_range)
        inputs = {"source": fingerprint_dataset(source_set, runs.FORMAT_VERSION)}
        style: Dataset | nn.Module
        if target_set is not None:
            style = _set_default_pixel_range(target_set, settings.model.pixel_range)
            inputs["target"] = fingerprint_dataset(style, runs.FORMAT_VERSION)
        else:
            path = Path(generator or "")
            style = load_translator(path / GENERATOR if path.is_dir() else path)
            inputs["generator"] = fingerprint_weights(style)
        session = Session(settings, run)
        with session.lock_directory(directory):
            session.open(runs.Description(source_set.classes, settings, inputs))
            session.on_main_process(partial(mark_output_directory, directory))
            return translate_dataset(session, source_set, style, directory)


def adapt(
    run: PathLike | DeepDetector,
    source: Sources,
    target: DataLike,
    out: PathLike,
    *,
    difficulty: UserMeasure | None = None,
    check: DataLike | None = None,
    report: bool = True,
    scale: float | None = None,
    max_detections: int | None = None,
    preset: str | None = None,
    config: Overrides = None,
    seed: int | None = None,
) -> DeepDetector:
    """Adapt a detector to unlabelled images. The same call again resumes a stopped run.

    Args:
        run: A finished run directory, or a detector, which is not changed.
        source: A labelled data set, or a list of them.
        target: The images of the new domain. Their labels are never read.
        out: The run directory.
        difficulty: `difficulty(image, detections)` ranks the target images, if it is given.
        check: Labelled images that are scored for the verdict, and used for nothing else.
        report: Whether to write `report.html` into `out`.
        scale: The input scale for frames of the target's sizes. By default it is estimated.
        max_detections: A fixed limit for each image. By default it follows the data.
        preset: "cpu", "gpu" or "paper". By default the hardware picks.
        config: A TOML file or a dictionary of settings that override the preset.
        seed: Overrides the config's seed.

    Returns:
        The adapted detector. Its `verdict` says whether it changed, and whether that helped.

    Raises:
        AcclimateError: An input or setting is invalid, `out` is in use or holds anything but this
            run, a write failed, or training diverged.
        KeyboardInterrupt: SIGINT stopped the job, after a checkpoint.
        SystemExit: SIGTERM stopped the job, after a checkpoint.
    """
    directory, options = Path(out), _drop_unset(scale=scale, max_detections=max_detections)
    with _guard_job(directory):
        before = run if isinstance(run, DeepDetector) else DeepDetector.load(run)
        if before.config.model.detector == "custom":
            check_calling_convention(before.network, len(before.classes))
        settings = _resolve_adaptation_config(before, difficulty, preset, config, seed)
        source_set = _set_default_pixel_range(
            _read_labelled(source, before.classes), before.pixel_range
        )
        target_set = _set_default_pixel_range(_read_unlabelled(target), before.pixel_range)
        check_set = None if check is None else read_check_set(check, before.classes)
        run_path = None if isinstance(run, DeepDetector) else run
        check_outputs(
            [Output(directory, OutputKind.RUN_DIRECTORY)],
            [run_path, source_set, target_set, check_set],
        )
        stored = runs.find_description(directory)
        start = copy.deepcopy(before)
        if stored is None:
            start = fit_detector_to_target(start, source_set, target_set, **options)
        else:  # different options are caught below, as inputs
            start = start.with_model_settings(
                **stored.config.model.model_dump(include={*FITTED_KEYS})
            )
        session = Session(settings, directory)
        # Devices may round differently, and every process must use one input scale.
        model = session.on_main_process(lambda: start.config.model)
        session.config = settings = settings.model_copy(update={"model": model})
        with session.lock_directory(directory):
            version, initial_weights = (
                _get_format_version(stored),
                fingerprint_weights(start.network),
            )
            inputs = {
                "starting weights": initial_weights,
                "source": fingerprint_dataset(source_set, version),
                "target": fingerprint_dataset(target_set, version),
                **{name: f"{value:g}" for name, value in options.items()},
                **({} if version == 1 else fingerprint_difficulty(settings, difficulty)),
            }
            description = runs.Description(start.classes, settings, inputs)
            adapted = run_adaptation(
                session, description, start.network, source_set, target_set, difficulty
            )
            # Each process scores the check set itself, so that none waits for another.
            writes_report = report and session.accelerator.is_main_process
            adapted.verdict = assess_adaptation(
                before,
                adapted,
                target_set,
                check_set and _set_default_pixel_range(check_set, adapted.pixel_range),
                changed=fingerprint_weights(adapted.network) != initial_weights,
                notes=describe_training(directory, settings.curriculum),
                report=directory / runs.REPORT if writes_report else None,
                sections=build_run_sections(directory, source_set, target_set),
            )
            return adapted


def _resolve_adaptation_config(
    detector: DeepDetector,
    difficulty: UserMeasure | None,
    preset: str | None,
    config: Overrides,
    seed: int | None,
) -> Config:
    options = _drop_unset(seed=seed)
    if difficulty is not None:
        name = getattr(difficulty, "__qualname__", type(difficulty).__name__)
        options["curriculum"] = {"difficulty": f"the function {name}"}
    inherited = detector.config.model.model_dump()
    settings = resolve_config(preset, {"model": inherited}, config, options)
    if changes := [k for k, value in settings.model.model_dump().items() if value != inherited[k]]:
        raise AcclimateError(
            f"adaptation keeps the run's [model] settings; remove {', '.join(changes)} from the "
            "config. The options --scale, --max-detections and --pixel-range set those three"
        )
    return settings


@contextmanager
def _guard_job(run: Path) -> Iterator[None]:
    with handle_interrupts(run), isolate_process_state():
        yield


def _drop_unset(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _get_format_version(stored: runs.Description | None) -> int:
    return runs.FORMAT_VERSION if stored is None else stored.format_version


def _read_labelled(sources: Sources, classes: Sequence[str] | None = None) -> Dataset:
    listed = [sources] if isinstance(sources, str | os.PathLike | Dataset) else sources
    if not listed:
        raise AcclimateError("the list of labelled data sets is empty")
    return merged([read_training_set(data) for data in listed], classes)


def _read_unlabelled(target: DataLike) -> Dataset:
    images = read_images(target)
    check_images(images)
    return images


def _set_default_pixel_range(dataset: Dataset, pixel_range: PixelRange | None) -> Dataset:
    if pixel_range is None:
        return dataset
    samples = [replace(s, pixel_range=s.pixel_range or pixel_range) for s in dataset.samples]
    return replace(dataset, samples=samples)
