"""Any timm model that gives feature maps, under a feature pyramid."""

import math
from collections import OrderedDict
from contextlib import suppress
from typing import Any, Self

import timm
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate
from torchvision.ops import FeaturePyramidNetwork
from torchvision.ops.feature_pyramid_network import LastLevelMaxPool

from acclimate.deep.attention import PiecewiseAttention
from acclimate.deep.config import LabellerConfig, ModelConfig
from acclimate.deep.hardware import fast_precision
from acclimate.errors import AcclimateError

_STRIDES = (4, 8, 16, 32)
_FEW_TOKENS = 1500
# How timm's families of transformers are freed from the size that they were trained at.
_ANY_SIZE: tuple[dict[str, Any], ...] = (
    {"dynamic_img_size": True, "dynamic_img_pad": True},
    {"strict_img_size": False},
)


def timm_model(name: str, pretrained: bool, **options: Any) -> Any:
    """A model that takes images of any size, where its family allows that."""
    if not timm.is_model(name):
        raise AcclimateError(f"model.backbone: timm has no model named {name!r}")
    try:
        known = timm.get_pretrained_cfg(name)
        for freeing in _ANY_SIZE if known and known.fixed_input_size else ():
            with suppress(TypeError):
                return timm.create_model(name, pretrained, **options, **freeing)
        return timm.create_model(name, pretrained, **options)
    except (OSError, RuntimeError, AssertionError, IndexError) as error:
        raise AcclimateError(f"cannot load the backbone {name}: {error}") from error


class PyramidBackbone(nn.Module):
    """A feature pyramid over the last `levels` stages of a timm model, and one level above.

    Stages at other strides, such as a plain transformer's, are resampled to the pyramid's.
    """

    def __init__(self, config: ModelConfig, levels: int, pretrained: bool) -> None:
        super().__init__()
        self.body = timm_model(
            config.backbone, pretrained, features_only=True, out_indices=range(-4, 0)
        )
        self.levels, self.fixed_statistics = levels, config.pretrained
        self.strides = [*_STRIDES[-levels:], 2 * _STRIDES[-1]]
        self.resampled = tuple(self.body.feature_info.reduction()) != _STRIDES
        try:
            with torch.enable_grad():
                first_stage = self.body.eval()(torch.zeros(1, 3, 64, 96))[0]
        except (RuntimeError, AssertionError) as error:
            raise AcclimateError(
                f"model.backbone: {config.backbone} takes images of one size only: {error}"
            ) from error
        if config.pretrained and not self.resampled:
            self._freeze(first_stage)
        self.out_channels = config.pyramid_channels
        channels = self.body.feature_info.channels()[-levels:]
        self.pyramid = FeaturePyramidNetwork(channels, self.out_channels, LastLevelMaxPool())

    @torch.enable_grad()
    def _freeze(self, first_stage: Tensor) -> None:
        """Its pretrained edges and colours suit any domain, and its maps are the dearest."""
        weights = list(self.body.parameters())
        reached = torch.autograd.grad(first_stage.sum(), weights, allow_unused=True)
        for weight, gradient in zip(weights, reached, strict=True):
            weight.requires_grad_(gradient is None)

    def train(self, mode: bool = True) -> Self:
        """Pretrained batch-norm statistics carry over to a new domain better than the source's."""
        super().train(mode)
        self.body.train(mode and not self.fixed_statistics)
        return self

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        stages = self.body(images.contiguous(memory_format=torch.channels_last))[-self.levels :]
        if getattr(self.body, "output_fmt", None) == "NHWC":
            stages = [stage.permute(0, 3, 1, 2) for stage in stages]
        return _levels(self.pyramid, _at_strides(stages, images) if self.resampled else stages)


class FrozenTransformerBackbone(nn.Module):
    """A small pyramid over two blocks of a vision transformer that is never trained.

    Images are enlarged until a token spans a set number of pixels: small objects need fine ones.
    """

    def __init__(self, config: LabellerConfig, channels: int, pretrained: bool) -> None:
        super().__init__()
        self.body = timm_model(config.backbone, pretrained, num_classes=0).requires_grad_(False)
        if not getattr(self.body, "dynamic_img_size", False):
            raise AcclimateError(f"labeller.backbone: {config.backbone} is not a plain transformer")
        self.precision = torch.bfloat16 if fast_precision() == "bf16" else torch.float32
        self.body.to(self.precision)
        depth, width = len(self.body.blocks), 2 * self.body.embed_dim
        self.blocks = [(2 * depth - 1) // 3, depth - 1]
        self.tokens_per_32_pixels = config.tokens_per_32_pixels
        self.strides, self.out_channels = [*_STRIDES, 2 * _STRIDES[-1]], channels
        # Without it, the head soon learns what only the source looks like.
        self.dropout = nn.Dropout2d(0.4)
        self.fine = nn.Sequential(nn.ConvTranspose2d(width, 2 * channels, 2, 2), nn.GELU())
        self.coarse = nn.Sequential(nn.Conv2d(width, 2 * channels, 1), nn.GELU())
        self.pyramid = FeaturePyramidNetwork([2 * channels] * 4, channels, LastLevelMaxPool())

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        enlargement = self.tokens_per_32_pixels * self.body.patch_embed.patch_size[0] / 32
        enlarged = interpolate(images, scale_factor=enlargement, mode="bilinear")
        # A CPU is faster on a few images at a time, whose activations stay in its cache.
        count = enlarged[0, 0].numel() // math.prod(self.body.patch_embed.patch_size)
        at_once = len(images) if images.is_cuda else max(1, _FEW_TOKENS // count)
        tokens = torch.cat([self._tokens(some) for some in enlarged.split(at_once)])
        tokens = self.dropout(tokens.float().contiguous(memory_format=torch.channels_last))
        fine, coarse = self.fine(tokens), self.coarse(tokens)
        return _levels(self.pyramid, _at_strides([fine, fine, coarse, coarse], images))

    def _tokens(self, images: Tensor) -> Tensor:
        with PiecewiseAttention():
            maps = self.body.eval().forward_intermediates(
                images.to(self.precision), self.blocks, norm=True, intermediates_only=True
            )
        return torch.cat([maps[0], maps[-1]], dim=1)


def _at_strides(stages: list[Tensor], images: Tensor) -> list[Tensor]:
    return [
        interpolate(stage, [side // stride for side in images.shape[2:]], mode="bilinear")
        for stage, stride in zip(stages, _STRIDES[-len(stages) :], strict=True)
    ]


def _levels(pyramid: nn.Module, stages: list[Tensor]) -> dict[str, Tensor]:
    levels = pyramid(OrderedDict((str(i), stage) for i, stage in enumerate(stages)))
    # Anchors take the features' type, and 16 bits would round them by whole pixels.
    return OrderedDict((name, level.float()) for name, level in levels.items())
