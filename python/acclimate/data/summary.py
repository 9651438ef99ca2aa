"""The statistics that `acclimate inspect` prints."""

from collections import Counter
from typing import Any

import numpy as np

from acclimate.data.model import Dataset, Floats
from acclimate.data.table import BoxTable

_COMMON_SIZE_COUNT = 5


def summarize_dataset(dataset: Dataset) -> dict[str, Any]:
    """Return the JSON document of `inspect --json` for `dataset`."""
    counts, table = dataset.class_counts(), BoxTable.of(dataset.samples)
    objects = table.select(~table.ignored)
    boxes_per_image = np.bincount(objects.images, minlength=len(dataset))
    sizes = [(sample.width, sample.height) for sample in dataset.samples if sample.width]
    size_counts = Counter(sizes)
    return {
        "format": dataset.format,
        "splits": list(dataset.splits),
        "split": dataset.split,
        "missing_splits": list(dataset.missing_splits),
        "images": len(dataset),
        "boxes": len(objects),
        "ignored": len(table) - len(objects),
        "classes": counts,
        "dropped": dict(dataset.dropped),
        "missing_images": sum(not sample.path.is_file() for sample in dataset.samples),
        "images_without_boxes": int((boxes_per_image == 0).sum()),
        "images_without_label_file": len(dataset.unlabelled_images),
        "max_boxes_per_image": int(boxes_per_image.max(initial=0)),
        "image_sizes": _summarize_sizes(np.array(sizes, float).reshape(-1, 2)),
        "common_image_sizes": {
            f"{width}x{height}": count
            for (width, height), count in size_counts.most_common(_COMMON_SIZE_COUNT)
        },
        "box_sizes": _summarize_sizes(objects.boxes[:, 2:] - objects.boxes[:, :2]),
        "unread_files": {reason: len(files) for reason, files in dataset.unread_files.items()},
    }


def _summarize_sizes(sizes: Floats) -> dict[str, dict[str, float]] | None:
    """Return the minimum, median and maximum of each column of (N, 2) `sizes`, or None."""
    if not len(sizes):
        return None
    quantiles = np.quantile(sizes, [0, 0.5, 1], axis=0).round(1).T.tolist()
    return {
        side: dict(zip(("min", "median", "max"), values, strict=True))
        for side, values in zip(("width", "height"), quantiles, strict=True)
    }
