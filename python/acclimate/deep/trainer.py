"""The one loop that trains a detector, in every stage and on any hardware."""

import copy
import math
from collections.abc import Callable, Sequence
from functools import partial
from statistics import median
from typing import Any

import torch
from numpy.random import Generator
from torch import Tensor, nn

from acclimate.data import Sample
from acclimate.deep.augmentation import Augmentation
from acclimate.deep.checkpoints import State
from acclimate.deep.config import ModelConfig
from acclimate.deep.custom import TorchvisionAdapter
from acclimate.deep.hardware import out_of_memory_advice
from acclimate.deep.ignoring import Target
from acclimate.deep.optimising import FusedAdamW
from acclimate.deep.session import Session

# Pools of images, each with the share of a batch that it fills.
Mixture = Sequence[tuple[Sequence[Sample], float]]
Losses = dict[str, Tensor]

_RAMP_OVER = 0.05  # of all steps
_MAX_GRADIENT_NORM = 5.0
# Adam's steps have one size whatever the weights', and published backbones differ tenfold in those.
_MOST_RELATIVE_RATE = 0.005
_RECORD_EVERY = 20
_MEMORY_SETTINGS = {
    "detector": "training.batch_size (training.accumulate makes up for it) or training.max_crop",
    "labeller": "labeller.batch_size or labeller.tokens_per_32_pixels",
}


def _draw_batch(
    mixture: Mixture, size: int, augment: Augmentation, rng: Generator
) -> tuple[list[Tensor], list[Target]]:
    shares = torch.tensor([share for _, share in mixture], dtype=torch.float64).cumsum(0)
    # Evenly spaced points keep every batch as near to the shares as its size allows.
    points = (torch.arange(size, dtype=torch.float64) + rng.random()) / size * shares[-1]
    pools = [mixture[i][0] for i in torch.searchsorted(shares, points).tolist()]
    views = [augment(pool, rng) for pool in pools]
    return [image for image, _ in views], [target for _, target in views]


def cosine(rate: float, steps: int, step: int) -> float:
    """A short ramp up to `rate`, and half a cosine down to 0 over `steps`."""
    done = (step + 0.5) / steps
    return rate * min(1, done / _RAMP_OVER) * (1 + math.cos(math.pi * done)) / 2


