from dataclasses import replace

import pytest
import torch

from acclimate import deep
from acclimate.deep import inception


class DayOrNight(torch.nn.Module):
    """Sure of one class for bright images, and of another for dark ones."""

    def __init__(self):
        super().__init__()
        self.pretrained_cfg = {"input_size": (3, 8, 8), "mean": [0.4] * 3, "std": [1] * 3}

    def forward(self, images):
        return 1e4 * images.mean(dim=(1, 2, 3))[:, None] * torch.tensor([1, -1])


def test_the_score_counts_the_classes_that_are_told_apart(day, night, monkeypatch):
    monkeypatch.setattr(inception, "timm_model", lambda *_: DayOrNight())
    both = replace(day, samples=[*day.samples[:10], *night.samples])
    assert deep.inception_score(both, splits=1).mean == pytest.approx(2)
    assert deep.inception_score(night).mean == pytest.approx(1)
