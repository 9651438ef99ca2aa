"""Open a model of either engine."""

from pathlib import Path
from typing import TYPE_CHECKING

from acclimate.errors import AcclimateError
from acclimate.files import PathLike

if TYPE_CHECKING:
    from acclimate.deep import DeepDetector
    from acclimate.forest import ForestDetector, LocalExpertForest


def load(path: PathLike) -> "LocalExpertForest | ForestDetector | DeepDetector":
    """Open a forest classifier or detector, or a deep run directory. Loading runs no stored code.

    Args:
        path: The model file or run directory.

    Returns:
        The classifier or detector.

    Raises:
        AcclimateError: `path` is missing, corrupt or not a model.
    """
    if not Path(path).exists():
        raise AcclimateError(f"{path}: no such model file or run directory")
    if Path(path).is_dir():
        from acclimate.deep import DeepDetector

        return DeepDetector.load(path)
    from acclimate.forest import load_model

    return load_model(path)
