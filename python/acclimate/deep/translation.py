"""Train a Cycle-GAN on two sets of images, and translate the source into the target's style."""

import logging
import math
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor, nn
from torch.nn.functional import interpolate, pad

from acclimate.data import Dataset, Sample, write_coco
from acclimate.data.images import open_sample
from acclimate.data.writing import build_output_stems
from acclimate.deep.augmentation import unit_pixels
from acclimate.deep.checkpoints import State
from acclimate.deep.colour import ColourMatch
from acclimate.deep.config import Config, ModelConfig
from acclimate.deep.cyclegan import Critics, Generators, History
from acclimate.deep.generator_files import GENERATOR, build_translator, load_translator
from acclimate.deep.hardware import out_of_memory_advice
from acclimate.deep.optimising import FusedAdamW
from acclimate.deep.runs import encode_weights, remove_temporary_files
from acclimate.deep.scaling import resize_to_input_scale
from acclimate.deep.session import Session
from acclimate.files import write_atomically, write_bytes

log = logging.getLogger(__name__)

_STAGE = "Cycle-GAN"
_RECORD_EVERY = 50
ANNOTATIONS = "annotations.json"
# A frame of more pixels than the first, at its input scale, is translated in overlapping tiles.
_MAX_UNTILED_PIXELS, _MAX_TILE_SIDE, _TILE_OVERLAP = 1333**2, 1024, 128


def _to_signed_tensor(image: Image.Image) -> Tensor:
    return torch.from_numpy(2 * unit_pixels(image)[None] - 1)


def draw_crops(
    domains: tuple[Dataset, Dataset], config: Config, rng: np.random.Generator
) -> list[Tensor]:
    side, crops = config.translation.crop, []
    for domain in domains:
        sample = domain.samples[int(rng.integers(len(domain)))]
        image = resize_to_input_scale(open_sample(sample), config.model)
        left, top = (int(rng.integers(max(1, size - side + 1))) for size in image.size)
        crop = image.crop((left, top, min(left + side, image.width), min(top + side, image.height)))
        pixels = np.asarray(ImageOps.mirror(crop) if rng.random() < 0.5 else crop)
        short = ((0, side - crop.height), (0, side - crop.width), (0, 0))
        crops.append(_to_signed_tensor(Image.fromarray(np.pad(pixels, short, "symmetric"))))
    return crops


