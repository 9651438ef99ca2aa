"""The CSV file of per-image difficulty scores that the regressor is fitted on."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from acclimate.data import Sample
from acclimate.deep.config import Config
from acclimate.errors import AcclimateError

_COLUMNS = ("image", "score")
_DELIMITERS = ",;\t|"
_GROUPED_BY_COMMA = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
# A thousands separator that cannot be a decimal one: a space, or one before a different separator.
_THOUSANDS_SEPARATOR = re.compile(r"(?<=\d)(?: |,(?=[\d,]+\.)|\.(?=[\d.]+,))(?=\d{3}\b)")


class _Header(NamedTuple):
    line_number: int
    delimiter: str
    columns: list[str]


def read_difficulty_scores(config: Config) -> tuple[list[Sample], list[float]]:
    """Read `curriculum.difficulty_scores`, whose `image` paths are relative to the file.

    Returns:
        One sample and one score for each row.

    Raises:
        AcclimateError: The setting is empty, or the file is invalid. The message names the line.
    """
    if not config.curriculum.difficulty_scores:
        raise AcclimateError("the regressor needs curriculum.difficulty_scores: a CSV file")
    path = Path(config.curriculum.difficulty_scores)
    try:
        lines = io.StringIO(path.read_text(encoding="utf-8-sig")).readlines()
        header = _find_header(lines, path)
        rows = list(_read_rows(lines, header, path))
    except (OSError, UnicodeError, csv.Error) as error:
        raise AcclimateError(f"{path}: cannot read it as a UTF-8 CSV file: {error}") from error
    has_decimal_comma = _has_decimal_comma([text for _, _, text in rows], header.delimiter)
    samples, scores = [], []
    for location, name, text in rows:
        image_path = path.parent / name.replace("\\", "/")
        if not image_path.is_file():
            raise AcclimateError(f"{location}: no image {name!r}, relative to the CSV file")
        samples.append(Sample(name, image_path, 0, 0))
        scores.append(_parse_score(text, has_decimal_comma, location))
    if len(set(scores)) < 2:
        raise AcclimateError(f"{path}: the regressor needs at least two different scores")
    return samples, scores


def _find_header(lines: list[str], path: Path) -> _Header:
    """Return the first line that names both columns, under any delimiter."""
    for line_number, line in enumerate(lines, start=1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            columns = [cell.strip().casefold() for cell in cells]
            if all(columns.count(column) == 1 for column in _COLUMNS):
                return _Header(line_number, delimiter, columns)
    raise AcclimateError(f"{path}: needs a header with one column named image and one named score")


def _read_rows(lines: list[str], header: _Header, path: Path) -> Iterator[tuple[str, str, str]]:
    """Yield the location, image and score text of each non-empty row below `header`."""
    body = lines[header.line_number :]
    reader = csv.reader(body, delimiter=header.delimiter, skipinitialspace=True)
    for row in reader:
        location = f"{path}: line {header.line_number + reader.line_num}"
        cells = [cell.strip() for cell in row]
        if any(cell for cell, column in zip_longest(cells, header.columns) if column is None):
            raise AcclimateError(
                f"{location}: {len(cells)} fields, but the header has {len(header.columns)}; "
                f"quote a value that contains {header.delimiter!r}"
            )
        if any(cells):
            record = dict(zip(header.columns, cells, strict=False))
            yield location, record.get("image", ""), _normalize_number(record.get("score", ""))


def _normalize_number(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    return _THOUSANDS_SEPARATOR.sub("", text)


def _has_decimal_comma(texts: list[str], delimiter: str) -> bool:
    """Return whether the commas in the scores `texts` cannot be thousands separators."""
    if any("." in text for text in texts):
        return False
    is_ungrouped = any("," in text and not _GROUPED_BY_COMMA.fullmatch(text) for text in texts)
    # If every score has a comma, the two readings differ by a factor, and rank alike.
    return delimiter == ";" or is_ungrouped or all("," in text for text in texts)


def _parse_score(text: str, has_decimal_comma: bool, location: str) -> float:
    try:
        score = float(text.replace(",", ".") if has_decimal_comma else text)
    except ValueError:
        score = math.nan
    if not math.isfinite(score):
        raise AcclimateError(
            f"{location}: the score {text!r} is not a plain finite number; "
            "write every score as 1234.5, or every score as 1234,5"
        )
    return score
