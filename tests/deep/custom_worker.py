"""One of two processes that adapt a user's detector: custom_worker.py SOURCE TARGET DIRECTORY."""

import json
import os
import signal
import sys
import time
from pathlib import Path

import torch
from torchvision.models.detection import FCOS
from torchvision.models.detection.anchor_utils import AnchorGenerator

from acclimate import AcclimateError, deep
from acclimate.deep import jobs
from acclimate.deep.checkpoints import read_checkpoint
from acclimate.deep.trainer import Trainer

source, target, directory = map(Path, sys.argv[1:])
rank, results = int(os.environ["RANK"]), {}
run_step = Trainer._run_step
config = {
    "training": {"batch_size": 1},
    "translation": {"steps": 0},
    "labeller": {"steps": 0},
    "curriculum": {"warmup_steps": 4, "steps": 0},
}


def adapt(name, **options):
    torch.manual_seed(0)
    backbone = torch.nn.Conv2d(3, 32, 16, 16)
    backbone.out_channels = 32
    anchors = AnchorGenerator(((16,),), ((1.0,),))
    network = FCOS(backbone, 3, 48, 80, anchor_generator=anchors)
    network.unused = torch.nn.Linear(2, 2)
    start = deep.DeepDetector.wrap(network, ["person", "car"])
    return deep.adapt(
        start, source, target, directory / name, preset="cpu", config=config, **options
    )


def run_step_and_terminate(trainer, stage, step, batch):
    if (rank, step) == (1, 1):
        signal.raise_signal(signal.SIGTERM)
    run_step(trainer, stage, step, batch)


def wait_for_other_process(*_):
    """Report sections that end only once the other process has returned from `adapt`."""
    while not (directory / "1.json").exists():
        time.sleep(0.05)
    yield from ()


adapt("whole", report=False)
Trainer._run_step = run_step_and_terminate
try:
    adapt("pieces")
except SystemExit as stop:
    results["stop"] = [stop.code, read_checkpoint(directory / "pieces")["detector"]["step"]]
try:
    adapt("pieces", seed=1)
except AcclimateError as error:
    results["is_rejected"] = "differs in seed" in str(error)
jobs.build_run_sections = wait_for_other_process
results["message"] = adapt("pieces", check=source).verdict.message
(directory / f"{rank}.json").write_text(json.dumps(results))
