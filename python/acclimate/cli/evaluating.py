"""`acclimate evaluate`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from acclimate.cli.options import (
    AsJson,
    Classes,
    Confidence,
    Data,
    Overwrite,
    Renames,
    Split,
    renaming,
)
from acclimate.cli.read_options import ReadOptions, add_read_options
from acclimate.cli.tables import percent, print_table

if TYPE_CHECKING:
    from acclimate.metrics import Evaluation


@add_read_options
def evaluate(
    detections: Annotated[
        Path,
        typer.Argument(metavar="DETECTIONS", help="A COCO file with scores, or a results list."),
    ],
    data: Data,
    split: Split = None,
    classes: Classes = None,
    renames: Renames = None,
    confidence: Confidence = None,
    max_detections: Annotated[
        int, typer.Option(min=1, help="COCO AP's limit on detections per class in an image.")
    ] = 100,
    as_json: AsJson = False,
    by_difficulty: Annotated[
        bool, typer.Option("--by-difficulty", help="Also score the easy, medium and hard images.")
    ] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Draw curves and errors.")
    ] = None,
    overwrite: Overwrite = False,
    *,
    read_options: ReadOptions,
) -> None:
    """Score detections against labels: VOC AP, COCO AP and the log-average miss rate."""
    from acclimate import metrics
    from acclimate.data import read_dataset
    from acclimate.metrics.alignment import align_with_ground_truth
    from acclimate.report import write_evaluation_report

    rename, keywords = renaming(renames), read_options.get_dataset_keywords()
    labels = read_dataset(data, classes or None, split=split, rename=rename, **keywords)
    pair = align_with_ground_truth(detections, labels, confidence, rename)
    batches = {}
    if report is None:
        overall = metrics.evaluate(*pair, max_detections=max_detections)
    else:
        overall = write_evaluation_report(
            *pair, report, max_detections=max_detections, overwrite=overwrite
        )
    if by_difficulty:
        thirds = metrics.evaluate_by_difficulty(*pair, max_detections=max_detections)
        names = ("easy", "medium", "hard")
        batches = {name: third for name, third in zip(names, thirds, strict=True) if third}
    if as_json:
        document = overall.as_dict()
        if batches:
            document["by_difficulty"] = {name: batch.as_dict() for name, batch in batches.items()}
        print(json.dumps(document, indent=2))
    else:
        _print_evaluation(overall, batches)


def _print_evaluation(overall: "Evaluation", batches: Mapping[str, "Evaluation"]) -> None:
    rows = [*overall.per_class.items(), ("mean", overall)]
    rows += [(f"mean, {name} images", batch) for name, batch in batches.items()]
    print_table(
        ("class", "AP50 %", "AP50 VOC07 %", "COCO AP %", "miss rate %"),
        ((name, *map(percent, (m.ap50, m.ap50_voc07, m.coco_ap, m.miss_rate))) for name, m in rows),
    )
    print(overall.describe_coco_limit())
    for name, batch in batches.items():
        if absent_count := len(overall.per_class) - len(batch.per_class):
            print(
                f"The {name} images have no object of {absent_count} of the "
                f"{len(overall.per_class)} classes; their mean uses the overall values for those."
            )
