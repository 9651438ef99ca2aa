"""Whether the deep engine learns as well in its mixed precision as in float32."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any
from unittest.mock import patch

import numpy as np

from acclimate.demo.comparison import DemoSize, deep_config
from acclimate.metrics.voc import mean_ap
from benchmarks.bench import Bench, Row, Table, peer

if peer("acclimate.deep") or TYPE_CHECKING:
    from acclimate.deep import resolve_config, train
    from acclimate.deep.hardware import fast_precision
    from acclimate.deep.isolation import isolate_process_state
    from acclimate.deep.labelling import label_images
    from acclimate.deep.runs import read_metrics
    from acclimate.deep.session import Session
    from acclimate.deep.translation import train_translator


def _measure_training(bench: Bench, settings: dict[str, Any], directory: Path) -> Row:
    source, target = bench.split("carla/train"), bench.split("kitti/train")
    detector = train(source, directory, preset="cpu", config=settings)
    session = Session(resolve_config("cpu", settings), directory)
    row: Row = {"mixed precision": session.accelerator.mixed_precision}
    held_out = {
        "carla/test": bench.split("carla/test").samples,
        "kitti/train": target.samples[::3],
    }
    for name, samples in held_out.items():
        found = label_images(session, detector, samples)
        row[f"AP50 % on {name}"] = 100 * mean_ap(found, samples)
    train_translator(session, source, target)
    losses = list(read_metrics(directory)["Cycle-GAN"]["cycle"].values())
    return row | {"cycle loss": float(np.mean(losses[len(losses) // 2 :]))}


def run(bench: Bench) -> Iterator[Table]:
    if not peer("acclimate.deep"):
        return
    settings: dict[str, Any] = {"training": {"steps": 400}, "translation": {"steps": 200}}
    if bench.quick:
        settings = deep_config(DemoSize(training_steps=1, translation_steps=1))
    rows = []
    for precision in dict.fromkeys(("no", fast_precision())):
        with (
            TemporaryDirectory() as directory,
            isolate_process_state(),
            patch("acclimate.deep.session.fast_precision", return_value=precision),
        ):
            rows.append(_measure_training(bench, settings, Path(directory)))
    yield Table("The same short training in each precision", rows)
