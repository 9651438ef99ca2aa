"""`acclimate inspect`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import acclimate
from acclimate.cli.options import AsJson, Classes, Data, Overwrite, Renames, Split, renaming
from acclimate.cli.read_options import ReadOptions, add_read_options
from acclimate.cli.tables import print_table

if TYPE_CHECKING:
    from acclimate.data import Dataset


@add_read_options
def inspect(
    data: Data,
    split: Split = None,
    classes: Classes = None,
    renames: Renames = None,
    sheet: Annotated[
        Path | None, typer.Option(metavar="FILE.jpg", help="Draw a contact sheet.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    *,
    read_options: ReadOptions,
) -> None:
    """Report what was read of a data set, what was not, and the sizes of its images and boxes."""
    from acclimate.data.drawing import write_contact_sheet
    from acclimate.outputs import Output, OutputKind, check_outputs

    keywords = read_options.get_dataset_keywords()
    dataset = acclimate.read_dataset(
        data, classes or None, split=split, rename=renaming(renames), **keywords
    )
    if sheet:
        inputs: list[Path | Dataset] = [data, dataset, *_list_unread_members(dataset, data)]
        check_outputs([Output(sheet, OutputKind.CONTACT_SHEET)], inputs, overwrite=overwrite)
        write_contact_sheet(dataset, sheet)
    summary = dataset.summary()
    if as_json:
        print(json.dumps(summary, indent=2))
        return
    for line in _format_summary(dataset, summary):
        print(line if line.isprintable() else ascii(line)[1:-1])
    if summary["classes"]:
        print_table(("class", "boxes"), summary["classes"].items())


def _list_unread_members(dataset: "Dataset", data: Path) -> list[Path]:
    """Return the files of the other splits, which an output must not replace either."""
    from acclimate.data.accounting import OTHER_SPLIT

    directory = data if data.is_dir() else data.parent
    return [directory / name for name in dataset.unread_files.get(OTHER_SPLIT, ())]


def _format_summary(dataset: "Dataset", summary: dict[str, Any]) -> Iterator[str]:
    from acclimate.data.validation import describe_dropped

    yield "{format}: {images} images, {boxes} boxes, {ignored} ignored regions".format(**summary)
    if dataset.splits:
        yield f"Read {dataset.split or 'all'} of the splits {', '.join(dataset.splits)}"
    if dataset.missing_splits:
        yield f"Splits that are stated but cannot be read: {', '.join(dataset.missing_splits)}"
    if summary["image_sizes"]:
        common = ", ".join(f"{size} ({n})" for size, n in summary["common_image_sizes"].items())
        yield f"Image sizes: {_format_sizes(summary['image_sizes'])}; most common: {common}"
    if summary["box_sizes"]:
        yield f"Box sizes: {_format_sizes(summary['box_sizes'])}"
        yield f"Most boxes in one image: {summary['max_boxes_per_image']}"
    yield f"Images with no boxes: {summary['images_without_boxes']}"
    if summary["images_without_label_file"]:
        yield f"Images with no label file: {summary['images_without_label_file']}"
    if dataset.dropped:
        yield f"Dropped: {describe_dropped(dataset.dropped)}"
    if summary["missing_images"]:
        yield f"{summary['missing_images']} of the image files were not found"
    for reason, files in dataset.unread_files.items():
        yield f"Not read: {len(files)} {reason}: {', '.join(files[:3])}{', ...' * (len(files) > 3)}"


def _format_sizes(sizes: dict[str, dict[str, float]]) -> str:
    template = "{side} {min:g} to {max:g} px (median {median:g})"
    return ", ".join(template.format(side=side, **values) for side, values in sizes.items())
