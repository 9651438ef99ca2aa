"""Move an object detector to a new camera, weather, style or simulator."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from acclimate.errors import AcclimateError, UnreadableImagesError

if TYPE_CHECKING:
    from acclimate.data import Dataset, Detections, read_dataset, read_images
    from acclimate.detection import detect
    from acclimate.loading import load
    from acclimate.metrics import evaluate
    from acclimate.scoring import difficulty

__version__ = "0.2.0"
__all__ = [
    "AcclimateError",
    "Dataset",
    "Detections",
    "UnreadableImagesError",
    "detect",
    "difficulty",
    "evaluate",
    "load",
    "read_dataset",
    "read_images",
]

# Imported on first use, which keeps `acclimate --help` quick.
_HOMES = {
    "Dataset": "data",
    "Detections": "data",
    "detect": "detection",
    "difficulty": "scoring",
    "evaluate": "metrics",
    "load": "loading",
    "read_dataset": "data",
    "read_images": "data",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'acclimate' has no attribute {name!r}")
    return getattr(import_module(f"acclimate.{_HOMES[name]}"), name)
