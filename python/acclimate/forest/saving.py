"""Write a forest model file without destroying a file of another kind."""

from pathlib import Path

from acclimate.files import PathLike, write_bytes
from acclimate.outputs import Output, OutputKind, check_outputs

# The envelope's magic, version and kind for a classifier, from docs/model-format.md.
_CLASSIFIER_HEADER = b"ACCLIMAT\1\0\0\0\1\0\0\0"


def write_model(path: PathLike, content: bytes, kind: OutputKind, overwrite: bool) -> None:
    """Write `content` atomically. Only a file of `kind` or an empty one needs no `overwrite`.

    Classifiers and detectors are both of the kind FOREST here.
    """
    if kind is OutputKind.FOREST and Path(path).is_file():
        with open(path, "rb") as file:
            overwrite |= file.read(len(_CLASSIFIER_HEADER)) == _CLASSIFIER_HEADER
    check_outputs([Output(path, kind)], [], overwrite=overwrite)
    write_bytes(path, content)
