"""`acclimate deep`."""

from collections.abc import Sequence
from enum import StrEnum
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import acclimate
from acclimate.allocator import reuse_freed_memory
from acclimate.cli.options import (
    DATA_HELP,
    IMAGES_HELP,
    AsJson,
    Check,
    CheckSplit,
    Classes,
    Confidence,
    Network,
    Overwrite,
    Renames,
    TrainingSplit,
    WithReport,
    command_group,
    read_check_option,
    renaming,
)
from acclimate.cli.read_options import ReadOptions, add_read_options
from acclimate.cli.tables import print_table
from acclimate.cli.verdict import exit_with_verdict
from acclimate.errors import AcclimateError
from acclimate.outputs import Output, OutputKind, check_outputs
from acclimate.references import get_reference_file, resolve_function

if TYPE_CHECKING:
    from acclimate.deep import DeepDetector

app = command_group("Faster R-CNN or RetinaNet, adapted on unlabelled images.")

_SOURCE = f"The labelled source. {DATA_HELP}"
_TARGET = typer.Option(metavar="IMAGES", help=f"The new domain. {IMAGES_HELP}")
NewRun = Annotated[
    Path, typer.Option(metavar="RUN", help="The run directory to make or to resume.")
]
Preset = Annotated[
    str | None, typer.Option(help="cpu, gpu or paper. By default the hardware picks.")
]
TargetSplit = Annotated[str | None, typer.Option(metavar="NAME", help="The split of --target.")]
ConfigFile = Annotated[Path | None, typer.Option(help="A TOML file laid over the preset.")]
ConfigSeed = Annotated[int | None, typer.Option(min=0, help="Overrides the config's seed.")]
Scale = Annotated[
    float | None,
    typer.Option(
        min=0, help="Resize frames by this factor. By default it follows the objects' sizes."
    ),
]
MaxDetections = Annotated[
    int | None,
    typer.Option(min=1, help="The limit for each image. By default it follows the data."),
]


class Architecture(StrEnum):
    faster_rcnn = "faster-rcnn"
    retinanet = "retinanet"


def load_run(run: Path, network: str | None) -> "DeepDetector":
    """The run's detector, in the user's own network if `--network` names one."""
    from acclimate.deep import DeepDetector

    return DeepDetector.load(run, resolve_function(network)() if network else None)


@app.command()
@add_read_options
def train(
    data: Annotated[list[Path], typer.Argument(metavar="DATA...", help=DATA_HELP)],
    out: NewRun,
    split: TrainingSplit = None,
    classes: Classes = None,
    renames: Renames = None,
    confidence: Confidence = None,
    detector: Annotated[Architecture | None, typer.Option(help="By default faster-rcnn.")] = None,
    scale: Scale = None,
    max_detections: MaxDetections = None,
    preset: Preset = None,
    config: ConfigFile = None,
    seed: ConfigSeed = None,
    *,
    read_options: ReadOptions,
) -> None:
    """Train a detector on labelled images."""
    _check_paths(Output(out, OutputKind.RUN_DIRECTORY), [*data, config])
    dataset = _read_sources(data, split, classes, renames, confidence, read_options)
    from acclimate import deep
    from acclimate.deep import hardware

    reuse_freed_memory()
    trained = deep.train(
        dataset,
        out,
        detector=detector.value if detector else None,
        scale=scale,
        max_detections=max_detections,
        preset=preset,
        config=config,
        seed=seed,
    )
    if hardware.is_main_process():
        print(f"Trained on {', '.join(trained.classes)}: {out}")


@app.command()
@add_read_options
def translate(
    source: Annotated[Path, typer.Option(metavar="DATA", help=_SOURCE)],
    out: Annotated[
        Path, typer.Option(metavar="DATA2", help="The data set directory to make or to resume.")
    ],
    target: Annotated[Path | None, _TARGET] = None,
    split: TrainingSplit = None,
    classes: Classes = None,
    renames: Renames = None,
    target_split: TargetSplit = None,
    generator: Annotated[
        Path | None,
        typer.Option(
            help="In place of --target: an earlier generator.safetensors, or a Cycle-GAN .pth file."
        ),
    ] = None,
    preset: Preset = None,
    config: ConfigFile = None,
    seed: ConfigSeed = None,
    *,
    read_options: ReadOptions,
) -> None:
    """Translate the source into the target's style with a Cycle-GAN, keeping its labels."""
    _check_paths(Output(out, OutputKind.RUN_DIRECTORY), [source, target, generator, config])
    source_set = acclimate.read_dataset(
        source,
        classes or None,
        split=split,
        rename=renaming(renames),
        training=True,
        **read_options.get_dataset_keywords(),
    )
    target_set = target and acclimate.read_images(
        target, split=target_split, **read_options.get_image_keywords()
    )
    from acclimate import deep
    from acclimate.deep import hardware

    reuse_freed_memory()
    translated = deep.translate(
        source_set, target_set, out, generator=generator, preset=preset, config=config, seed=seed
    )
    if hardware.is_main_process():
        print(f"Translated {len(translated)} images: {out}")


