"""The stages of Algorithm 1 in Soviany et al., 2021, after our labeller."""

import logging
from dataclasses import replace
from functools import partial

from torch import nn

from acclimate.data import Dataset
from acclimate.deep import runs
from acclimate.deep.augmentation import Augmentation
from acclimate.deep.collapse import CollapseMonitor
from acclimate.deep.config import CurriculumConfig
from acclimate.deep.curriculum import self_paced_learning
from acclimate.deep.detector import DeepDetector
from acclimate.deep.labeller import labeller_for, second_opinion
from acclimate.deep.measures import UserMeasure, choose_measure
from acclimate.deep.networks import train_on_best_proposals
from acclimate.deep.session import Session
from acclimate.deep.trainer import Trainer, cosine
from acclimate.deep.translation import translate_dataset

log = logging.getLogger(__name__)


def run_adaptation(
    session: Session,
    description: runs.Description,
    network: nn.Module,
    source: Dataset,
    target: Dataset,
    difficulty: UserMeasure | None,
) -> DeepDetector:
    """Run the stages that the session's run has not finished, training `network` in place."""
    run, config, curriculum = session.run, session.config, session.config.curriculum
    assert run is not None
    if session.open_if_finished(description):
        return DeepDetector.load(run, network)
    # Before the run is opened, so that a bad setting or a failed download leaves nothing behind.
    measure = choose_measure(config, source, target, difficulty)
    labeller = labeller_for(source, config) if config.labeller.steps and curriculum.steps else None
    session.open(description)

    labelled, teacher_predictions = source, None
    if labeller is not None:
        teacher_predictions = second_opinion(session, labeller, source, target, run)
        del labeller
    if config.translation.steps:
        translated = translate_dataset(session, source, target, run / runs.TRANSLATED)
        labelled = replace(labelled, samples=[*labelled.samples, *translated.samples])

    augment = Augmentation.fitted_to(labelled, config)
    step_count = curriculum.warmup_steps + curriculum.steps
    if curriculum.proposals and config.model.detector == "faster-rcnn":
        train_on_best_proposals(network, curriculum.proposals)
    session = session.with_settings(
        training={"backbone_rate_share": curriculum.backbone_rate_share}
    )
    trainer = Trainer(
        session, network, augment, step_count, partial(_get_learning_rate, curriculum)
    )
    monitor = CollapseMonitor(trainer, source, target)
    if trainer.step == 0 and curriculum.warmup_steps:
        log.info("Warming up on %d images for %d steps", len(labelled), curriculum.warmup_steps)
        monitor.check()
    trainer.train("Warm-up", [(labelled.samples, 1)], curriculum.warmup_steps)
    self_paced_learning(trainer, labelled, target, teacher_predictions, measure, monitor)
    monitor.check()
    session.finish(trainer.averaged)
    return DeepDetector(trainer.averaged, description.classes, session.config)


def _get_learning_rate(config: CurriculumConfig, step: int) -> float:
    """One schedule over both phases, unless self-paced learning has a rate of its own."""
    if not config.self_paced_rate:
        return cosine(config.learning_rate, config.warmup_steps + config.steps, step)
    if step < config.warmup_steps:
        return cosine(config.learning_rate, config.warmup_steps, step)
    return config.self_paced_rate
