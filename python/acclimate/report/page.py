"""The parts of an HTML page. Every string in them is plain text, which the template escapes."""

import base64
import io
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from acclimate.data import Sample
from acclimate.data.drawing import Mark, picture
from acclimate.files import PathLike, write_bytes

_IMAGE_SIDE = 640
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "", "text.parse_math": False, "font.size": 9}


@dataclass(frozen=True)
class Figure:
    """An image, embedded as a data URL."""

    url: str
    caption: str


@dataclass(frozen=True)
class Cell:
    """A table cell that is coloured by the outcome `style`."""

    text: str
    style: str


@dataclass(frozen=True)
class Section:
    """`table` starts with its header. `key` gives the meaning of each colour."""

    title: str
    text: str = ""
    table: Sequence[Sequence[object]] = ()
    charts: Sequence[Figure] = ()
    key: Mapping[str, str] | None = None
    pictures: Sequence[Figure] = ()
    columns: int = 2


def _embed_image(content: io.BytesIO, subtype: str, caption: str) -> Figure:
    return Figure(
        f"data:image/{subtype};base64,{base64.b64encode(content.getvalue()).decode()}", caption
    )


def photo(sample: Sample, caption: str, marks: Iterable[Mark] = ()) -> Figure:
    """Return the image of `sample`, decoded with its pixel range, with `marks` handles on it."""
    content = io.BytesIO()
    picture(sample, marks, _IMAGE_SIDE).save(content, "JPEG", quality=85, subsampling=0)
    return _embed_image(content, "jpeg", caption)


def chart(caption: str, lines: Mapping[str, tuple[ArrayLike, ArrayLike]], **axes: Any) -> Figure:
    """Return a plot of (x, y) `lines`. `axes` are matplotlib properties, such as yscale."""
    import matplotlib
    import matplotlib.figure

    content = io.BytesIO()
    # The browser draws the text, so warnings on missing glyphs do not apply.
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):  # type: ignore[arg-type]
        figure = matplotlib.figure.Figure((3.8, 2.8))
        plot = figure.add_axes((0.16, 0.16, 0.8, 0.8))
        handles = [plot.plot(x, y, linewidth=1.4)[0] for x, y in lines.values()]
        plot.set(**axes)
        for name, axis in (("xscale", plot.xaxis), ("yscale", plot.yaxis)):
            if axes.get(name) == "log":
                axis.set_major_formatter("{x:g}")
                axis.set_minor_formatter("")
        plot.grid(alpha=0.25)
        plot.spines[["top", "right"]].set_visible(False)
        plot.legend(handles, [f" {name[:30]}" for name in lines], fontsize=8, framealpha=0.7)
        figure.savefig(content, format="svg", metadata={"Date": None, "Creator": None})
    return _embed_image(content, "svg+xml", caption)


def write_page(
    path: PathLike,
    title: str,
    summary: str,
    sections: Sequence[Section],
    outcome: str = "",
    notes: Sequence[str] = (),
) -> None:
    """Write a page that starts with `summary` and `notes`, in the colour of `outcome`."""
    import jinja2

    loader = jinja2.PackageLoader("acclimate.report", ".")
    template = jinja2.Environment(loader=loader, autoescape=True).get_template("page.html")
    page = template.render(
        title=title, summary=summary, sections=sections, outcome=outcome, notes=notes
    )
    write_bytes(path, page.encode(errors="backslashreplace"))
