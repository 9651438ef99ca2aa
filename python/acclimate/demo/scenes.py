"""Street scenes with exact labels: a clear summer day, or a foggy winter night."""

from pathlib import Path
from typing import Literal

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter

from acclimate.data import Dataset, Sample, write_coco
from acclimate.data.geometry import areas, shared_areas
from acclimate.data.model import Floats, Integers, Pixels
from acclimate.demo import figures
from acclimate.demo.figures import Sketch, colour, shade
from acclimate.errors import AcclimateError
from acclimate.files import PathLike

Domain = Literal["day", "night"]

CLASSES = ("person", "car")
WIDTH, HEIGHT = 320, 192

_OVERSAMPLING = 2  # drawn large and shrunk, for smooth edges
_MOST_OVERLAP = 0.2


def draw_scene(domain: Domain, rng: Generator) -> tuple[Pixels, Floats, Integers]:
    """One picture, with its boxes and their labels, which index `CLASSES`."""
    if domain not in ("day", "night"):
        raise AcclimateError(f"unknown domain {domain!r}; choose day or night")
    night = domain == "night"
    canvas = Image.new("RGB", (WIDTH * _OVERSAMPLING, HEIGHT * _OVERSAMPLING))
    pen = ImageDraw.Draw(canvas)
    kerb = rng.uniform(0.5, 0.58)
    _street(Sketch(pen, (0, 0, *canvas.size)), rng, kerb, night)

    def sketch(box: Floats) -> Sketch:
        left, top, right, bottom = box * _OVERSAMPLING
        return Sketch(pen, (left, top, right, bottom), mirrored=rng.random() < 0.5)

    for _ in range(rng.integers(3, 7)):
        height, x, ground = rng.uniform(55, 95), rng.uniform(0, WIDTH), (kerb + 0.05) * HEIGHT
        furniture = (figures.tree, figures.street_lamp, figures.stall)[rng.integers(3)]
        furniture(
            sketch(np.array([x - height / 4, ground - height, x + height / 4, ground])), rng, night
        )
    boxes, labels = _place_objects(rng, kerb)
    for box, label in zip(boxes, labels, strict=True):
        (figures.person, figures.car)[label](sketch(box), rng, night)

    image = canvas.reduce(_OVERSAMPLING)
    pixels = _on_a_foggy_night(image, rng) if night else np.asarray(image, np.float32)
    noisy = pixels + rng.standard_normal(pixels.shape, np.float32) * (4 if night else 2)
    return noisy.clip(0, 255).astype(np.uint8), boxes, labels


def write_scenes(folder: PathLike, domain: Domain, count: int, seed: int) -> Dataset:
    """Draw `count` scenes into a COCO data set."""
    images = Path(folder) / "images"
    images.mkdir(parents=True, exist_ok=True)
    samples = []
    for number in range(count):
        pixels, boxes, labels = draw_scene(domain, np.random.default_rng([seed, number]))
        path = images / f"{number:04}.jpg"
        Image.fromarray(pixels).save(path, quality=92)
        samples.append(
            Sample(path.name, path, WIDTH, HEIGHT, boxes, labels, np.zeros(len(boxes), bool))
        )
    dataset = Dataset(samples, CLASSES, str(folder))
    write_coco(dataset, Path(folder) / "annotations.json")
    return dataset


def _street(sketch: Sketch, rng: Generator, kerb: float, night: bool) -> None:
    sketch.rectangle(
        (40, 45, 80) if night else shade((150, 195, 240), rng.uniform(0.9, 1.1)), 0, 0, 1, 1
    )
    left = -0.05
    while left < 1:
        right, roof, wall = (
            left + rng.uniform(0.12, 0.3),
            rng.uniform(0, 0.3),
            colour(rng, 110, 215),
        )
        sketch.rectangle(wall, left, roof, right, kerb)
        across, down = rng.uniform(0.035, 0.06), rng.uniform(0.08, 0.13)
        for x in np.arange(left + 0.015, right - across, across).tolist():
            for y in np.arange(roof + 0.03, kerb - down, down).tolist():
                pane = (255, 225, 130) if night and rng.random() < 0.4 else shade(wall, 0.5)
                sketch.rectangle(pane, x, y, x + 0.55 * across, y + 0.6 * down)
        left = right + rng.uniform(0, 0.04)
    sketch.rectangle(colour(rng, 165, 185), 0, kerb, 1, kerb + 0.1)
    road = shade((105, 105, 110), rng.uniform(0.8, 1.3))
    sketch.rectangle(road, 0, kerb + 0.1, 1, 1)
    for x in np.arange(rng.uniform(-0.2, 0), 1, 0.2).tolist():
        sketch.rectangle((230, 230, 220), x, 0.85, x + 0.1, 0.862)
    for x, y in rng.uniform((0, kerb + 0.1), (1, 1), (10, 2)):
        patch = shade(road, rng.uniform(1.2, 1.7) if night else rng.uniform(0.85, 1.1))
        sketch.ellipse(patch, x, y, x + rng.uniform(0.04, 0.2), y + rng.uniform(0.01, 0.05))


def _place_objects(rng: Generator, kerb: float) -> tuple[Floats, Integers]:
    """Boxes from far to near, larger as they come closer, and none much hidden."""
    boxes, labels = np.zeros((0, 4)), []
    for nearness in np.sort(rng.random(rng.integers(2, 7))):
        label = int(rng.random() < 0.4)
        height = (46 + 50 * nearness) * rng.uniform(0.92, 1.08) * (0.55 if label else 1)
        width = height * (rng.uniform(2.1, 2.5) if label else 0.4)
        left, bottom = (
            rng.uniform(0, WIDTH - width),
            HEIGHT * (kerb + 0.1 + (0.88 - kerb) * nearness),
        )
        box = np.array([left, bottom - height, left + width, bottom]).round(1)
        smaller = np.minimum(areas(boxes), width * height)
        if (shared_areas(box[None], boxes) <= _MOST_OVERLAP * smaller).all():
            boxes = np.vstack([boxes, box])
            labels.append(label)
    return boxes, np.array(labels, np.int64)


def _on_a_foggy_night(image: Image.Image, rng: Generator) -> Floats:
    pen = ImageDraw.Draw(image)
    slant = rng.uniform(-4, 4)
    for x, y in rng.uniform((0, 0), image.size, (220, 2)):
        pen.line((x, y, x + slant, y + rng.uniform(4, 12)), (215, 220, 235))
    pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(0.8)), np.float32)
    banks = Image.fromarray(rng.uniform(0.3, 0.6, (3, 5)).astype(np.float32))
    fog = np.asarray(banks.resize(image.size, Image.Resampling.BICUBIC))[..., None]
    dimmed = (0.4 * pixels + 0.6 * pixels.mean(axis=2, keepdims=True)) * (0.5, 0.6, 0.75)
    foggy: Floats = (1 - fog) * dimmed + fog * np.array((60, 75, 105))
    return foggy
