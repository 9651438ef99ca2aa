"""Pictures of boxes."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path

from PIL import Image, ImageDraw

from acclimate.data.images import open_sample
from acclimate.data.model import Dataset, Sample, evenly
from acclimate.errors import AcclimateError
from acclimate.files import PathLike, write_atomically

# A box, its colour and its caption.
Mark = tuple[Sequence[float], str, str]

IGNORED_COLOUR = "#9e9e9e"
_COLOURS = ("#00e676", "#ffd600", "#00b0ff", "#ff4081", "#ff9100", "#b388ff")
_SHEET_IMAGES, _SHEET_COLUMNS, _TILE, _CAPTION = 24, 4, 400, 18


def marks_of(sample: Sample, classes: Sequence[str]) -> list[Mark]:
    """Grey is for ignored regions. Captions name the class only if there are several."""
    marks: list[Mark] = []
    for i, (box, label) in enumerate(zip(sample.boxes.tolist(), sample.labels, strict=True)):
        if sample.ignored[i]:
            marks.append((box, IGNORED_COLOUR, ""))
            continue
        words = [classes[label]] if len(classes) > 1 else []
        words += [] if sample.scores is None else [f"{sample.scores[i]:.2f}"]
        marks.append((box, _COLOURS[label % len(_COLOURS)], " ".join(words)))
    return marks


def picture(
    sample: Sample, marks: Iterable[Mark] = (), longer_side: int | None = None
) -> Image.Image:
    """The sample's image with the marks on it, scaled first so that lines stay sharp."""
    image = open_sample(sample)
    scale = longer_side / max(image.size) if longer_side else 1
    image = image.resize((max(1, round(image.width * scale)), max(1, round(image.height * scale))))
    pen, size = ImageDraw.Draw(image), max(11, max(image.size) // 80)
    for box, colour, caption in marks:
        left, top, right, bottom = (scale * corner for corner in box)
        pen.rectangle((left, top, right, bottom), outline=colour, width=max(2, size // 6))
        corner = (max(left, 0), max(top - size - 3, 0))
        pen.text(corner, caption, colour, font_size=size, stroke_width=1, stroke_fill="black")
    return image


def write_contact_sheet(dataset: Dataset, path: PathLike) -> None:
    """Images from all through the data set, with their boxes and names."""
    if Path(path).suffix.lower() not in (".jpg", ".jpeg", ".png"):
        raise AcclimateError(f"{path}: a contact sheet's name must end in .jpg or .png")
    shown = evenly([sample for sample in dataset.samples if sample.path.is_file()], _SHEET_IMAGES)
    if not shown:
        raise AcclimateError(
            f"{dataset.origin}: none of its images was found, so none can be drawn"
        )
    tiles = [picture(sample, marks_of(sample, dataset.classes), _TILE - 6) for sample in shown]
    height = max(tile.height for tile in tiles) + _CAPTION + 6
    size = (
        _TILE * min(len(tiles), _SHEET_COLUMNS),
        height * math.ceil(len(tiles) / _SHEET_COLUMNS),
    )
    sheet = Image.new("RGB", size, "white")
    for place, (sample, tile) in enumerate(zip(shown, tiles, strict=True)):
        row, column = divmod(place, _SHEET_COLUMNS)
        ImageDraw.Draw(sheet).text(
            (column * _TILE + 3, row * height + 3), sample.name[-55:], "black", font_size=12
        )
        sheet.paste(tile, (column * _TILE + 3, row * height + _CAPTION))
    with write_atomically(path) as temporary:
        sheet.save(temporary, quality=90)
