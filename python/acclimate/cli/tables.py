"""Results as tables on stdout."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text


def percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{100 * fraction:.1f}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """The first column holds names, which stay plain text whatever is in them."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for number, title in enumerate(header):
        table.add_column(title, justify="right" if number else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(escape_unprintable(str(cell))) for cell in row))
    Console().print(table)


def escape_unprintable(text: str) -> str:
    """Return `text`, as a Python literal if it has control characters."""
    return text if text.isprintable() else repr(text)
