"""The report's sections on labelled images: metrics, curves, and the images with most errors."""

import logging
from collections import Counter
from collections.abc import Mapping

import numpy as np

from acclimate.data import DataLike, Dataset
from acclimate.data.drawing import IGNORED_COLOUR, Mark
from acclimate.data.table import BoxTable
from acclimate.errors import AcclimateError
from acclimate.files import PathLike
from acclimate.metrics import Evaluation, evaluate
from acclimate.metrics.alignment import align_with_ground_truth
from acclimate.metrics.coco_ap import DEFAULT_MAX_DETECTIONS
from acclimate.metrics.matching import Matching, match_detections, split_by_class
from acclimate.metrics.miss_rate import MIN_OBJECT_HEIGHT, compute_miss_rates
from acclimate.metrics.voc import interpolate_precision
from acclimate.outputs import Output, OutputKind, check_outputs
from acclimate.report.page import Cell, Figure, Section, chart, photo, write_page
from acclimate.report.verdict import classify_change, format_change

_MAX_CHARTED_CLASSES, _MAX_IMAGES, _CURVE_POINT_COUNT = 6, 8, 201
_TRUE_POSITIVE, _FALSE_POSITIVE, _FALSE_NEGATIVE = "#00c853", "#ff1744", "#ffc400"
_LEGEND = {
    _TRUE_POSITIVE: "true positive",
    _FALSE_POSITIVE: "false positive",
    _FALSE_NEGATIVE: "false negative",
    IGNORED_COLOUR: "ignored",
}

log = logging.getLogger(__name__)


def write_evaluation_report(
    detections: DataLike,
    data: DataLike,
    out: PathLike,
    *,
    max_detections: int = DEFAULT_MAX_DETECTIONS,
    overwrite: bool = False,
) -> Evaluation:
    """Score detections against labels, and write the HTML page.

    Args:
        detections: As for `evaluate`.
        data: As for `evaluate`.
        out: The file to write.
        max_detections: As for `evaluate`.
        overwrite: Allow `out` to replace a file that is neither a report nor an input.

    Returns:
        The result of `evaluate`.

    Raises:
        AcclimateError: As for `evaluate`, or `out` is rejected.
    """
    detections, ground_truth = align_with_ground_truth(detections, data)
    check_outputs([Output(out, OutputKind.REPORT)], [detections, ground_truth], overwrite=overwrite)
    evaluation = evaluate(detections, ground_truth, max_detections=max_detections)
    sections = [
        build_accuracy_section(
            {"detections": detections}, ground_truth, {"detections": evaluation}
        ),
        build_error_section(detections, ground_truth),
    ]
    summary = f"AP50 is {evaluation.ap50:.1%} on {len(ground_truth)} labelled images."
    write_page(out, "Evaluation report", summary, sections)
    return evaluation


def build_accuracy_section(
    detections: Mapping[str, Dataset], ground_truth: Dataset, evaluations: Mapping[str, Evaluation]
) -> Section:
    """Return the metrics and curves of one model, or of "before" and "after".

    Each of `detections` is aligned with `ground_truth`, and has an entry in `evaluations`.
    """
    counts = +Counter(ground_truth.class_counts())
    *_, latest = evaluations.values()
    tables = {version: BoxTable.of(dataset.samples) for version, dataset in detections.items()}
    all_objects = BoxTable.of(ground_truth.samples)
    precision_charts, miss_rate_charts = [], []
    for name, _ in counts.most_common(_MAX_CHARTED_CLASSES):
        label = ground_truth.classes.index(name)
        boxes = {version: table.of_class(label) for version, table in tables.items()}
        objects = all_objects.of_class(label)
        precision_charts.append(_plot_precision(boxes, objects, name))
        if latest.per_class[name].miss_rate is not None:
            miss_rate_charts.append(_plot_miss_rate(boxes, objects, len(ground_truth), name))
    most_limited = max(evaluations.values(), key=lambda value: value.coco_dropped_detections)
    text = (
        f"In %, on {len(ground_truth)} labelled images. {most_limited.describe_coco_limit()} "
        f"The miss rate counts objects from {MIN_OBJECT_HEIGHT} px tall, and lower is better."
    )
    if len(counts) > _MAX_CHARTED_CLASSES:
        text += f" Curves are for the {_MAX_CHARTED_CLASSES} most frequent classes."
    table = _build_metrics_table(evaluations, counts)
    return Section("Accuracy", text, table, [*precision_charts, *miss_rate_charts])


