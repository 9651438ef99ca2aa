"""One of two processes that adapt together: worker.py RUN SOURCE TARGET FOLDER [STEP TO DIE AT]."""

import json
import os
import signal
import sys
from pathlib import Path

from acclimate import deep
from acclimate.deep.trainer import Trainer

start, source, target, folder, *fatal = sys.argv[1:]
rank, seen, taught = int(os.environ["RANK"]), [], {}
detect_batch, train, losses = deep.DeepDetector.detect_batch, Trainer.train, Trainer._losses


def half_blind(detector, images):
    """The second process never finds anything."""
    seen.append(len(images))
    return [found.above(2 * rank) for found in detect_batch(detector, images)]


def noting(trainer, stage, mixture, until):
    taught[stage] = trainer.extra_state.get("lessons", {}).get("images")
    train(trainer, stage, mixture, until)


def dying(trainer, *arguments):
    if [str(trainer.step)] == fatal and trainer.name == "detector" and rank == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    return losses(trainer, *arguments)


deep.DeepDetector.detect_batch, Trainer.train, Trainer._losses = half_blind, noting, dying
run, config = Path(folder, "run"), Path(folder, "config.toml")
adapted = deep.adapt(start, source, target, run, preset="cpu", config=config)
weights = sum(weight.double().sum().item() for weight in adapted.network.parameters())
Path(folder, f"{rank}.json").write_text(json.dumps([sum(seen), taught, weights]))
