"""The root command, `demo`, and the registration of every other command."""

from pathlib import Path
from typing import Annotated

import typer

import acclimate
from acclimate.allocator import reuse_freed_memory
from acclimate.cli import deep, detecting, evaluating, forest, inspecting
from acclimate.cli.options import Seed, command_group
from acclimate.cli.tables import percent, print_table

app = command_group("Move an object detector to a new camera, weather, style or simulator.")
app.add_typer(forest.app, name="forest")
app.add_typer(deep.app, name="deep")


def _print_version(requested: bool) -> None:
    if requested:
        print(acclimate.__version__)
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def demo(
    out: Annotated[Path, typer.Option(help="The directory for scenes, models and images.")] = Path(
        "demo-output"
    ),
    seed: Seed = 0,
) -> None:
    """Draw streets by day and on a foggy night, adapt both engines, and measure the gain."""
    from acclimate.demo import run_demo

    reuse_freed_memory()
    results = run_demo(out, seed=seed)
    print("AP50 in %, on held-out scenes:")
    rows = (
        (r.title, percent(r.source), percent(r.before), percent(r.after), f"{100 * r.gain:+.1f}")
        for r in results
    )
    print_table(("", "day", "night before", "night after", "gain"), rows)
    for result in results:
        print(f"Pictures: {result.picture}, and a report: {result.report}")


app.command()(inspecting.inspect)
app.command()(detecting.detect)
app.command()(evaluating.evaluate)
