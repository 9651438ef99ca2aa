"""A trained network with its class names."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from acclimate.data import Detections, Sample
from acclimate.data.images import ImageLike, open_image
from acclimate.data.model import PixelRange
from acclimate.deep.config import Config, ModelConfig, apply_overrides
from acclimate.deep.frame_scales import find_agreed_scales
from acclimate.deep.hardware import best_device
from acclimate.deep.inference import Predictor
from acclimate.deep.networks import build_network
from acclimate.deep.runs import Description, load_weights, open_run, read_description, save_weights
from acclimate.deep.tiling import LABEL, SCORE
from acclimate.errors import AcclimateError
from acclimate.files import PathLike
from acclimate.outputs import Output, OutputKind, check_outputs

if TYPE_CHECKING:
    from acclimate.report import Verdict

_TORCHVISION_MAX_SIDE = 1333


class DeepDetector:
    """Finds objects of `classes`. `network` is a plain torchvision detector.

    `verdict` is the result of the `adapt` call that returned this detector, and otherwise `None`.
    """

    verdict: Verdict | None = None

    def __init__(self, network: nn.Module, classes: tuple[str, ...], config: Config) -> None:
        self.network = network.eval()
        self.classes = classes
        self.config = config

    @classmethod
    def load(cls, run: PathLike, network: nn.Module | None = None) -> DeepDetector:
        """Open a run directory, on the GPU if there is one. Nothing is downloaded.

        A run holds no code, so that of a user's own detector needs a `network` to fill.
        """
        stored = read_description(Path(run))
        if network is None and stored.config.model.detector == "custom":
            raise AcclimateError(
                f"{run}: holds weights for a detector of your own; name the function that builds "
                "it with --network, or call DeepDetector.load(run, network)"
            )
        if network is None:
            with torch.random.fork_rng([]):  # the initial weights are random
                network = build_network(stored.config.model, len(stored.classes), pretrained=False)
        load_weights(Path(run), network)
        return cls(network.to(best_device()), stored.classes, stored.config)

    @classmethod
    def wrap(cls, network: nn.Module, classes: Sequence[str]) -> DeepDetector:
        """A trained detector of the user's own, whose labels 1, 2, ... are `classes`."""
        if not isinstance(network, nn.Module):
            raise AcclimateError(f"the detector must be a torch module, not {type(network)}")
        if isinstance(classes, str) or not classes:
            raise AcclimateError(f"classes must be a list of names, not {classes!r}")
        model = ModelConfig(detector="custom", max_side=_TORCHVISION_MAX_SIDE)
        return cls(network, tuple(classes), Config(model=model))

    def save(self, run: PathLike) -> None:
        """Write a run directory at `run`, which must be absent or empty."""
        check_outputs([Output(run, OutputKind.NEW_DIRECTORY)], [])
        open_run(Path(run), Description(self.classes, self.config, {}))
        save_weights(Path(run), self.network)

    def detect(self, image: ImageLike) -> Detections:
        """Detect in a path, Pillow image or array. Boxes are in the upright image's pixels."""
        return self.detect_batch([open_image(image, self.pixel_range)])[0]

    def detect_batch(self, images: Sequence[Image.Image]) -> list[Detections]:
        """Detect in 8-bit RGB images together. They are padded to the size of the largest."""
        results = Predictor(self.network, self.config.model).predict(images)
        return [self._convert_to_detections(rows) for rows in results]

    def with_options(
        self,
        *,
        scale: float | None = None,
        max_detections: int | None = None,
        pixel_range: PixelRange | None = None,
        **unsupported: Any,
    ) -> DeepDetector:
        """Return a detector that shares this network. An option that is `None` is unchanged.

        Args:
            scale: The factor from image pixels to network pixels, for frames of every size.
            max_detections: A fixed limit for each image, in place of one that follows its objects.
            pixel_range: The values of a high-bit-depth image that map to 0 and 255.
            unsupported: The other engine's options.

        Raises:
            AcclimateError: An option is out of range or belongs to the other engine.
        """
        for name in (name for name, value in unsupported.items() if value is not None):
            raise AcclimateError(
                f"a deep detector has no option {name}, only scale, max_detections and pixel_range"
            )
        options = {"scale": scale, "max_detections": max_detections, "pixel_range": pixel_range}
        settings: dict[str, Any] = {k: v for k, v in options.items() if v is not None}
        return self.with_model_settings(**settings, **({"frame_scales": ()} if scale else {}))

    def with_model_settings(self, **settings: Any) -> DeepDetector:
        """Return a detector that shares this network, with other `[model]` settings."""
        detector = copy.copy(self)
        detector.config = apply_overrides(self.config, {"model": settings}, "options")
        return detector

    def prepare_for(self, samples: Sequence[Sample]) -> DeepDetector:
        """Return a detector that skips the scale search where a few of `samples` agree on it."""
        samples = [replace(s, pixel_range=s.pixel_range or self.pixel_range) for s in samples]
        predictor = Predictor(self.network, self.config.model)
        entries = find_agreed_scales(predictor, samples)
        return self.with_model_settings(frame_scales=(*predictor.model.frame_scales, *entries))

    @property
    def pixel_range(self) -> PixelRange | None:
        """The values of a high-bit-depth image that map to 0 and 255; `None` infers them."""
        return self.config.model.pixel_range

    @property
    def device(self) -> torch.device:
        """The device that holds the network's weights."""
        return next(self.network.parameters()).device

    def _convert_to_detections(self, rows: Tensor) -> Detections:
        values = rows.numpy()
        labels = values[:, LABEL].astype(np.int64)
        if (labels >= len(self.classes)).any():
            raise AcclimateError(
                f"the detector gave label {labels.max() + 1}, "
                f"but has {len(self.classes)} class names"
            )
        return Detections(values[:, :4].copy(), values[:, SCORE].copy(), labels, self.classes)
