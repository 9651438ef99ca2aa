"""Run benchmarks, print their tables, and keep them as JSON."""

import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from acclimate.files import write_bytes
from benchmarks import (
    deep_precision,
    deep_speed,
    detector,
    detector_transfer,
    difficulty,
    evaluation,
    robot,
    scaling,
    table_transfer,
    windows,
)
from benchmarks.bench import Bench, show
from benchmarks.measuring import hardware

BENCHMARKS = {
    "detector": detector.run,
    "windows": windows.run,
    "difficulty": difficulty.run,
    "deep-speed": deep_speed.run,
    "deep-precision": deep_precision.run,
    "evaluation": evaluation.run,
    "robot": robot.run,
    "scaling": scaling.run,
    "detector-transfer": detector_transfer.run,
    "table-transfer": table_transfer.run,
}


def main(
    data: Annotated[
        Path | None,
        typer.Argument(exists=True, file_okay=False, help="Without it, drawn scenes are used."),
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(help=f"One of {', '.join(BENCHMARKS)}. May be repeated.")
    ] = None,
    out: Annotated[Path, typer.Option(help="For results and pictures.")] = Path("benchmark-output"),
    quick: Annotated[bool, typer.Option("--quick", help="Tiny sizes, to try the suite.")] = False,
) -> None:
    """Measure time, peak memory and accuracy, beside whichever peers are installed."""
    if unknown := set(only or ()) - BENCHMARKS.keys():
        raise typer.BadParameter(f"{', '.join(unknown)}; choose from {', '.join(BENCHMARKS)}")
    logging.getLogger("acclimate").setLevel(logging.ERROR)
    bench, machine = Bench(data, out, quick), hardware()
    print(", ".join(f"{key}: {value}" for key, value in machine.items()))
    tables = []
    for name in only or BENCHMARKS:
        for table in BENCHMARKS[name](bench):
            show(table)
            tables.append({"benchmark": name, **asdict(table)})
            results = {"hardware": machine, "drawn": data is None, "quick": quick, "tables": tables}
            write_bytes(out / "results.json", json.dumps(results, indent=1).encode())
    print(f"\nResults: {out / 'results.json'}")


if __name__ == "__main__":
    typer.run(main)
