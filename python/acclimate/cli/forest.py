"""`acclimate forest`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from acclimate.cli.options import (
    AsJson,
    Check,
    CheckSplit,
    Classes,
    Confidence,
    Data,
    Overwrite,
    Renames,
    Seed,
    Threads,
    TrainingSplit,
    WithReport,
    command_group,
    read_check_option,
    renaming,
)
from acclimate.cli.read_options import PixelRangeOption, ReadOptions, add_read_options
from acclimate.cli.verdict import exit_with_verdict
from acclimate.errors import AcclimateError
from acclimate.outputs import Output, OutputKind, check_outputs

if TYPE_CHECKING:
    from acclimate.data import Dataset
    from acclimate.forest import ForestDetector

app = command_group("A forest of SVM experts for any CPU, adapted from a few labels.")

Out = Annotated[Path, typer.Option(help="The model file to write.")]


class Method(StrEnum):
    blend = "blend"
    node = "node"
    path = "path"
    tree = "tree"


@app.command()
@add_read_options
def train(
    data: Data,
    out: Out,
    split: TrainingSplit = None,
    classes: Classes = None,
    renames: Renames = None,
    confidence: Confidence = None,
    trees: Annotated[int | None, typer.Option(min=1, help="Trees for each class.")] = None,
    rounds: Annotated[int | None, typer.Option(min=0, help="Rounds of hard negatives.")] = None,
    seed: Seed = 0,
    threads: Threads = None,
    overwrite: Overwrite = False,
    *,
    read_options: ReadOptions,
) -> None:
    """Train a detector on labelled images."""
    from acclimate.forest import ForestDetector

    _check_before_reading([Output(out, OutputKind.FOREST)], [data])
    detector = ForestDetector.train(
        _read_labelled_data(data, split, classes, renames, confidence, read_options),
        trees=trees,
        rounds=rounds,
        seed=seed,
        n_jobs=threads or -1,
        out=out,
        overwrite=overwrite,
    )
    print(f"Trained on {', '.join(detector.classes)}: {out}")


@app.command()
@add_read_options
def adapt(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A forest detector or a kit.")],
    data: Data,
    out: Out,
    method: Annotated[
        Method | None, typer.Option(help="By default blend, or path for a kit.")
    ] = None,
    split: TrainingSplit = None,
    classes: Classes = None,
    renames: Renames = None,
    confidence: Confidence = None,
    check: Check = None,
    check_split: CheckSplit = None,
    report: WithReport = True,
    seed: Seed = 0,
    threads: Threads = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    *,
    read_options: ReadOptions,
) -> None:
    """Adapt a detector to a few labelled target images. No source data is needed.

    The exit status is 3 if the model is unchanged, and 4 if --check shows harm.
    """
    source = _load_detector(model)
    source.n_jobs = threads or -1
    method_name = method.value if method else source.default_method
    report_path = Path(f"{out}.html") if report else None
    outputs = [Output(out, OutputKind.FOREST), Output(report_path, OutputKind.REPORT)]
    _check_before_reading(outputs, [model, data, check])
    adapted = source.adapt(
        _read_labelled_data(data, split, classes, renames, confidence, read_options),
        method_name,
        seed=seed,
        out=out,
        report=report_path,
        check=read_check_option(check, check_split, renames, read_options),
        overwrite=overwrite,
    )
    assert adapted.verdict is not None
    title = f"Adapted by {method_name.title()}-Adapt"
    exit_with_verdict(adapted.verdict, out, report_path, as_json=as_json, title=title)


@app.command()
def kit(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A forest detector's file.")],
    out: Annotated[Path, typer.Option(help="The kit file to write.")],
    pixel_range: PixelRangeOption = None,
    overwrite: Overwrite = False,
) -> None:
    """Write only what Path-Adapt needs: a small file for a robot to ship with."""
    _load_detector(model).with_options(pixel_range=pixel_range).kit(out, overwrite=overwrite)
    print(f"Kit of {out.stat().st_size:,} bytes: {out}")


def _check_before_reading(outputs: list[Output], inputs: list[Path | None]) -> None:
    """Reject what --overwrite cannot allow. The engine checks again with the data's own files."""
    check_outputs(outputs, inputs, overwrite=True)


def _load_detector(path: Path) -> "ForestDetector":
    from acclimate.forest import ForestDetector, load_model

    model: object = load_model(path)
    if not isinstance(model, ForestDetector):
        raise AcclimateError(f"{path}: a classifier of arrays; use it from Python")
    return model


def _read_labelled_data(
    data: Path,
    split: str | None,
    classes: list[str] | None,
    renames: list[str] | None,
    confidence: float | None,
    read_options: ReadOptions,
) -> "Dataset":
    from acclimate.data import read_training_set

    return read_training_set(
        data,
        classes or None,
        split=split,
        rename=renaming(renames),
        confidence=confidence,
        **read_options.get_dataset_keywords(),
    )
