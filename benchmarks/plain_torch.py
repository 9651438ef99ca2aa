"""The deep engine's networks as a tutorial runs them: float32, eager, and stock parts only."""

import copy
from collections import OrderedDict
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import l1_loss
from torchvision.models.detection.roi_heads import RoIHeads
from torchvision.models.detection.rpn import RegionProposalNetwork
from torchvision.ops import MultiScaleRoIAlign

from acclimate.deep.config import TranslationConfig
from acclimate.deep.cyclegan import Generator, History, InstanceNorm, patch_critic


class _Backbone(nn.Module):
    def __init__(self, ours: Any) -> None:
        super().__init__()
        self.body, self.pyramid = ours.body, ours.pyramid

    def forward(self, images: Tensor) -> Any:
        return self.pyramid(OrderedDict(zip("0123", self.body.eval()(images), strict=True)))


def plain_detector(ours: nn.Module) -> Any:
    """The same Faster R-CNN, with the same weights and the same layers frozen."""
    network: Any = copy.deepcopy(ours)
    network.to(memory_format=torch.contiguous_format)
    network.backbone = _Backbone(network.backbone)
    network.rpn.__class__, network.roi_heads.__class__ = RegionProposalNetwork, RoIHeads
    network.roi_heads.box_roi_pool.__class__ = MultiScaleRoIAlign
    return network


def _with_stock_norms(network: nn.Module) -> nn.Module:
    for layers in (module for module in network.modules() if isinstance(module, nn.Sequential)):
        for i, layer in enumerate(list(layers)):
            if isinstance(layer, InstanceNorm):
                layers[i] = nn.InstanceNorm2d(layers[i - 1].out_channels)  # type: ignore[arg-type]
    return network


class PlainCycleGan:
    """Index 0 is the source, and 1 the target."""

    def __init__(self, config: TranslationConfig, device: str) -> None:
        self.config = config
        self.into = [
            _with_stock_norms(nn.Sequential(Generator(config).layers, nn.Tanh())).to(device)
            for _ in "st"
        ]
        self.critics = [_with_stock_norms(patch_critic(config.channels)).to(device) for _ in "st"]
        self.optimisers = [
            torch.optim.Adam(
                chain(*(n.parameters() for n in pair)), config.learning_rate, (0.5, 0.999)
            )
            for pair in (self.into, self.critics)
        ]
        self.histories = History([]), History([])

    def step(self, real: list[Tensor]) -> None:
        fakes, losses = [self.into[d](real[1 - d]) for d in (0, 1)], []
        for d, critic in enumerate(self.critics):
            critic.requires_grad_(False)
            losses += [
                (critic(fakes[d]) - 1).square().mean(),
                self.config.cycle_weight * l1_loss(self.into[d](fakes[1 - d]), real[d]),
                self.config.identity_weight * l1_loss(self.into[d](real[d]), real[d]),
            ]
        descend(losses, self.optimisers[0])
        losses = []
        for d, critic in enumerate(self.critics):
            critic.requires_grad_(True)
            fake = self.histories[d].exchange(fakes[d].detach())
            losses.append(
                ((critic(real[d]) - 1).square().mean() + critic(fake).square().mean()) / 2
            )
        descend(losses, self.optimisers[1])


def descend(losses: list[Tensor], optimiser: torch.optim.Optimizer) -> None:
    optimiser.zero_grad()
    torch.stack(losses).sum().backward()
    optimiser.step()
