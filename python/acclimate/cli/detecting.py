"""`acclimate detect`."""

import logging
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import acclimate
from acclimate.cli import deep
from acclimate.cli.options import IMAGES_HELP, Network, Overwrite, Split
from acclimate.cli.read_options import PixelRangeOption
from acclimate.errors import UnreadableImagesError
from acclimate.references import get_reference_file

if TYPE_CHECKING:
    from acclimate.data import Dataset

log = logging.getLogger(__name__)


class Format(StrEnum):
    coco = "coco"
    coco_results = "coco-results"
    yolo = "yolo"
    voc = "voc"


def detect(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL_OR_RUN", help="A forest file or a deep run directory.")
    ],
    images: Annotated[Path, typer.Argument(metavar="IMAGES", help=IMAGES_HELP)],
    out: Annotated[
        Path, typer.Option(help="The COCO file, or the YOLO or VOC directory, to write.")
    ],
    format: Format = Format.coco,
    ground_truth: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.json", help="The ids for coco-results. By default, those of IMAGES."
        ),
    ] = None,
    split: Split = None,
    min_score: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="By default 0.5, but COCO keeps low scores for curves."),
    ] = None,
    draw: Annotated[
        Path | None, typer.Option(metavar="DIRECTORY", help="Draw the boxes on the images.")
    ] = None,
    ranking: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="List the images from easy to hard.")
    ] = None,
    overwrite: Overwrite = False,
    scale: Annotated[
        float | None,
        typer.Option(help="Deep: resize each image by this factor. By default, from the data."),
    ] = None,
    max_detections: Annotated[
        int | None, typer.Option(min=1, help="Deep: the limit on detections per image.")
    ] = None,
    min_size: Annotated[
        float | None,
        typer.Option(metavar="PIXELS", help="Forest: the smallest object height to search for."),
    ] = None,
    pixel_range: PixelRangeOption = None,
    network: Network = None,
) -> None:
    """Detect objects, and write them as COCO, YOLO or VOC labels."""
    from acclimate.detection import list_outputs
    from acclimate.outputs import check_outputs

    if network_file := get_reference_file(network):
        check_outputs(list_outputs(out, format, draw, ranking), [network_file], overwrite=True)
    try:
        detections = acclimate.detect(
            deep.load_run(model, network) if network else model,
            acclimate.read_images(images, split=split),
            out,
            format=format.value,
            ground_truth=ground_truth,
            min_score=min_score,
            draw=draw,
            ranking=ranking,
            overwrite=overwrite,
            scale=scale,
            max_detections=max_detections,
            min_size=min_size,
            pixel_range=pixel_range,
        )
    except UnreadableImagesError as error:
        _print_summary(error.detections, out)
        raise
    except KeyboardInterrupt:
        log.warning("Stopped by SIGINT before detection finished")
        raise
    _print_summary(detections, out)


def _print_summary(detections: "Dataset", out: Path) -> None:
    detection_count = sum(detections.class_counts().values())
    print(f"{detection_count} detections in {len(detections)} images: {out}")
