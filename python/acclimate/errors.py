"""Exceptions for mistakes that a user can correct."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from acclimate.data import Dataset


class AcclimateError(ValueError):
    """Bad input. The message is one line that names the file or value and the cause."""


class MissingExtraError(AcclimateError, ImportError):
    """An optional dependency is not installed. The message says what to install."""


class UnreadableImagesError(AcclimateError):
    """`detect` skipped images that it could not decode, and wrote its outputs for the others.

    Attributes:
        detections: The result for the readable images.
        errors: The error message for each skipped file.
    """

    def __init__(self, message: str, detections: "Dataset", errors: dict[Path, str]) -> None:
        # Every argument is in `args`, so that the error can be pickled out of a worker process.
        super().__init__(message, detections, errors)
        self.detections, self.errors = detections, errors

    def __str__(self) -> str:
        return str(self.args[0])

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.args[0]!r})"
