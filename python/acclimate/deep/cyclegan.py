"""Cycle-GAN (Zhu et al., 2017): its networks and its losses. Images run from -1 to 1."""

import torch
from torch import Tensor, nn
from torch.nn.functional import batch_norm, l1_loss

from acclimate.deep.config import TranslationConfig

HISTORY_SIZE = 50


class InstanceNorm(nn.Module):
    """Batch norm of each image alone, whose kernel is much the fastest on channels-last data."""

    def forward(self, features: Tensor) -> Tensor:
        images = features.split(1)
        return torch.cat([batch_norm(image, None, None, training=True) for image in images])


def _normalised(convolution: nn.Conv2d | nn.ConvTranspose2d) -> list[nn.Module]:
    return [convolution, InstanceNorm()]


def _reflecting(inputs: int, outputs: int, size: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, padding=size // 2, padding_mode="reflect")


def _initialise(network: nn.Module) -> None:
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d) and layer.bias is not None:
            nn.init.normal_(layer.weight, std=0.02)
            nn.init.zeros_(layer.bias)


class _ResidualBlock(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *_normalised(_reflecting(channels, channels, 3)),
            nn.ReLU(),
            *_normalised(_reflecting(channels, channels, 3)),
        )

    def forward(self, features: Tensor) -> Tensor:
        return torch.add(features, self.layers(features))


class Generator(nn.Module):
    """Two steps down, residual blocks, two steps up. Sides must be multiples of 4.

    The `light` form suits a short training. It starts as the identity and learns only what to
    change, which keeps small objects in place, and it enlarges bilinearly, as half-trained
    transposed convolutions leave a checkerboard.
    """

    def __init__(self, config: TranslationConfig) -> None:
        super().__init__()
        width = config.channels
        layers = [*_normalised(_reflecting(3, width, 7)), nn.ReLU()]
        for narrow in (width, 2 * width):
            layers += [*_normalised(nn.Conv2d(narrow, 2 * narrow, 3, 2, 1)), nn.ReLU()]
        layers += [_ResidualBlock(4 * width) for _ in range(config.residual_blocks)]
        for narrow in (2 * width, width):
            if config.light:
                layers += [*_normalised(_reflecting(2 * narrow, narrow, 3)), nn.ReLU()]
                layers.append(nn.Upsample(scale_factor=2, mode="bilinear"))
            else:
                layers += _normalised(nn.ConvTranspose2d(2 * narrow, narrow, 3, 2, 1, 1))
                layers.append(nn.ReLU())
        last = _reflecting(width, 3, 7)
        self.layers = nn.Sequential(*layers, last)
        self.light = config.light
        _initialise(self)
        if self.light:
            nn.init.zeros_(last.weight)

    def forward(self, images: Tensor) -> Tensor:
        output = self.layers(images.contiguous(memory_format=torch.channels_last)).float()
        return torch.tanh(output + torch.atanh(0.98 * images) if self.light else output)


def patch_critic(width: int) -> nn.Module:
    """The PatchGAN discriminator: each output judges one 70 x 70 patch."""
    layers: list[nn.Module] = [nn.Conv2d(3, width, 4, 2, 1), nn.LeakyReLU(0.2)]
    for narrow, stride in ((width, 2), (2 * width, 2), (4 * width, 1)):
        layers += [*_normalised(nn.Conv2d(narrow, 2 * narrow, 4, stride, 1)), nn.LeakyReLU(0.2)]
    critic = nn.Sequential(*layers, nn.Conv2d(8 * width, 1, 4, 1, 1))
    _initialise(critic)
    return critic


def _least_squares(verdicts: Tensor, wanted: float) -> Tensor:
    return (verdicts.float() - wanted).square().mean()


class Critics(nn.Module):
    """One discriminator for each domain."""

    def __init__(self, config: TranslationConfig) -> None:
        super().__init__()
        self.source, self.target = patch_critic(config.channels), patch_critic(config.channels)

    def forward(
        self, source: Tensor, target: Tensor, fake_source: Tensor, fake_target: Tensor
    ) -> Tensor:
        """The critics' loss: real images should score 1, and generated ones 0."""
        losses = []
        for critic, real, fake in (
            (self.source, source, fake_source),
            (self.target, target, fake_target),
        ):
            on_real, on_fake = critic(torch.cat([real, fake])).chunk(2)
            losses += [_least_squares(on_real, 1), _least_squares(on_fake, 0)]
        return torch.stack(losses).sum() / 2


class Generators(nn.Module):
    """One generator for each direction."""

    def __init__(self, config: TranslationConfig) -> None:
        super().__init__()
        self.to_target, self.to_source = Generator(config), Generator(config)
        self.cycle_weight, self.identity_weight = config.cycle_weight, config.identity_weight

    def forward(
        self, source: Tensor, target: Tensor, critics: Critics
    ) -> tuple[dict[str, Tensor], Tensor, Tensor]:
        """The generators' losses, and the fake source and fake target images."""
        fake_target, same_target = self.to_target(torch.cat([source, target])).chunk(2)
        fake_source, same_source, cycled_source = self.to_source(
            torch.cat([target, source, fake_target])
        ).chunk(3)
        cycled_target = self.to_target(fake_source)
        cycle = l1_loss(cycled_source, source) + l1_loss(cycled_target, target)
        identity = l1_loss(same_source, source) + l1_loss(same_target, target)
        losses = {
            "adversarial": _least_squares(critics.target(fake_target), 1)
            + _least_squares(critics.source(fake_source), 1),
            "cycle": self.cycle_weight * cycle,
            "identity": self.identity_weight * identity,
        }
        return losses, fake_source.detach(), fake_target.detach()


class History:
    """Shows a critic older fakes half of the time, which damps oscillation."""

    def __init__(self, images: list[Tensor]) -> None:
        self.images = images

    def exchange(self, image: Tensor) -> Tensor:
        if len(self.images) < HISTORY_SIZE:
            self.images.append(image)
        elif (slot := int(torch.randint(2 * HISTORY_SIZE, ()))) < HISTORY_SIZE:
            self.images[slot], image = image, self.images[slot]
        return image
