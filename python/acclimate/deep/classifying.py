"""Run a timm image classifier over whole images."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image
from torchvision.transforms.functional import normalize, to_tensor

from acclimate.data import Sample
from acclimate.data.images import open_sample
from acclimate.data.model import Floats
from acclimate.deep.hardware import best_device
from acclimate.progress import track

_BATCH = 16


@torch.inference_mode()
def classify(model: Any, samples: Sequence[Sample]) -> Floats:
    """The model's output for each image, squeezed whole into its input size."""
    device, trained = best_device(), model.pretrained_cfg
    model.to(device).eval()
    size, outputs = trained["input_size"][:0:-1], []
    starts = range(0, len(samples), _BATCH)
    for start in track(starts, "Describing images", len(starts)):
        images = (open_sample(sample) for sample in samples[start : start + _BATCH])
        batch = torch.stack([to_tensor(i.resize(size, Image.Resampling.BILINEAR)) for i in images])
        outputs.append(model(normalize(batch, trained["mean"], trained["std"]).to(device)).cpu())
    return np.asarray(torch.cat(outputs))
