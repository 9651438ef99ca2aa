"""Saved generators: our own, and those of the reference project, pytorch-CycleGAN-and-pix2pix."""

import pickle
import re
from collections import OrderedDict
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from acclimate.deep.colour import ColourMatch
from acclimate.deep.config import TranslationConfig
from acclimate.deep.cyclegan import Generator
from acclimate.deep.legacy_weights import is_legacy_file, read_legacy_weights
from acclimate.errors import AcclimateError

GENERATOR = "generator.safetensors"

_CONVOLUTIONS_OUTSIDE_BLOCKS = 6


class _StoredColourMatch(ColourMatch):
    """A `ColourMatch` whose buffers come from a file, not from two data sets."""

    def __init__(self) -> None:
        nn.Module.__init__(self)
        self.matrix, self.shift = (
            nn.Buffer(torch.empty(3, 3, 1, 1)),
            nn.Buffer(torch.empty(3, 1, 1)),
        )


def build_translator(recolour: nn.Module, generator: nn.Module) -> nn.Module:
    """Return the two in sequence, under the names that `generator.safetensors` stores."""
    return nn.Sequential(OrderedDict(recolour=recolour, generator=generator)).eval()


def load_translator(path: Path) -> nn.Module:
    """Open a `generator.safetensors`, or a reference file such as `latest_net_G_A.pth`.

    Raises:
        AcclimateError: The file holds anything but the weights of a ResNet generator.
    """
    weights = _read_weights(path)
    try:
        if any(name.startswith("generator.") for name in weights):
            return _restore_translator(weights)
        return _build_reference_generator(weights).eval()
    except (ValueError, RuntimeError, KeyError, IndexError, TypeError, AttributeError) as error:
        raise AcclimateError(
            f"{path}: not an RGB ResNet generator with instance norm, as Cycle-GAN saves by default"
        ) from error


def _read_weights(path: Path) -> dict[str, Tensor]:
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        with path.open("rb") as file:
            if is_legacy_file(file):
                return read_legacy_weights(file)
        weights: dict[str, Tensor] = torch.load(path, "cpu", weights_only=True)
    except (
        pickle.UnpicklingError,
        SafetensorError,
        RuntimeError,
        EOFError,
        LookupError,
    ) as error:
        raise AcclimateError(f"{path}: not a PyTorch file of plain weights") from error
    return weights


def _list_layers(weights: dict[str, Tensor]) -> list[str]:
    """Return each convolution's key prefix, in order. Old files also hold unused statistics."""
    layers = [name.removesuffix("weight") for name in weights if name.endswith(".weight")]
    return sorted(layers, key=lambda name: [int(number) for number in re.findall(r"\d+", name)])


def _build_generator(weights: dict[str, Tensor], light: bool) -> Generator:
    layers = _list_layers(weights)
    block_count = (len(layers) - _CONVOLUTIONS_OUTSIDE_BLOCKS) // 2
    channels = len(weights[layers[0] + "weight"])
    return Generator(TranslationConfig(channels=channels, residual_blocks=block_count, light=light))


def _restore_translator(weights: dict[str, Tensor]) -> nn.Module:
    is_light = "recolour.matrix" in weights  # only the light form matches colours first
    generator = _build_generator(weights, is_light)
    generator.to(memory_format=torch.channels_last)
    translator = build_translator(_StoredColourMatch() if is_light else nn.Identity(), generator)
    translator.load_state_dict(weights)
    return translator


def _build_reference_generator(weights: dict[str, Tensor]) -> nn.Module:
    generator = _build_generator(weights, light=False)
    convolutions = (m for m in generator.modules() if isinstance(m, nn.Conv2d | nn.ConvTranspose2d))
    for convolution, name in zip(convolutions, _list_layers(weights), strict=True):
        convolution.load_state_dict({part: weights[name + part] for part in ("weight", "bias")})
    return generator
