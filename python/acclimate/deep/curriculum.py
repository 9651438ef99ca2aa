"""Curriculum self-paced learning: steps 14 to 17 of Algorithm 1 in Soviany et al., 2021."""

import logging
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch

from acclimate.data import Dataset
from acclimate.data.model import Floats
from acclimate.deep import runs
from acclimate.deep.checkpoints import State
from acclimate.deep.collapse import CollapseMonitor
from acclimate.deep.config import CurriculumConfig
from acclimate.deep.detector import DeepDetector
from acclimate.deep.labeller import detect_all
from acclimate.deep.lessons import Lesson, Opinion, lesson
from acclimate.deep.measures import Measure
from acclimate.deep.trainer import Trainer
from acclimate.scoring import easy_to_hard

log = logging.getLogger(__name__)


def self_paced_learning(
    trainer: Trainer,
    labelled: Dataset,
    target: Dataset,
    second_opinion: Sequence[Opinion] | None,
    measure: Measure,
    monitor: CollapseMonitor,
) -> None:
    """Train on pseudo-labels for `target`, from its easy images to its hard ones."""
    session, config = trainer.session, trainer.session.config.curriculum
    teacher = DeepDetector(trainer.averaged, labelled.classes, session.config)
    seconds: Sequence[Opinion | None] = second_opinion or [None] * len(target)
    for stage, start, end in rounds(config):
        name = f"Curriculum {stage}/{config.batches}"
        if trainer.step == start:  # or else a resumed run has this round's pseudo-labels
            monitor.check()
            opinions = zip(detect_all(session, teacher, target.samples), seconds, strict=True)
            pseudo_labelled = [lesson(own, second, config) for own, second in opinions]
            batches = easy_to_hard(measure(pseudo_labelled), config.batches)
            chosen = _instructive(pseudo_labelled, [i for b in batches[:stage] for i in b])
            trainer.extra_state["lessons"] = _packed(pseudo_labelled, chosen)
            if end == config.warmup_steps + config.steps:
                ranked = [pseudo_labelled[i] for batch in batches for i in batch]
                session.keep(runs.PSEUDO_LABELS, Dataset(ranked, labelled.classes))
            _report(trainer, name, Dataset([pseudo_labelled[i] for i in chosen], labelled.classes))
        if trainer.step < end:
            lessons = _unpacked(trainer.extra_state["lessons"], target)
            if second_opinion:
                lessons = [each for each in lessons for _ in range(each.repeats)]
            mixture = [(lessons, 1 - config.source_share), (labelled.samples, config.source_share)]
            trainer.train(name, mixture if lessons else [(labelled.samples, 1)], end)


def rounds(config: CurriculumConfig) -> list[tuple[int, int, int]]:
    """(Difficulty batches in use, first step, end) for each stretch between two labellings."""
    stage_steps = max(1, min(config.stage_steps, config.steps // config.batches))
    stage_starts = range(0, min(config.batches * stage_steps, config.steps), stage_steps)
    starts = sorted({*stage_starts, *range(0, config.steps, config.relabel_every)})
    before = config.warmup_steps
    return [
        (min(start // stage_steps + 1, config.batches), before + start, before + end)
        for start, end in pairwise([*starts, config.steps])
    ]


def _instructive(lessons: Sequence[Lesson], offered: list[int]) -> list[int]:
    """An image with nothing in it may be full of misses, and with no label at all, every one is."""
    if all(lessons[i].ignored.all() for i in offered):
        return []
    return [i for i in offered if lessons[i].repeats]


def _report(trainer: Trainer, name: str, lessons: Dataset) -> None:
    counts = lessons.class_counts()
    figures = {"images": len(lessons), **{f"pseudo_labels/{k}": n for k, n in counts.items()}}
    trainer.session.record(name, trainer.step, figures)
    if lessons.samples:
        log.info("%s: %d pseudo-labels in %d images", name, sum(counts.values()), len(lessons))
    else:
        log.warning(
            "%s: no pseudo-labels, as no target detection reaches curriculum.confident = %g; "
            "this round trains on the source alone",
            name,
            trainer.session.config.curriculum.confident,
        )


def _packed(lessons: Sequence[Lesson], chosen: list[int]) -> State:
    """The chosen lessons, as a checkpoint holds them."""
    kept = [lessons[i] for i in chosen]
    return {
        "images": chosen,
        "labels": _stacked([np.column_stack([s.boxes, s.labels, s.ignored]) for s in kept], 6),
        "false_alarms": _stacked([s.false_alarms for s in kept], 4),
    }


def _stacked(tables: list[Floats], columns: int) -> State:
    rows = torch.from_numpy(np.vstack([np.zeros((0, columns)), *tables]))
    return {"counts": [len(table) for table in tables], "rows": rows}


def _unpacked(state: State, target: Dataset) -> list[Lesson]:
    images = [target.samples[i] for i in state["images"]]
    labels, false_alarms = (
        np.split(table["rows"].numpy(), np.cumsum(table["counts"], dtype=int))
        for table in (state["labels"], state["false_alarms"])
    )
    return [
        Lesson(
            s.name,
            s.path,
            s.width,
            s.height,
            t[:, :4],
            t[:, 4].astype(int),
            t[:, 5] > 0,
            None,
            f,
            pixel_range=s.pixel_range,
        )
        for s, t, f in zip(images, labels, false_alarms, strict=False)
    ]
