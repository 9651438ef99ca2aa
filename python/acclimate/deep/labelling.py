"""Run a detector over many images, in batches that are shared among the processes."""

import math
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import torch
from PIL import ImageOps

from acclimate.data import Sample
from acclimate.data.images import open_sample
from acclimate.deep.detector import DeepDetector
from acclimate.deep.hardware import out_of_memory_advice
from acclimate.deep.inference import BATCH_PIXELS
from acclimate.deep.scaling import get_input_size
from acclimate.deep.session import Session
from acclimate.deep.tiling import needs_pyramid

_PADDED_TO = 32


def _batches(detector: DeepDetector, samples: Sequence[Sample]) -> list[list[int]]:
    """Images go together only if they are padded alike, so that none changes another's result."""
    model = detector.config.model
    if model.detector == "custom":
        return [[i] for i in range(len(samples))]
    groups, batches = defaultdict(list), []
    for i, sample in enumerate(samples):
        if needs_pyramid(sample.width, sample.height, model):
            batches.append([i])
            continue
        size = get_input_size(sample.width, sample.height, model)
        groups[tuple(_PADDED_TO * math.ceil(side / _PADDED_TO) for side in size)].append(i)
    for padded, members in groups.items():
        count = max(1, BATCH_PIXELS[detector.device.type] // math.prod(padded))
        batches += [members[first : first + count] for first in range(0, len(members), count)]
    return batches


def label_images(
    session: Session,
    detector: DeepDetector,
    samples: Sequence[Sample],
    least_score: float = 0,
    mirrored: bool = False,
) -> list[Sample]:
    """Each sample with its detections in place of its boxes. `mirrored` shows it flipped."""

    def label(batch: list[int]) -> list[tuple[int, Sample]]:
        images = list(pool.map(open_sample, [samples[i] for i in batch]))
        with session.autocast():
            results = detector.detect_batch([ImageOps.mirror(i) if mirrored else i for i in images])
        labelled = []
        for i, image, found in zip(batch, images, results, strict=True):
            if mirrored:
                flipped = found.boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [image.width, 0] * 2
                found = replace(found, boxes=flipped)
            labelled.append((i, samples[i].with_detections(found.above(least_score))))
        return labelled

    advice = out_of_memory_advice("Labelling", "model.max_side or labeller.tokens_per_32_pixels")
    with advice, ThreadPoolExecutor(torch.get_num_threads()) as pool:
        done = session.map_over_processes("Labelling", label, _batches(detector, samples))
    by_index = dict(pair for batch in done for pair in batch)
    return [by_index[i] for i in range(len(samples))]
