"""One data model for labels and detections, and the files it is read from."""

from acclimate.data.formats.coco import read_detections, write_coco
from acclimate.data.images import check_images, read_image
from acclimate.data.model import Dataset, Detections, Sample, class_key, merged
from acclimate.data.reading import DataLike, read_dataset, read_images, read_training_set

__all__ = [
    "DataLike",
    "Dataset",
    "Detections",
    "Sample",
    "check_images",
    "class_key",
    "merged",
    "read_dataset",
    "read_detections",
    "read_image",
    "read_images",
    "read_training_set",
    "write_coco",
]
