"""Faster R-CNN or RetinaNet, adapted on unlabelled images by Cycle-GAN and a curriculum."""

from importlib.util import find_spec

from acclimate.errors import MissingExtraError

_NEEDED = ("torch", "torchvision", "timm", "accelerate", "safetensors", "pydantic", "filelock")
if _missing := [name for name in _NEEDED if find_spec(name) is None]:
    raise MissingExtraError(
        f"the deep engine needs {', '.join(_missing)}: install acclimate with its 'deep' extra, "
        "as in pip install '.[deep]'"
    )

from acclimate.deep.config import Config, resolve_config  # noqa: E402
from acclimate.deep.detector import DeepDetector  # noqa: E402
from acclimate.deep.exporting import export  # noqa: E402
from acclimate.deep.inception import inception_score  # noqa: E402
from acclimate.deep.jobs import adapt, train, translate  # noqa: E402

__all__ = [
    "Config",
    "DeepDetector",
    "adapt",
    "export",
    "inception_score",
    "resolve_config",
    "train",
    "translate",
]
