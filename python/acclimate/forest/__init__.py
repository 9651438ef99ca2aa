"""A random forest of SVM experts, adapted from a few labels with no source data."""

from typing import TYPE_CHECKING, Any

from acclimate.forest.detector import ForestDetector
from acclimate.forest.model_file import load_model
from acclimate.forest.profiling import profile

if TYPE_CHECKING:
    from acclimate.forest.classifier import LocalExpertForest

__all__ = ["ForestDetector", "LocalExpertForest", "load_model", "profile"]


def __getattr__(name: str) -> Any:
    # scikit-learn takes a second to import, and detection does not need it.
    if name == "LocalExpertForest":
        from acclimate.forest.classifier import LocalExpertForest

        return LocalExpertForest
    raise AttributeError(f"module 'acclimate.forest' has no attribute {name!r}")
