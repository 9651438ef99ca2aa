"""The options that say how a data set is read, declared once for every command."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

_PANEL = "Reading data"

# For a command that reads only IMAGES. `ReadOptions` includes it for those that read DATA.
PixelRangeOption = Annotated[
    tuple[float, float] | None,
    typer.Option(
        metavar="MIN MAX", help="The values of a high-bit-depth image that map to 0 and 255."
    ),
]


@dataclass(frozen=True)
class ReadOptions:
    """Each field is one command-line option, and the keyword of `read_dataset` with its name."""

    data_format: Annotated[
        Literal["coco", "voc", "kitti", "cityscapes", "yolo", "mot", "labelme", "bdd100k", "images"]
        | None,
        typer.Option(
            metavar="FORMAT",
            help="coco, voc, kitti, cityscapes, yolo, mot, labelme, bdd100k or images. "
            "By default, it is detected.",
            rich_help_panel=_PANEL,
        ),
    ] = None
    image_directory: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The images of the labels.", rich_help_panel=_PANEL),
    ] = None
    ignore_classes: Annotated[
        list[str] | None,
        typer.Option(
            "--ignore-class",
            metavar="NAME",
            help="Make this class's boxes ignored regions. May be repeated.",
            rich_help_panel=_PANEL,
        ),
    ] = None
    unlabelled: Annotated[
        Literal["skip", "background"] | None,
        typer.Option(help="What an image with no label file is.", rich_help_panel=_PANEL),
    ] = None
    box_orientation: Annotated[
        Literal["stored", "upright"] | None,
        typer.Option(
            help="The pixels on which an EXIF-rotated image's boxes were drawn.",
            rich_help_panel=_PANEL,
        ),
    ] = None
    bbox_format: Annotated[
        Literal["xywh", "xyxy"] | None,
        typer.Option(help="What a COCO bbox holds.", rich_help_panel=_PANEL),
    ] = None
    pixel_range: PixelRangeOption = None

    def get_dataset_keywords(self) -> dict[str, Any]:
        """Return the keywords for `read_dataset` or `read_training_set` on the main DATA."""
        return asdict(self)

    def get_check_keywords(self) -> dict[str, Any]:
        """Return the keywords for `read_dataset` on --check, whose layout may differ from DATA."""
        keywords = {"ignore_classes": self.ignore_classes, "box_orientation": self.box_orientation}
        return keywords | self.get_image_keywords()

    def get_image_keywords(self) -> dict[str, Any]:
        """Return the keywords for `read_images`."""
        return {"pixel_range": self.pixel_range}


def add_read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the keyword-only `read_options` parameter of `command` with one option per field."""
    signature = inspect.signature(command)
    parameters = [p for p in signature.parameters.values() if p.name != "read_options"]
    parameters += [
        inspect.Parameter(
            f.name, inspect.Parameter.KEYWORD_ONLY, default=f.default, annotation=f.type
        )
        for f in fields(ReadOptions)
    ]

    @functools.wraps(command)
    def run_command(**arguments: Any) -> None:
        values = {f.name: arguments.pop(f.name) for f in fields(ReadOptions)}
        command(**arguments, read_options=ReadOptions(**values))

    run_command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run_command.__annotations__ = {p.name: p.annotation for p in parameters}
    return run_command
