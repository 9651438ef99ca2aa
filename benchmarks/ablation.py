"""The deep paper's ablation on any pair of data sets: `python -m benchmarks.ablation --help`.

Every row is a run folder, so a stopped ablation resumes, and rows share the stages they have in
common.
"""

import json
import logging
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

import numpy as np
import typer

from acclimate import AcclimateError, Dataset, deep, detect, evaluate, read_images
from acclimate.allocator import reuse_freed_memory
from acclimate.data import DataLike, merged, read_training_set
from acclimate.data.model import evenly
from acclimate.deep.config import Config
from acclimate.deep.runs import TRANSLATED
from acclimate.files import write_bytes
from benchmarks.bench import Table, show
from benchmarks.measuring import hardware

Changes = dict[str, dict[str, Any]]

_RETINANET = "RetinaNet: "
_SHORT = "-short"
SHORT_STEPS = SHORT_IMAGES = 300


class Extent(StrEnum):
    headline = "headline"
    table = "table"
    variants = "variants"


@dataclass(frozen=True)
class Ablation:
    """One seed's rows. The labels of `target` reach only the row that is named for them."""

    source: Dataset
    target: Dataset
    config: Config
    out: Path
    short: bool

    def rows(self, extent: Extent) -> Iterator[tuple[str, Path]]:
        yield from self._bounds("faster-rcnn", "")
        yield "the default: Cycle-GAN + curriculum + labeller", (start := self._default())
        if extent == Extent.headline:
            return
        yield from self._table_4("faster-rcnn", "")
        if extent == Extent.table:
            return
        yield from self._bounds("retinanet", _RETINANET)
        yield from self._table_4("retinanet", _RETINANET)
        warm = start.with_name("cycle-gan")
        measures = ["random", "discriminator"]
        measures += ["regressor"] if self.config.curriculum.difficulty_scores else []
        for measure in measures:
            yield f"ranked by {measure}", self._self_train(warm, measure, True, difficulty=measure)
        for k in (2, 4, 5, 6, 7, 8, 9, 10):
            yield f"k = {k}", self._self_train(warm, f"k{k}", True, batches=k)

    def _bounds(self, detector: str, prefix: str) -> Iterator[tuple[str, Path]]:
        start = self._train(detector, "source", self.source)
        yield f"{prefix}source", start
        yield f"{prefix}source, as many steps", self._supervised(start, "longer", self.source)
        on_target = self._train(detector, "target", self.target)
        yield f"{prefix}target labels", self._supervised(on_target, "target-longer", self.target)

    def _default(self) -> Path:
        start = self._train("faster-rcnn", "source", self.source)
        return self._adapt(start, "default", [self.source], self.target, {})

    def _table_4(self, detector: str, prefix: str) -> Iterator[tuple[str, Path]]:
        start = self._train(detector, "source", self.source)
        yield f"{prefix}+ self-paced", self._self_train(start, "self-paced", False, batches=1)
        yield f"{prefix}+ curriculum", self._self_train(start, "curriculum", False)
        warm = self._warmed_up(start)
        yield f"{prefix}+ Cycle-GAN", warm
        for name, k in (("self-paced", 1), ("curriculum", self.config.curriculum.batches)):
            run = self._self_train(warm, f"cycle-gan-{name}", True, batches=k)
            yield f"{prefix}+ Cycle-GAN + {name}", run

    def _train(self, detector: str, name: str, data: Dataset) -> Path:
        run = self.out / detector / name
        deep.train(data, run, detector=detector, config=self.config.model_dump())
        return run

    def _translated(self) -> Path:
        return self.out / "faster-rcnn" / "default" / TRANSLATED

    def _supervised(self, start: Path, name: str, data: Dataset) -> Path:
        """The steps and schedule of adaptation, on `data` alone."""
        steps = self.config.curriculum.warmup_steps + self.config.curriculum.steps
        changes: Changes = {
            "translation": {"steps": 0},
            "curriculum": {"warmup_steps": steps, "steps": 0},
        }
        return self._adapt(start, name, [data], data, changes)

    def _warmed_up(self, start: Path) -> Path:
        changes: Changes = {"translation": {"steps": 0}, "curriculum": {"steps": 0}}
        sources: list[DataLike] = [self.source, self._translated()]
        return self._adapt(start, "cycle-gan", sources, self.target, changes)

    def _self_train(self, start: Path, name: str, translated: bool, **curriculum: Any) -> Path:
        target = self.target
        if self.short:
            name, curriculum["steps"] = name + _SHORT, SHORT_STEPS
            target = replace(target, samples=evenly(target.samples, SHORT_IMAGES))
        changes: Changes = {
            "translation": {"steps": 0},
            "labeller": {"steps": 0},
            "curriculum": {"warmup_steps": 0, **curriculum},
        }
        more = [self._translated()] if translated else []
        return self._adapt(start, name, [self.source, *more], target, changes)

    def _adapt(
        self, start: Path, name: str, sources: Sequence[DataLike], target: Dataset, changes: Changes
    ) -> Path:
        run, config = start.with_name(name), self._changed(changes)
        deep.adapt(start, sources, read_images(target), run, report=False, config=config)
        return run

    def _changed(self, changes: Changes) -> dict[str, Any]:
        settings = self.config.model_dump(exclude={"model"})
        return settings | {name: settings[name] | values for name, values in changes.items()}


