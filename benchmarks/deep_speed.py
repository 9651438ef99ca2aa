"""The deep engine's steps beside plain float32 loops, on the GPU if there is one.

Weights are random, so that nothing is downloaded.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np

from acclimate import Dataset
from acclimate.allocator import reuse_freed_memory
from acclimate.data.images import open_sample
from acclimate.demo.comparison import DemoSize, deep_config
from benchmarks.bench import Bench, Row, Table, peer
from benchmarks.measuring import measure, race

if peer("acclimate.deep") or TYPE_CHECKING:
    import torch
    from torchvision.transforms.functional import to_tensor

    from acclimate.deep import Config, DeepDetector, adapt, resolve_config, train
    from acclimate.deep.augmentation import Augmentation
    from acclimate.deep.hardware import best_device, fast_precision
    from acclimate.deep.labelling import label_images
    from acclimate.deep.networks import build_network
    from acclimate.deep.scaling import resize_to_input_scale
    from acclimate.deep.session import Session
    from acclimate.deep.trainer import Trainer
    from acclimate.deep.translation import draw_crops, train_translator
    from benchmarks.plain_torch import PlainCycleGan, descend, plain_detector

_RATE = 1e-5


def _row(
    work: str, count: int, repeats: int, ours: Callable[[], Any], plain: Callable[[], Any]
) -> Row:
    def waited_for(call: Callable[[], Any]) -> None:
        call()
        if torch.cuda.is_available():
            torch.cuda.synchronize()

    times = race(
        {"acclimate ms": partial(waited_for, ours), "plain ms": partial(waited_for, plain)}, repeats
    )
    ratio = times["plain ms"] / times["acclimate ms"]
    return {"work": work, **{k: 1000 * s / count for k, s in times.items()}, "times faster": ratio}


def _training(config: "Config", data: Dataset, steps: int) -> Row:
    network = build_network(config.model, len(data.classes), pretrained=False)
    plain, views = (
        plain_detector(network).to(best_device()).train(),
        Augmentation.fitted_to(data, config),
    )
    trainer = Trainer(Session(config), network, views, 1000, lambda _step: _RATE)
    optimiser = torch.optim.AdamW([w for w in plain.parameters() if w.requires_grad], _RATE)
    rng, device = np.random.default_rng(0), best_device()

    def plainly() -> None:
        for _ in range(steps):
            batch = [views(data.samples, rng) for _ in range(trainer.batch_size)]
            targets = [{k: v.to(device) for k, v in target.items()} for _, target in batch]
            descend([*plain([image.to(device) for image, _ in batch], targets).values()], optimiser)

    def ours() -> None:
        trainer.train("Training", [(data.samples, 1)], trainer.step + steps)

    return _row(
        f"A training step, {trainer.batch_size} crops of {views.crop}", steps, 3, ours, plainly
    )


def _labelling(config: "Config", data: Dataset) -> Row:
    network = build_network(config.model, len(data.classes), pretrained=False).to(best_device())
    plain, detector = plain_detector(network).eval(), DeepDetector(network, data.classes, config)

    @torch.inference_mode()
    def plainly() -> None:
        for sample in data.samples:
            image = resize_to_input_scale(open_sample(sample), config.model)
            for part in plain([to_tensor(image).to(detector.device)])[0].values():
                part.cpu()

    ours = partial(label_images, Session(config), detector, data.samples)
    return _row("Pseudo-labelling an image", len(data), 3, ours, plainly)


def _translation(config: "Config", source: Dataset, target: Dataset) -> Row:
    """Both times include building the networks."""

    def plainly() -> None:
        plain, rng = PlainCycleGan(config.translation, best_device()), np.random.default_rng(0)
        for _ in range(config.translation.steps):
            plain.step(
                [crop.to(best_device()) for crop in draw_crops((source, target), config, rng)]
            )

    ours = partial(train_translator, Session(config), source, target)
    return _row(
        f"A Cycle-GAN step at {config.translation.crop} px",
        config.translation.steps,
        1,
        ours,
        plainly,
    )


def _memory(bench: Bench, count: int) -> Row:
    """A small network, so that the data's share shows."""
    scenes = bench.drawn("deep memory", "day", 100)
    copies = (
        replace(s, name=f"{i}.jpg") for i, s in enumerate(islice(cycle(scenes.samples), count))
    )
    data = replace(scenes, samples=list(copies))
    settings = deep_config(DemoSize(training_steps=2, translation_steps=2, adaptation_steps=2))
    settings["curriculum"] |= {"batches": 1}
    with TemporaryDirectory() as folder:
        start = train(data, Path(folder, "a"), preset="cpu", config=settings)
        done = measure(
            lambda: adapt(
                start, data, data, Path(folder, "b"), report=False, preset="cpu", config=settings
            )
        )
    return {"images in each domain": count, "peak MB": done.peak_mb}


def run(bench: Bench) -> Iterator[Table]:
    if not peer("acclimate.deep"):
        return
    reuse_freed_memory()  # as the command line does; the plain loops gain from it too
    # First, as the memory that the larger networks free stays with the process.
    counts = (2,) if bench.quick else (100, 1000)
    yield Table("Adapting a small network", [_memory(bench, count) for count in counts])
    source, target = bench.split("carla/train"), bench.split("kitti/train")
    on_gpu, config = torch.cuda.is_available(), resolve_config()
    steps, images, translations = (40, 400, 100) if on_gpu else (12, 24, 2)
    published = resolve_config("paper").translation.model_dump() | {
        "epochs": 0,
        "steps": translations,
    }
    if bench.quick:
        config = resolve_config(
            None, {"model": {"backbone": "test_resnet"}, "training": {"batch_size": 1}}
        )
        steps, images, published = 1, 2, published | {"steps": 1, "crop": 32, "channels": 4}
    rows = [
        _training(config, source, steps),
        _labelling(config, replace(target, samples=target.samples[:images])),
        _translation(resolve_config(None, {"translation": published}), source, target),
    ]
    place = torch.cuda.get_device_name() if on_gpu else "the CPU"
    yield Table(f"The deep engine on {place}, mixed precision: {fast_precision()}", rows)