def _build_metrics_table(
    evaluations: Mapping[str, Evaluation], counts: Mapping[str, int]
) -> list[list[object]]:
    titles = {"ap50": "AP50", "coco_ap": "COCO AP", "miss_rate": "miss rate"}
    is_comparison = len(evaluations) == 2
    suffixes = [f" {version}" for version in evaluations] if is_comparison else [""]
    header: list[object] = ["class", "objects"]
    header += ["AP50 change"] if is_comparison else []
    rows = [header + [title + suffix for title in titles.values() for suffix in suffixes]]
    groups = [
        (name, count, [evaluation.per_class[name] for evaluation in evaluations.values()])
        for name, count in counts.items()
    ]
    if len(counts) > 1:
        groups.append(("mean", sum(counts.values()), list(evaluations.values())))
    for name, count, versions in groups:
        row: list[object] = [name, count]
        if is_comparison:
            ap50s = [metrics.ap50 for metrics in versions]
            row.append(Cell(format_change(*ap50s), classify_change(*ap50s)))
        values = (getattr(metrics, field) for field in titles for metrics in versions)
        rows.append(row + ["-" if value is None else f"{100 * value:.1f}" for value in values])
    return rows


def _plot_precision(detections: Mapping[str, BoxTable], objects: BoxTable, name: str) -> Figure:
    recalls = np.linspace(0, 1, _CURVE_POINT_COUNT)
    lines = {
        version: (recalls, interpolate_precision(match_detections(boxes, objects), recalls))
        for version, boxes in detections.items()
    }
    axes = {"xlabel": "recall", "ylabel": "precision", "xlim": (0, 1), "ylim": (0, 1.02)}
    return chart(f"{name}: precision, where higher is better", lines, **axes)


def _plot_miss_rate(
    detections: Mapping[str, BoxTable], objects: BoxTable, image_count: int, name: str
) -> Figure:
    fppi = np.logspace(-2, 1, _CURVE_POINT_COUNT)
    lines = {
        version: (fppi, compute_miss_rates(boxes, objects, image_count, name, fppi=fppi))
        for version, boxes in detections.items()
    }
    axes = {"xlabel": "false positives per image", "ylabel": "miss rate", "ylim": (0, 1.02)}
    return chart(f"{name}: miss rate, where lower is better", lines, xscale="log", **axes)


def _classify_at_best_f1(matching: Matching) -> tuple[float, dict[str, BoxTable]]:
    """Return the score threshold with the highest F1, and the boxes of each colour at it."""
    scores, true_positives = matching.detections.scores, matching.true_positives
    assert scores is not None
    f1 = np.cumsum(true_positives) / (np.arange(1, len(scores) + 1) + matching.object_count)
    threshold = float(scores[f1.argmax()]) if true_positives.any() else 0.5
    kept, unmatched = scores >= threshold, ~matching.ground_truth.ignored
    unmatched[matching.object_indices[kept & true_positives]] = False
    return threshold, {
        _TRUE_POSITIVE: matching.detections.select(kept & true_positives),
        _FALSE_POSITIVE: matching.detections.select(kept & ~true_positives),
        _FALSE_NEGATIVE: matching.ground_truth.select(unmatched),
    }


def build_error_section(
    detections: Dataset, ground_truth: Dataset, title: str = "Where it still fails"
) -> Section:
    """Return each class's error counts, and the images with most errors, for an aligned pair."""
    all_objects = BoxTable.of(ground_truth.samples)
    rows: list[list[object]] = [
        ["class", "score threshold", "true positives", "false positives", "false negatives"]
    ]
    layers = [(IGNORED_COLOUR, "", all_objects.select(all_objects.ignored))]
    error_counts = np.zeros(len(ground_truth), int)
    for label, boxes, objects in split_by_class(BoxTable.of(detections.samples), all_objects):
        threshold, by_colour = _classify_at_best_f1(match_detections(boxes, objects))
        name = ground_truth.classes[label]
        rows.append([name, f"{threshold:.2f}", *map(len, by_colour.values())])
        caption = name if len(ground_truth.classes) > 1 else ""
        layers += [(colour, caption, table) for colour, table in by_colour.items()]
        for colour in (_FALSE_POSITIVE, _FALSE_NEGATIVE):
            np.add.at(error_counts, by_colour[colour].images, 1)

    images: list[Figure] = []
    worst_first = np.argsort(-error_counts, kind="stable")[: np.count_nonzero(error_counts)]
    for index in worst_first[: 10 * _MAX_IMAGES].tolist():
        sample = ground_truth.samples[index]
        if len(images) == _MAX_IMAGES or not sample.path.is_file():
            continue
        overlays: list[Mark] = [
            (box, colour, caption)
            for colour, caption, table in layers
            for box in table.boxes[table.images == index].tolist()
        ]
        try:
            images.append(photo(sample, f"{sample.name}: {error_counts[index]} wrong", overlays))
        except AcclimateError as error:
            log.warning("%s; it is left out of the report", error)

    text = "Each class uses the score threshold that gives its highest F1. "
    if images:
        text += "These images have the most errors."
    elif error_counts.any():
        text += "The files of the images with most errors are missing or cannot be decoded."
    else:
        text += "No image has an error."
    return Section(title, text, rows, key=_LEGEND if images else None, pictures=images)
