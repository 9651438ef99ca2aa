"""What the benchmarks share: their data, their sizes and the form of a result."""

import sys
import zlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from acclimate import Dataset, read_dataset
from acclimate.cli.tables import print_table
from acclimate.data.images import open_sample
from acclimate.data.model import Pixels
from acclimate.demo.scenes import Domain, write_scenes
from acclimate.forest import ForestDetector
from benchmarks.measuring import Measured, measure

Row = dict[str, Any]
THREADS = (1, 2)


@dataclass(frozen=True)
class Table:
    title: str
    rows: list[Row]


def show(table: Table) -> None:
    def text(value: object) -> str:
        if isinstance(value, float):
            return f"{value:.0f}" if value >= 100 else f"{value:.3g}"
        return "-" if value is None else str(value)

    print(f"\n{table.title}", flush=True)
    header = list(dict.fromkeys(key for row in table.rows for key in row))
    print_table(header, ([text(row.get(key)) for key in header] for row in table.rows))


def peer(module: str) -> Any:
    """An optional library, or None."""
    try:
        return import_module(module)
    except ImportError as error:
        print(f"Leaving out {module}: {error}", file=sys.stderr)
        return None


@dataclass
class Bench:
    """`data` is laid out as docs/benchmarks.md says. Without it, drawn scenes stand in."""

    data: Path | None
    out: Path
    quick: bool = False
    _sets: dict[str, Dataset] = field(default_factory=dict)

    @property
    def trees(self) -> int:
        return 4 if self.quick else 100

    def draws(self, count: int) -> range:
        return range(2 if self.quick else count)

    def drawn(self, name: str, domain: Domain, count: int) -> Dataset:
        if name not in self._sets:
            count, seed = (10 if self.quick else count), zlib.crc32(name.encode())
            self._sets[name] = write_scenes(self.out / "scenes" / name, domain, count, seed)
        return self._sets[name].with_classes(["person"], warn=False)

    def split(self, name: str) -> Dataset:
        """A split such as `inria/train`. Drawn days stand in for INRIA, and nights for ETH."""
        if self.data is None:
            count = {"inria/train": 600, "eth/train": 30}.get(name, 100)
            return self.drawn(name, "night" if name.startswith("eth") else "day", count)
        if name not in self._sets:
            self._sets[name] = read_dataset(self.data / name)
        whole = self._sets[name]
        step = 1 + len(whole) // 20 if self.quick else 1
        return replace(whole, samples=whole.samples[::step])

    def title(self, name: str) -> str:
        if self.data is None:
            return "drawn nights" if name.startswith("eth") else "drawn days"
        return name

    def train(
        self, data: Dataset, seed: int = 0, threads: int = -1, compact: bool = True
    ) -> ForestDetector:
        size: dict[str, Any] = {"trees": 4, "rounds": 1} if self.quick else {}
        return ForestDetector.train(
            data, classes=None, seed=seed, n_jobs=threads, compact=compact, **size
        )

    @cached_property
    def people(self) -> Measured[ForestDetector]:
        """The default detector, trained on 2 threads."""
        data = self.split("inria/train")
        return measure(lambda: self.train(data, threads=2))

    def frames(self, width: int, height: int, count: int) -> list[Pixels]:
        """Street frames of a size, tiled so that people keep theirs."""
        frames = []
        samples = self.split("eth/test" if self.data else "inria/test").samples
        for sample in samples[:: max(1, len(samples) // count)][:count]:
            tile = open_sample(sample)
            if self.data is None:
                tile = tile.resize((640, 384), Image.Resampling.BILINEAR)
            repeats = (height // tile.height + 1, width // tile.width + 1, 1)
            frames.append(np.ascontiguousarray(np.tile(np.asarray(tile), repeats)[:height, :width]))
        return frames
