"""Arguments and options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from acclimate.cli.read_options import ReadOptions
from acclimate.errors import AcclimateError

if TYPE_CHECKING:
    from acclimate.data import Dataset

DATA_HELP = (
    "A data set's directory or annotation file: "
    "COCO, VOC, KITTI, Cityscapes, YOLO, MOT, LabelMe or BDD100K."
)
IMAGES_HELP = "A directory of images, or one image. Labels are never read."

Data = Annotated[Path, typer.Argument(metavar="DATA", help=DATA_HELP)]
Split = Annotated[str | None, typer.Option(metavar="NAME", help="Read only this split, or all.")]
TrainingSplit = Annotated[
    str | None, typer.Option(metavar="NAME", help="The labelled split. By default, train.")
]
Classes = Annotated[
    list[str] | None,
    typer.Option("--class", metavar="NAME", help="Keep only this class. May be repeated."),
]
Confidence = Annotated[
    float | None,
    typer.Option(min=0, max=1, help="If the boxes have scores, those from this one are labels."),
]
Renames = Annotated[
    list[str] | None,
    typer.Option("--map", metavar="OLD=NEW", help="Rename a class first. May be repeated."),
]
Check = Annotated[
    Path | None,
    typer.Option(
        metavar="DATA", help="Labelled images that are scored in the report, and no more."
    ),
]
CheckSplit = Annotated[str | None, typer.Option(metavar="NAME", help="The split of --check.")]
WithReport = Annotated[bool, typer.Option("--report/--no-report", help="Write the HTML report.")]
Overwrite = Annotated[
    bool,
    typer.Option("--overwrite", help="Replace an existing file of another kind, never an input."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Fixes every random choice.")]
Threads = Annotated[int | None, typer.Option(min=1, help="By default, one for each core.")]
Network = Annotated[
    str | None,
    typer.Option(
        metavar="FILE.py:NAME",
        help="For a detector of your own: the function that builds it. MODULE:NAME works too.",
    ),
]


def command_group(description: str) -> typer.Typer:
    return typer.Typer(
        help=description, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )


def renaming(pairs: list[str] | None) -> dict[str, str]:
    """The --map options."""
    names = {}
    for pair in pairs or ():
        old, _, new = pair.partition("=")
        if not old.strip() or not new.strip():
            raise AcclimateError(f"--map takes OLD=NEW, such as vehicle=car, not {pair!r}")
        names[old] = new
    return names


def read_check_option(
    path: Path | None, split: str | None, renames: list[str] | None, read_options: ReadOptions
) -> "Dataset | None":
    """The --check set, renamed by those --map options that name a class of its own."""
    from acclimate.data import read_dataset

    if path is None:
        return None
    return read_dataset(path, split=split, **read_options.get_check_keywords()).renamed(
        renaming(renames), strict=False
    )
