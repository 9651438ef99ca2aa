"""A user's own detector, called as torchvision's are. Its label 0 is the background."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from acclimate.deep.ignoring import Target
from acclimate.deep.isolation import preserve_random_state
from acclimate.errors import AcclimateError

_FILL_VALUE = 0.45
_TRIAL_SIDE = 256
_CONVENTION = (
    "It must follow torchvision's convention: images is a list of (3, H, W) float tensors from 0 "
    "to 1; in eval mode, model(images) returns one dict of boxes (N, 4), scores (N,) and labels "
    "(N,) per image; in training mode, model(images, targets) returns a dict of scalar losses; "
    "label 0 is the background"
)


def _mask_ignored_regions(image: Tensor, target: Target) -> Tensor:
    mask = torch.zeros_like(image[0], dtype=torch.bool)
    for key, is_masked in (("ignored", True), ("boxes", False)):
        for left, top, right, bottom in target[key].round().long().tolist():
            mask[top:bottom, left:right] = is_masked
    return image.masked_fill(mask, _FILL_VALUE)


class TorchvisionAdapter(nn.Module):
    """Trains a network that knows nothing of ignored regions or of mixed precision.

    Ignored regions are masked, so that their content is never trained as background.
    """

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: list[Tensor], targets: list[Target]) -> dict[str, Tensor]:
        masked = [_mask_ignored_regions(*pair) for pair in zip(images, targets, strict=True)]
        plain = [{key: target[key] for key in ("boxes", "labels")} for target in targets]
        with torch.autocast(images[0].device.type, enabled=False):
            losses: dict[str, Tensor] = self.network(masked, plain)
        return losses


def check_calling_convention(network: nn.Module, class_count: int) -> None:
    """Call a copy of `network` once in eval mode and once in training mode, on random images.

    Neither `network` nor the global random state changes.

    Args:
        network: The user's detector.
        class_count: The number of its classes, without the background.

    Raises:
        AcclimateError: A call failed or returned another structure. The message states the
            convention.
    """
    with preserve_random_state():
        with _report_violation("copy.deepcopy(model)"):
            trial = copy.deepcopy(network)
            if (parameter := next(trial.parameters(), None)) is None:
                raise ValueError("it has no parameters")
        generator = torch.Generator().manual_seed(0)
        pixels = torch.rand(2, 3, _TRIAL_SIDE, _TRIAL_SIDE, generator=generator)
        images = list(pixels.to(parameter.device))
        with _report_violation("model(images) in eval mode"), torch.no_grad():
            _check_predictions(trial.eval()(images), len(images))
        targets = [
            {
                "boxes": pixels.new_tensor([[32, 48, 160, 208]], device=parameter.device),
                "labels": torch.tensor([label], device=parameter.device),
            }
            for label in (1, class_count)
        ]
        call = f"model(images, targets) in training mode, with labels 1 to {class_count},"
        with _report_violation(call), torch.enable_grad():
            _check_losses(trial.train()(images, targets))


@contextmanager
def _report_violation(call: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the user's code may raise anything
        cause = " ".join(str(error).split()).rstrip(".")
        raise AcclimateError(
            f"the detector cannot run: {call} failed with {type(error).__name__}: {cause}. "
            f"{_CONVENTION}"
        ) from error


def _check_predictions(predictions: Any, image_count: int) -> None:
    if not isinstance(predictions, list | tuple) or len(predictions) != image_count:
        raise TypeError(f"it returned a {type(predictions).__name__}, not one dict per image")
    for prediction in predictions:
        for key in ("boxes", "scores", "labels"):
            if not isinstance(prediction, Mapping) or not isinstance(prediction.get(key), Tensor):
                raise TypeError(f"its result has no tensor {key!r}")
        count = len(prediction["boxes"])
        shapes = [tuple(prediction[key].shape) for key in ("boxes", "scores", "labels")]
        if shapes != [(count, 4), (count,), (count,)]:
            raise ValueError(f"its boxes, scores and labels have the shapes {shapes}")


def _check_losses(losses: Any) -> None:
    if not isinstance(losses, Mapping):
        raise TypeError(f"it returned a {type(losses).__name__}, not a dict")
    for name, loss in losses.items():
        if not isinstance(loss, Tensor) or loss.numel() != 1:
            raise TypeError(f"its loss {name!r} is not a scalar tensor")
    if not any(loss.requires_grad for loss in losses.values()):
        raise ValueError("no loss has a gradient")