def _ap50(run: Path, test: Dataset) -> float:
    found = run / "test-detections.json"
    if not found.is_file():
        detect(run, test, found)
    return 100 * evaluate(found, test).ap50


def _gap_closed(row: str, scores: dict[str, list[float]]) -> int | None:
    """Between the bounds of the row's own detector."""
    prefix = _RETINANET if row.startswith(_RETINANET) else ""
    names = f"{prefix}source, as many steps", row, f"{prefix}target labels"
    base, reached, top = (fmean(scores[name]) for name in names)
    return round(100 * (reached - base) / (top - base)) if top > base else None


def main(
    pair: Annotated[Path, typer.Argument(exists=True, help="A file such as those in pairs/.")],
    data: Annotated[
        Path, typer.Argument(exists=True, help="The folder that its paths start from.")
    ],
    out: Annotated[Path, typer.Option()] = Path("benchmark-output"),
    seeds: Annotated[int, typer.Option(min=1)] = 3,
    rows: Annotated[
        Extent, typer.Option(help="The default and its bounds, then Table 4, then its variants.")
    ] = Extent.table,
    short: Annotated[
        bool,
        typer.Option(
            "--short",
            help=f"Self-train Table 4 and its variants for {SHORT_STEPS} steps, "
            f"on at most {SHORT_IMAGES} target images.",
        ),
    ] = False,
) -> None:
    """Train and score each row of the ablation."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("acclimate").setLevel(logging.INFO)
    spec, folder = tomllib.loads(pair.read_text("utf-8-sig")), out / pair.stem

    def read(entry: dict[str, Any]) -> Dataset:
        options: dict[str, Any] = {key: entry.get(key) for key in ("split", "rename")}
        return read_training_set(data / entry["path"], spec.get("classes"), **options)

    source = merged([read(entry) for entry in spec["source"]])
    target, test = (read(spec[key]).with_classes(source.classes) for key in ("target", "test"))
    scores, cut_short = defaultdict(list), {}
    for seed in range(seeds):
        config = deep.resolve_config(spec["preset"], spec.get("config"), {"seed": seed})
        ablation = Ablation(source, target, config, folder / f"seed-{seed}", short)
        for name, run in ablation.rows(rows):
            scores[name].append(_ap50(run, test))
            cut_short[name] = run.name.endswith(_SHORT)

    table = [
        {
            "trained on": name,
            "AP50 %": float(np.mean(values)),
            "sd": float(np.std(values, ddof=1)) if seeds > 1 else None,
            # The bounds are not cut short, so a share of their gap would mislead.
            "gap closed %": None if cut_short[name] else _gap_closed(name, scores),
        }
        for name, values in scores.items()
    ]
    show(Table(f"{pair.stem}, mean of {seeds} seeds", table))
    results = {"hardware": hardware(), "short": short, "rows": table, "by_seed": scores}
    write_bytes(folder / "results.json", json.dumps(results, indent=1).encode())


if __name__ == "__main__":
    try:
        reuse_freed_memory()
        typer.run(main)
    except AcclimateError as error:
        raise SystemExit(f"error: {error}") from error
