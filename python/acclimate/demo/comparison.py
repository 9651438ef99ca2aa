"""Train by day, adapt to the night, and score both models on scenes that neither has seen."""

import logging
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw

from acclimate.data import Dataset, read_image, read_images
from acclimate.data.drawing import marks_of, picture
from acclimate.demo.scenes import HEIGHT, WIDTH, Domain, write_scenes
from acclimate.detection import DEFAULT_MIN_SCORE, Detector, detect
from acclimate.errors import MissingExtraError
from acclimate.files import PathLike, write_atomically
from acclimate.forest import ForestDetector
from acclimate.metrics import evaluate
from acclimate.outputs import Output, OutputKind, check_outputs, mark_output_directory

log = logging.getLogger(__name__)

_MARKER = ".acclimate-demo"
_COMPARISON_SCENE_COUNT = 4


@dataclass(frozen=True)
class DemoSize:
    """How much the demo does. The defaults take about 5 minutes on 2 cores."""

    scenes: int = 200
    labelled_scenes: int = 10
    held_out_scenes: int = 100
    trees: int = 64
    training_steps: int = 700
    translation_steps: int = 700
    adaptation_steps: int = 600


@dataclass(frozen=True)
class Result:
    """One engine's AP50 on held-out scenes: by day, and by night before and after adaptation."""

    title: str
    source: float
    before: float
    after: float
    picture: Path
    report: Path

    @property
    def gain(self) -> float:
        return self.after - self.before


def run_demo(out: PathLike, *, seed: int = 0, size: DemoSize | None = None) -> list[Result]:
    """Run the demo in the directory `out`. Without the `deep` extra, only the forest takes part."""
    size, output_directory = size or DemoSize(), _prepare_directory(Path(out))

    def write_scene_set(stream: int, name: str, domain: Domain, count: int) -> Dataset:
        return write_scenes(
            output_directory / "scenes" / name, domain, count, seed=8 * seed + stream
        )

    log.info("Drawing street scenes in %s", output_directory / "scenes")
    day = write_scene_set(0, "day", "day", size.scenes)
    night = write_scene_set(1, "night", "night", size.scenes)
    day_test = write_scene_set(2, "day-test", "day", size.held_out_scenes)
    night_test = write_scene_set(3, "night-test", "night", size.held_out_scenes)

    def compare_models(
        engine: str, title: str, before: Detector, after: Detector, report: Path
    ) -> Result:
        runs = ((before, day_test), (before, night_test), (after, night_test))
        source, old, new = (evaluate(detect(model, test), test).ap50 for model, test in runs)
        log.info("%s: AP50 at night went from %.1f to %.1f", engine, 100 * old, 100 * new)
        path = output_directory / "pictures" / f"{engine}.png"
        _save_comparison_image(path, night_test, {"before": before, "after": after})
        return Result(title, source, old, new, path, report)

    log.info("forest: training by day, then adapting to %d labelled nights", size.labelled_scenes)
    forest = ForestDetector.train(day, trees=size.trees, rounds=2, seed=seed)
    few_nights = Dataset(night.samples[: size.labelled_scenes], night.classes)
    report = output_directory / "models" / "night.forest.html"
    adapted_forest = forest.adapt(few_nights, seed=seed, report=report, check=night_test)
    forest.save(output_directory / "models" / "day.forest")
    adapted_forest.save(output_directory / "models" / "night.forest")
    title = f"forest, {len(few_nights)} labelled nights"
    results = [compare_models("forest", title, forest, adapted_forest, report)]

    try:
        from acclimate import deep
    except MissingExtraError as error:
        log.warning("Skipping the other half of the demo: %s", error)
        return results
    log.info("deep: training by day, then adapting to %d unlabelled nights", len(night))
    options: dict[str, Any] = {"preset": "cpu", "config": deep_config(size), "seed": seed}
    day_run, night_run = (
        output_directory / "models" / "day-run",
        output_directory / "models" / "night-run",
    )
    network = deep.train(day, day_run, **options)
    adapted_network = deep.adapt(
        day_run, day, read_images(night), night_run, check=night_test, **options
    )
    return [
        *results,
        compare_models(
            "deep", "deep, no night labels", network, adapted_network, night_run / "report.html"
        ),
    ]


def _prepare_directory(output_directory: Path) -> Path:
    """Delete an earlier demo's scenes and runs. Any other directory must be empty."""
    if (output_directory / _MARKER).is_file():
        for name in ("scenes", "models/day-run", "models/night-run"):
            shutil.rmtree(output_directory / name, ignore_errors=True)
    else:
        check_outputs([Output(output_directory, OutputKind.NEW_DIRECTORY)], [])
    mark_output_directory(output_directory)
    (output_directory / _MARKER).touch()
    return output_directory


def deep_config(size: DemoSize) -> dict[str, Any]:
    """A small network trained from random weights, so that nothing is downloaded."""
    third = max(1, size.adaptation_steps // 3)
    return {
        "model": {
            "backbone": "test_resnet",
            "pretrained": False,
            "pyramid_channels": 32,
            "head_width": 128,
            "anchor_scale": 6,
            "training_rois": 32,
            "proposals": 50,
        },
        "training": {
            "steps": size.training_steps,
            "learning_rate": 3e-3,
            "backbone_rate_share": 1,
            "min_crop": 128,
            "max_crop": 160,
            "zoom": 1.2,
            "crowding": 0,
        },
        "translation": {"steps": size.translation_steps, "crop": 96, "learning_rate": 5e-4},
        "labeller": {"steps": 0},
        "curriculum": {
            "warmup_steps": third,
            "steps": 2 * third,
            "learning_rate": 1.5e-3,
            "confident": 0.8,
            "source_share": 0.5,
        },
    }


def _save_comparison_image(path: Path, scenes: Dataset, rows: dict[str, Detector]) -> None:
    shown = scenes.samples[:_COMPARISON_SCENE_COUNT]
    sheet = Image.new("RGB", (WIDTH * len(shown), HEIGHT * len(rows)))
    for row, (caption, detector) in enumerate(rows.items()):
        for column, sample in enumerate(shown):
            predictions = sample.with_detections(
                detector.detect(read_image(sample.path)).above(DEFAULT_MIN_SCORE)
            )
            sheet.paste(
                picture(predictions, marks_of(predictions, detector.classes)),
                (column * WIDTH, row * HEIGHT),
            )
        corner = (6, row * HEIGHT + 4)
        ImageDraw.Draw(sheet).text(corner, caption, font_size=18, stroke_width=2, stroke_fill=0)
    with write_atomically(path) as temporary:
        sheet.save(temporary)