@out_of_memory_advice(_STAGE, "translation.crop or translation.channels")
def train_translator(session: Session, source: Dataset, target: Dataset) -> nn.Module:
    """Train both directions, and return the generator from source to target."""
    config, accelerator = session.config.translation, session.accelerator
    torch.manual_seed(session.config.seed)
    plain_generators, plain_critics = Generators(config), Critics(config)
    resumed, prepared = session.pop_resumed_state(_STAGE), {}
    for name, network in (
        networks := {"generators": plain_generators, "critics": plain_critics}
    ).items():
        network.to(accelerator.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        adam = FusedAdamW([{"params": network.parameters()}], betas=(0.5, 0.999), weight_decay=0)
        if resumed:
            network.load_state_dict(resumed[name]["weights"])
            adam.load_state_dict(resumed[name]["optimiser"])
        prepared[name] = session.prepare(network, adam)
    (generators, generator_optimiser), (critics, critic_optimiser) = prepared.values()
    source_history, target_history = histories = [
        History([image.to(accelerator.device) for image in images])
        for images in resumed.get("histories", ([], []))
    ]

    def get_state(step_count: int) -> State:
        parts = {
            name: {"weights": networks[name].state_dict(), "optimiser": optimiser.state_dict()}
            for name, (_, optimiser) in prepared.items()
        }
        pools = [history.images for history in histories]
        return {_STAGE: {"step": step_count, "histories": pools, **parts}}

    # The cycle loss holds a generator that starts as the identity to the source's colours.
    recolour = (ColourMatch(source, target) if config.light else nn.Identity()).to(
        accelerator.device
    )

    draw = partial(draw_crops, (source, target), session.config)
    steps = config.epochs * max(len(source), len(target)) or config.steps
    log.info("Training the Cycle-GAN for %d steps", steps)

    def run_step(step: int, batch: list[Tensor]) -> None:
        real_source, real_target = batch
        # Constant for the first half, then falling linearly to zero.
        for group in (*generator_optimiser.param_groups, *critic_optimiser.param_groups):
            group["lr"] = config.learning_rate * min(1, 2 * (1 - step / steps))

        real_source = recolour(real_source)
        plain_critics.requires_grad_(False)
        losses, fake_source, fake_target = generators(real_source, real_target, plain_critics)
        is_applied = session.step_optimizer(
            losses.values(), generators, generator_optimiser, math.inf
        )
        plain_critics.requires_grad_(True)
        if not is_applied:
            return

        fakes = source_history.exchange(fake_source), target_history.exchange(fake_target)
        losses["critics"] = critics(real_source, real_target, *fakes)
        session.step_optimizer([losses["critics"]], critics, critic_optimiser, math.inf)
        if step % _RECORD_EVERY == 0:
            session.record(_STAGE, step, {name: loss.item() for name, loss in losses.items()})

    session.run_steps(_STAGE, range(resumed.get("step", 0), steps), draw, run_step, get_state)
    return build_translator(recolour, plain_generators.to_target)


@torch.inference_mode()
def translate_image(generator: nn.Module, image: Image.Image, model: ModelConfig) -> Image.Image:
    """Translate at the input scale and return the original size, so that boxes stay valid."""
    scaled = resize_to_input_scale(image, model)
    is_small = scaled.width * scaled.height <= _MAX_UNTILED_PIXELS
    change = (_compute_change if is_small else _compute_tiled_change)(generator, scaled)
    # Upsampling only the change keeps the detail of an image that was downscaled.
    if scaled.size != image.size:
        change = interpolate(change, image.size[::-1], mode="bilinear")
    result = change.cpu().add_(_to_signed_tensor(image))[0]
    pixels = result.add_(1).mul_(127.5).round_().clamp_(0, 255).byte()
    return Image.fromarray(pixels.permute(1, 2, 0).numpy())


def _compute_change(generator: nn.Module, image: Image.Image) -> Tensor:
    """Return the generator's output minus its input, as (1, 3, height, width)."""
    pixels = _to_signed_tensor(image).to(next(generator.parameters()).device)
    right, below = (max(-size % 4, 8 - size) for size in image.size)
    output: Tensor = generator(pad(pixels, (0, right, 0, below), "replicate"))
    return output[..., : image.height, : image.width] - pixels


def _compute_tiled_change(generator: nn.Module, image: Image.Image) -> Tensor:
    """Tiles are cross-faded, as instance norm gives each a slightly different tone."""
    change = torch.zeros(1, 3, image.height, image.width)
    for (left, column_weights), (top, row_weights) in product(*map(_split_into_tiles, image.size)):
        right, bottom = left + len(column_weights), top + len(row_weights)
        tile_change = _compute_change(generator, image.crop((left, top, right, bottom))).cpu()
        change[..., top:bottom, left:right] += tile_change * row_weights[:, None] * column_weights
    return change


def _split_into_tiles(length: int) -> list[tuple[int, Tensor]]:
    """Return each tile's start and blending weights on one axis. Weights sum to 1 at each pixel."""
    span = length - _TILE_OVERLAP
    tile_count = max(1, math.ceil(span / (_MAX_TILE_SIDE - _TILE_OVERLAP)))
    ramp, tiles = (torch.arange(_TILE_OVERLAP) + 0.5) / _TILE_OVERLAP, []
    for index in range(tile_count):
        start, end = index * span // tile_count, (index + 1) * span // tile_count + _TILE_OVERLAP
        weights = torch.ones(end - start)
        if start > 0:
            weights[:_TILE_OVERLAP] = ramp
        if end < length:
            weights[-_TILE_OVERLAP:] = 1 - ramp
        tiles.append((start, weights))
    return tiles


def get_translated_dataset(source: Dataset, directory: Path) -> Dataset:
    """Return the labels of `source` on the 8-bit images that `translate_dataset` writes."""
    names = (f"{stem}.jpg" for stem in build_output_stems(source.samples))
    samples = [
        replace(sample, name=name, path=directory / "images" / name, pixel_range=None)
        for sample, name in zip(source.samples, names, strict=True)
    ]
    return Dataset(samples, source.classes, str(directory))


def translate_dataset(
    session: Session, source: Dataset, style: Dataset | nn.Module, directory: Path
) -> Dataset:
    """Write the translated images with the labels of `source`, as a COCO data set.

    `style` is a generator, or the target images to train one on. A second call does only the work
    that the first left undone.
    """
    translated = get_translated_dataset(source, directory)
    if (directory / ANNOTATIONS).is_file():
        return translated
    for subdirectory in (directory, directory / "images"):
        session.on_main_process(partial(remove_temporary_files, subdirectory))
    generator = _get_generator(session, source, style, directory / GENERATOR)
    generator.to(session.accelerator.device)

    @out_of_memory_advice("Translating", "model.max_side")
    def write_image(pair: tuple[Sample, Sample]) -> None:
        original, output = pair
        if output.path.is_file():
            return
        with session.accelerator.autocast():
            image = translate_image(generator, open_sample(original), session.config.model)
        with write_atomically(output.path) as temporary:
            image.save(temporary, quality=95, subsampling=0)

    pairs = list(zip(source.samples, translated.samples, strict=True))
    session.map_over_processes("Translating", write_image, pairs)
    session.on_main_process(lambda: write_coco(translated, directory / ANNOTATIONS))
    return translated


def _get_generator(
    session: Session, source: Dataset, style: Dataset | nn.Module, path: Path
) -> nn.Module:
    if isinstance(style, nn.Module):
        return style
    if session.on_main_process(path.is_file):
        return load_translator(path)
    generator = train_translator(session, source, style)
    session.on_main_process(lambda: write_bytes(path, encode_weights(generator)))
    session.end_stage()
    return generator