@app.command()
@add_read_options
def adapt(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="The run that `deep train` made.")],
    source: Annotated[list[Path], typer.Option(metavar="DATA", help=f"{_SOURCE} May be repeated.")],
    target: Annotated[Path, _TARGET],
    out: NewRun,
    split: TrainingSplit = None,
    classes: Classes = None,
    renames: Renames = None,
    confidence: Confidence = None,
    target_split: TargetSplit = None,
    check: Check = None,
    check_split: CheckSplit = None,
    report: WithReport = True,
    as_json: AsJson = False,
    scale: Scale = None,
    max_detections: MaxDetections = None,
    network: Network = None,
    preset: Preset = None,
    config: ConfigFile = None,
    seed: ConfigSeed = None,
    *,
    read_options: ReadOptions,
) -> None:
    """Adapt a run to unlabelled images: Cycle-GAN, then curriculum self-paced learning."""
    inputs = [run, *source, target, check, config, get_reference_file(network)]
    _check_paths(Output(out, OutputKind.RUN_DIRECTORY), inputs)
    source_set = _read_sources(source, split, classes, renames, confidence, read_options)
    target_set = acclimate.read_images(
        target, split=target_split, **read_options.get_image_keywords()
    )
    check_set = read_check_option(check, check_split, renames, read_options)
    from acclimate import deep
    from acclimate.deep import hardware, runs

    reuse_freed_memory()
    adapted = deep.adapt(
        load_run(run, network),
        source_set,
        target_set,
        out,
        check=check_set,
        report=report,
        scale=scale,
        max_detections=max_detections,
        preset=preset,
        config=config,
        seed=seed,
    )
    # The other processes exit with 0, or the launcher would kill this one during its report.
    if hardware.is_main_process():
        assert adapted.verdict is not None
        report_path = out / runs.REPORT if report else None
        exit_with_verdict(adapted.verdict, out, report_path, as_json=as_json)


@app.command()
def export(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A finished run directory.")],
    out: Annotated[Path, typer.Option(metavar="MODEL.onnx", help="The ONNX file to write.")],
    images: Annotated[
        Path | None,
        typer.Option(
            "--images",
            metavar="IMAGES",
            help="Frames to verify the export on. By default, synthetic ones.",
        ),
    ] = None,
    scale: Scale = None,
    max_detections: MaxDetections = None,
    network: Network = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a detector as ONNX, with its class names and preprocessing inside."""
    _check_paths(
        Output(out, OutputKind.ONNX), [run, images, get_reference_file(network)], overwrite
    )
    from acclimate import deep

    deep.export(
        run,
        out,
        images=images,
        scale=scale,
        max_detections=max_detections,
        overwrite=overwrite,
        network=resolve_function(network)() if network else None,
    )
    print(f"Exported: {out}")


@app.command("import")
def import_detector(
    network: Annotated[
        str,
        typer.Argument(
            metavar="FILE.py:NAME", help="A function that returns your detector, with its weights."
        ),
    ],
    classes: Annotated[
        list[str], typer.Option("--class", help="The names of labels 1, 2, ... in turn.")
    ],
    out: Annotated[Path, typer.Option(metavar="RUN", help="The run directory to make.")],
) -> None:
    """Make a run of a trained detector that follows torchvision's calling convention."""
    _check_paths(Output(out, OutputKind.NEW_DIRECTORY), [get_reference_file(network)])
    from acclimate import deep
    from acclimate.deep import custom

    detector = deep.DeepDetector.wrap(resolve_function(network)(), classes)
    custom.check_calling_convention(detector.network, len(classes))
    detector.save(out)
    print(f"Imported: {out}")


@app.command()
def inception_score(
    directories: Annotated[list[Path], typer.Argument(metavar="IMAGES...", help=IMAGES_HELP)],
    splits: Annotated[int, typer.Option(min=1, help="The score is a mean over this many.")] = 5,
) -> None:
    """Compare real and translated images by their Inception Score."""
    _check_paths(None, directories)
    from acclimate import deep

    scores = [deep.inception_score(directory, splits=splits) for directory in directories]
    print(f"Weights: timm's {scores[0].weights}")
    rows = (
        (directory, score.images, f"{score.mean:.2f}", f"{score.deviation:.2f}")
        for directory, score in zip(directories, scores, strict=True)
    )
    print_table(("directory", "images", "score", "deviation"), rows)


def _check_paths(
    output: Output | None, inputs: Sequence[Path | None], overwrite: bool = False
) -> None:
    """Reject a wrong path before the data is read and torch is imported, which take seconds."""
    if find_spec("torch") is None:
        import_module("acclimate.deep")  # raises the error that names the extra to install
    for path in inputs:
        if path is not None and not path.exists():
            raise AcclimateError(f"{path}: no such file or directory")
    check_outputs([output] if output else [], inputs, overwrite=overwrite)


def _read_sources(
    paths: list[Path],
    split: str | None,
    classes: list[str] | None,
    renames: list[str] | None,
    confidence: float | None,
    read_options: ReadOptions,
) -> "acclimate.Dataset":
    from acclimate.data import merged, read_training_set

    keywords = read_options.get_dataset_keywords()
    whole = merged(
        [read_training_set(p, split=split, confidence=confidence, **keywords) for p in paths]
    )
    return read_training_set(whole, classes or None, rename=renaming(renames))
