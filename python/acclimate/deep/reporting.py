"""The verdict's notes and the report's sections, made from a finished run directory."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from acclimate.data import Dataset, read_detections
from acclimate.data.drawing import marks_of
from acclimate.data.model import evenly
from acclimate.deep import runs
from acclimate.deep.config import CurriculumConfig
from acclimate.deep.translation import get_translated_dataset
from acclimate.report.page import Section, chart, photo
from acclimate.scoring import easy_to_hard

_IMAGE_COUNT, _MAX_COLUMNS = 3, 10
_NOTABLE_SOURCE_AP_LOSS, _NOTABLE_COUNT = 0.1, 5


def describe_training(run: Path, config: CurriculumConfig) -> list[str]:
    """Return a sentence for each way in which adaptation fell short of its schedule or did harm."""
    stages, notes = runs.read_metrics(run), []
    step_count = config.warmup_steps + config.steps
    if not step_count:
        return ["No step was taken: curriculum.warmup_steps and curriculum.steps are both 0."]
    # For each step that was restored, the last step that collapsed.
    rollbacks = {int(to): step for step, to in stages["Guard"]["went_back_to"].items()}
    if rollbacks:
        undone_count = sum(end - start for start, end in rollbacks.items())
        spans = ", ".join(f"{start + 1} to {end}" for start, end in rollbacks.items())
        extent = (
            "every round was"
            if undone_count == step_count
            else f"{undone_count} of {step_count} steps ({spans}) were"
        )
        notes.append(
            f"Training collapsed, and {extent} rolled back. Lower curriculum.learning_rate."
        )
    image_counts = list(stages["Detector"]["images"].values())
    if empty_count := image_counts.count(0):
        notes.append(
            f"{empty_count} of {len(image_counts)} rounds had no pseudo-labels and used no target "
            f"image: no detection reached curriculum.confident = {config.confident:g}."
        )
    return notes + describe_losses(stages["Guard"])


def describe_losses(checks: runs.Series) -> list[str]:
    """Return a sentence for each loss between the first and the last accepted collapse check."""
    source_ap, notes = checks.get("source_ap50", {}), list[str]()
    steps = sorted(source_ap.keys() - checks.get("went_back_to", {}).keys())
    if not steps:
        return notes
    first, last = steps[0], steps[-1]
    if source_ap[last] <= source_ap[first] - _NOTABLE_SOURCE_AP_LOSS:
        notes.append(
            f"AP50 on source images fell from {source_ap[first]:.1%} to {source_ap[last]:.1%}."
        )
    for name, counts in checks.items():
        if name.startswith("found/") and counts[first] >= _NOTABLE_COUNT and not counts[last]:
            notes.append(
                f"Confident detections of {name.removeprefix('found/')} in the sampled target "
                f"images fell from {counts[first]:.0f} to 0: they were false positives, or the "
                "class was lost."
            )
    return notes


def build_run_sections(run: Path, source: Dataset, target: Dataset) -> Iterator[Section]:
    """Yield the sections on rollbacks, translation, pseudo-labels and losses."""
    stages = runs.read_metrics(run)
    for step, to in stages["Guard"]["went_back_to"].items():
        text = f"A label-free metric collapsed by step {step}. Step {to:.0f} was restored."
        yield Section("Training collapsed", text)
    if (run / runs.TRANSLATED).is_dir():
        pairs = zip(
            source.samples,
            get_translated_dataset(source, run / runs.TRANSLATED).samples,
            strict=True,
        )
        pictures = [
            figure
            for original, translated in evenly(list(pairs), _IMAGE_COUNT)
            for figure in (photo(original, original.name), photo(translated, "Translated"))
        ]
        yield Section(
            "The source in the target's style",
            "Objects should stay where they were.",
            pictures=pictures,
        )
    if (run / runs.PSEUDO_LABELS).is_file():
        yield _build_ranking_section(run, target)
    if counts := {k.partition("/")[2]: v for k, v in stages["Detector"].items() if "/" in k}:
        steps = sorted({step for values in counts.values() for step in values})
        rows: list[list[object]] = [
            ["class", *(f"step {step}" for step in evenly(steps, _MAX_COLUMNS))]
        ]
        for name, values in [
            *counts.items(),
            ("images in use", stages["Detector"]["images"]),
        ]:
            rows.append([name, *(int(values[step]) for step in evenly(steps, _MAX_COLUMNS))])
        yield Section("Pseudo-labels", "Those in use, as harder batches join.", rows)
    charts = []
    for stage in ("Labeller", "Cycle-GAN", "Detector"):
        losses = {k: v for k, v in stages[stage].items() if "/" not in k and k != "images"}
        if lines := {
            k.removeprefix("loss_"): (list(v), list(v.values())) for k, v in losses.items()
        }:
            charts.append(chart(stage, lines, xlabel="step", ylabel="loss", yscale="log"))
    yield Section("Losses", charts=charts)


def _build_ranking_section(run: Path, target: Dataset) -> Section:
    ranked, originals = (
        read_detections(run / runs.PSEUDO_LABELS),
        {s.name: s for s in target.samples},
    )
    thirds = zip(("Easy", "Medium", "Hard"), easy_to_hard(np.arange(len(ranked)), 3), strict=True)
    pictures = [
        photo(
            replace(
                sample,
                path=originals[sample.name].path,
                pixel_range=originals[sample.name].pixel_range,
            ),
            f"{name}: {sample.name}",
            marks_of(sample, ranked.classes),
        )
        for name, batch in thirds
        for sample in evenly([ranked.samples[i] for i in batch], _IMAGE_COUNT)
    ]
    text = (
        "The last ranking in thirds, with its pseudo-labels. Grey boxes were too unsure to teach."
    )
    return Section("Easy, medium and hard images", text, pictures=pictures, columns=_IMAGE_COUNT)
