"""Progress bars on stderr, drawn only where it is a terminal."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

Report = Callable[[str, int, int], None]

console = Console(stderr=True)


@contextmanager
def progress_bar() -> Iterator[Report]:
    """Yield `report(stage, done, total)`, which moves one bar through a job's stages."""
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
    )
    hidden = not console.is_terminal
    with Progress(
        *columns, console=console, transient=True, disable=hidden, redirect_stdout=False
    ) as bar:
        task = bar.add_task("", total=None)

        def report(stage: str, done: int, total: int) -> None:
            if stage != bar.tasks[0].description:
                bar.reset(task, description=stage)
            bar.update(task, completed=done, total=total)

        yield report


def track[T](items: Iterable[T], stage: str, total: int) -> Iterator[T]:
    """Yield `items` under a progress bar."""
    with progress_bar() as report:
        report(stage, 0, total)
        for done, item in enumerate(items, start=1):
            yield item
            report(stage, done, total)