class Trainer:
    """Trains `network` a stage at a time, at the learning rate that `schedule` gives each step.

    `averaged` follows the weights as a moving average. It is what labels images and is saved.
    `extra_state` is saved with each checkpoint, for whatever drives the trainer.
    """

    def __init__(
        self,
        session: Session,
        network: nn.Module,
        augment: Augmentation,
        total_steps: int,
        schedule: Callable[[int], float],
        name: str = "detector",
    ) -> None:
        self.session, self.augment, self.schedule, self.name = session, augment, schedule, name
        training = session.config.training
        self.step, self.rate_share, self.extra_state = 0, 1.0, State()
        self.batch_size = training.batch_size
        if augment.crop and training.batch_pixels:
            fitting = max(2, training.batch_pixels // math.prod(augment.crop))
            self.batch_size = min(self.batch_size, fitting)
        self._pace = 1 / max(1, training.average_over * total_steps)
        self._plain = network.to(session.accelerator.device).train()
        self.averaged = copy.deepcopy(network).eval()
        peak = max(map(schedule, range(total_steps)), default=0)
        groups = _parameter_groups(
            network, session.config.model, training.backbone_rate_share, peak
        )
        optimiser = FusedAdamW(groups, weight_decay=0.05)
        if state := session.pop_resumed_state(name):
            self.step, self.rate_share = state["step"], state["share"]
            self.extra_state = state["notes"]
            network.load_state_dict(state["network"])
            self.averaged.load_state_dict(state["averaged"])
            optimiser.load_state_dict(state["optimiser"])
        is_custom = session.config.model.detector == "custom"
        self.network, self.optimiser = session.prepare(
            TorchvisionAdapter(network) if is_custom else network,
            optimiser,
            find_unused_parameters=is_custom,
        )
        frozen = {name for name, weight in network.named_parameters() if not weight.requires_grad}
        self._live, self._average = (_moving_state(n, frozen) for n in (network, self.averaged))

    def train(self, stage: str, mixture: Mixture, until: int) -> None:
        """Go on to step `until`, on batches drawn from `mixture`."""
        training = self.session.config.training
        draw = partial(_draw_batch, mixture, self.batch_size * training.accumulate, self.augment)
        steps, run_step = range(self.step, until), partial(self._run_step, stage)
        self.session.run_steps(
            stage, steps, draw, run_step, lambda _: {self.name: self._get_state()}
        )

    def _run_step(self, stage: str, step: int, batch: tuple[list[Tensor], list[Target]]) -> None:
        part_count = self.session.config.training.accumulate
        for group in self.optimiser.param_groups:
            group["lr"] = group["share"] * self.rate_share * self.schedule(step)
        with out_of_memory_advice(stage, _MEMORY_SETTINGS[self.name]):
            losses = self._losses(*batch, part_count)
            is_applied = self.session.step_optimizer(
                [loss / part_count for loss in losses.values()],
                self.network,
                self.optimiser,
                _MAX_GRADIENT_NORM,
            )
        if is_applied:
            torch._foreach_lerp_(self._average, self._live, self._pace)
        else:
            self._repair_statistics()
        if step % _RECORD_EVERY == 0:
            self.session.record(stage, step, {k: loss.item() for k, loss in losses.items()})
        self.step = step + 1

    def restore_weights(self, weights: State) -> None:
        """Start afresh from `weights`, at half the learning rate."""
        for network in (self._plain, self.averaged):
            network.load_state_dict(weights)
        self.optimiser.state.clear()
        self.rate_share /= 2

    def _losses(self, images: list[Tensor], targets: list[Target], parts: int) -> Losses:
        """Those of the last of the batch's `parts`. The others' gradients are taken now."""
        accelerator = self.session.accelerator
        for part in range(1, parts):
            with accelerator.no_sync(self.network):
                earlier = self.network(images[part::parts], targets[part::parts])
                accelerator.backward(sum(earlier.values()) / parts)
        losses: Losses = self.network(images[::parts], targets[::parts])
        return losses

    def _get_state(self) -> State:
        return {
            "step": self.step,
            "share": self.rate_share,
            "notes": self.extra_state,
            "network": self._plain.state_dict(),
            "averaged": self.averaged.state_dict(),
            "optimiser": self.optimiser.state_dict(),
        }

    def _repair_statistics(self) -> None:
        """A forward pass that overflowed has already written to the batch-norm statistics."""
        for live, average in zip(self._live, self._average, strict=True):
            live.copy_(torch.where(live.isfinite(), live, average))


def _parameter_groups(
    network: nn.Module, model: ModelConfig, share: float, peak_rate: float
) -> list[dict[str, Any]]:
    """The backbone learns at a `share` of the rate, or less if that would undo its pretraining.

    All of a user's own detector is trained already, so it counts as backbone.
    """
    backbone: list[Tensor] = []
    rest: list[Tensor] = []
    prefix = "" if model.detector == "custom" else "backbone.body."
    for name, weight in network.named_parameters():
        (backbone if name.startswith(prefix) else rest).append(weight)
    sizes = [w.detach().square().mean().sqrt().item() for w in backbone if w.ndim > 1]
    if model.pretrained and sizes and peak_rate:
        share = min(share, _MOST_RELATIVE_RATE * median(sizes) / peak_rate)
    return [{"params": backbone, "share": share}, {"params": rest, "share": 1.0}]


def _moving_state(network: nn.Module, frozen: set[str]) -> list[Tensor]:
    state = network.state_dict().items()
    return [tensor for name, tensor in state if tensor.is_floating_point() and name not in frozen]
