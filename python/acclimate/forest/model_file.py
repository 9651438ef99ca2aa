"""Open a forest model file. The core alone reads and writes its bytes."""

from pathlib import Path
from typing import TYPE_CHECKING

from acclimate import _core
from acclimate.errors import AcclimateError
from acclimate.files import PathLike, resolve_path
from acclimate.forest.detector import ForestDetector

if TYPE_CHECKING:
    from acclimate.forest.classifier import LocalExpertForest

MAX_BYTES = 4 << 30


def load_model(path: PathLike) -> "LocalExpertForest | ForestDetector":
    """Open a classifier or a detector, or say what is wrong with the file."""
    if not Path(path).is_file():
        raise AcclimateError(f"{path}: not a forest model file")
    if Path(path).stat().st_size > MAX_BYTES:
        raise AcclimateError(f"{path}: over 4 GiB, the limit for a forest model")
    try:
        model = _core.decode(Path(path).read_bytes())
        if isinstance(model, _core.Detector):
            detector = ForestDetector(model)
            detector.path = resolve_path(path)
            return detector
        from acclimate.forest.classifier import LocalExpertForest

        return LocalExpertForest._from_core(model)
    except AcclimateError as error:
        raise AcclimateError(f"{path}: {error}") from error
    except (ValueError, KeyError, TypeError) as error:
        raise AcclimateError(f"{path}: the model's description is damaged: {error}") from error
