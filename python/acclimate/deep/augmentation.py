"""Random training views of a labelled image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.random import Generator
from PIL import Image, ImageEnhance, ImageFilter, ImageOps
from torch import Tensor

from acclimate.data import Dataset, Sample
from acclimate.data.geometry import areas
from acclimate.data.images import open_sample
from acclimate.data.model import Floats
from acclimate.deep.config import Config, ModelConfig
from acclimate.deep.ignoring import Target
from acclimate.deep.lessons import Lesson
from acclimate.deep.pasting import paste_neighbour
from acclimate.deep.scaling import compute_object_sizes, get_input_scale, get_input_size
from acclimate.deep.tiling import get_max_tile_side

_ON_OBJECT = 0.8  # the share of crops that are placed on an object or a false alarm
_MIN_VISIBLE = 0.4  # an object with less of itself in the crop becomes an ignored region
_MIN_SIDE = 4
_DONORS = 4
_PADDING = (114, 114, 114)


@dataclass(frozen=True)
class Augmentation:
    """Zooms, crops to `crop` (width, height), mirrors, crowds and recolours.

    With no `crop`, a view is the whole image, or one tile of an image that is detected in tiles.
    """

    crop: tuple[int, int] | None
    zoom: float
    crowding: float
    model: ModelConfig
    recolour: bool = True

    @classmethod
    def fitted_to(cls, dataset: Dataset, config: Config) -> "Augmentation":
        """Choose the smallest crop that shows most objects whole, with some surroundings."""
        model, training = config.model, config.training
        views = training.zoom, training.crowding, model, training.recolour
        # A user's detector resizes what it is given, so a crop would show it the wrong scale.
        if training.whole_images or config.model.detector == "custom":
            return cls(None, *views)
        around_objects = 1.5 * np.quantile(compute_object_sizes(dataset, model), 0.8, axis=0)
        images = np.median([get_input_size(s.width, s.height, model) for s in dataset.samples], 0)
        wanted = np.minimum(around_objects, 1.1 * images).clip(training.min_crop, training.max_crop)
        width, height = (32 * np.ceil(wanted / 32)).astype(int).tolist()
        return cls((width, height), *views)

    def __call__(self, pool: Sequence[Sample], rng: Generator) -> tuple[Tensor, Target]:
        """A view of a random image of `pool`."""
        sample = pool[int(rng.integers(len(pool)))]
        image = open_sample(sample)
        view, boxes = self._crop_image(image, sample, rng)
        if rng.random() < 0.5:
            view = ImageOps.mirror(view)
            boxes[:, [0, 2]] = view.width - boxes[:, [2, 0]]
        sample = replace(sample, boxes=boxes)
        in_view = (boxes[:, 2:] > 0) & (boxes[:, :2] < view.size)
        sample = sample.select(np.flatnonzero(in_view.all(axis=1)))
        if rng.random() < self.crowding:
            for donor in rng.integers(len(pool), size=_DONORS).tolist():
                sample = paste_neighbour(view, sample, pool[donor], rng)

        boxes = sample.boxes
        clipped = boxes.clip(0, np.tile(view.size, 2))
        sides = clipped[:, 2:] - clipped[:, :2]
        visible = areas(clipped) >= _MIN_VISIBLE * areas(boxes)
        usable = ~sample.ignored & visible & (sides >= _MIN_SIDE).all(axis=1)
        canvas = Image.new("RGB", self.crop or view.size, _PADDING)
        canvas.paste(_recoloured(view, rng) if self.recolour else view)
        return torch.from_numpy(unit_pixels(canvas)), {
            "boxes": torch.from_numpy(clipped[usable]).float(),
            "labels": torch.from_numpy(sample.labels[usable]).long() + 1,
            "ignored": torch.from_numpy(clipped[~usable & (sides > 0).all(axis=1)]).float(),
        }

    def _crop_image(
        self, image: Image.Image, sample: Sample, rng: Generator
    ) -> tuple[Image.Image, Floats]:
        size, zoom = np.array(image.size), self.zoom ** rng.uniform(-1, 1)
        position, objects, box = rng.random(2), sample.boxes[~sample.ignored], None
        if isinstance(sample, Lesson):
            objects = np.vstack([objects, sample.false_alarms])
        if len(objects) and rng.random() < _ON_OBJECT:
            box = objects[rng.integers(len(objects))]

        scale, max_size = get_input_scale(*image.size, self.model), np.array(self.crop or np.inf)
        tile_side = get_max_tile_side(self.model)
        if size.max() * scale > tile_side:
            max_size = np.minimum(max_size, tile_side).astype(int)
            # Detection finds an object that a tile cuts in a coarser level, so it is trained there.
            if box is not None:
                fitting_scale = (max_size / (box[2:] - box[:2]).clip(1)).min()
                scale = np.clip(fitting_scale, tile_side / size.max(), scale)
        scale *= zoom
        view_size = np.minimum(max_size, np.floor(size * scale)).clip(1)
        window = np.minimum(view_size / scale, size)
        corner = position * (size - window)
        if box is not None:
            first = box[2:] - window  # from here to the box's own corner, it is in view
            corner = (first + rng.random(2) * (box[:2] - first)).clip(0, size - window)
        region = (*corner, *np.minimum(corner + window, size))
        width, height = view_size.astype(int).tolist()
        view = image.resize((width, height), Image.Resampling.BILINEAR, region)
        return view, (sample.boxes - np.tile(corner, 2)) * np.tile(view_size / window, 2)


def unit_pixels(image: Image.Image) -> Floats:
    """Channels first, from 0 to 1. In NumPy, as torch starts a pool under each loading thread."""
    return np.asarray(image).transpose(2, 0, 1).astype(np.float32, "C") / 255


def _recoloured(view: Image.Image, rng: Generator) -> Image.Image:
    for quality in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
        view = quality(view).enhance(rng.uniform(0.6, 1.4))
    if rng.random() < 0.1:
        view = view.convert("L").convert("RGB")
    if rng.random() < 0.2:
        view = view.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 1.0)))
    return view
