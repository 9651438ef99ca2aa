"""The example robot, built on the installed library and measured from outside its process."""

import os
import shlex
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from acclimate import Dataset, Detections, detect, evaluate
from acclimate.data.images import open_sample
from benchmarks.bench import Bench, Row, Table

ROOT = Path(__file__).parents[1]
BUDGETS_MB = (28, 16)
_SEARCH_PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])


def _run(*command: object, given: str = "") -> subprocess.CompletedProcess[str]:
    environment = os.environ | {"PATH": _SEARCH_PATH}
    words = list(map(str, command))
    done = subprocess.run(words, input=given, capture_output=True, text=True, env=environment)
    if done.returncode:
        raise RuntimeError(f"{shlex.join(words[:6])} failed:\n{done.stdout}{done.stderr}")
    return done


@dataclass(frozen=True)
class Ran:
    output: str
    seconds: float
    peak_mb: float | None


@dataclass(frozen=True)
class Robot:
    """examples/robot, as a user builds it."""

    folder: Path

    @classmethod
    def build(cls) -> "Robot":
        folder, library = ROOT / "build" / "robot", ROOT / "build" / "core"
        installed, program = folder / "installed", folder / "program"
        _run("cmake", "-S", ROOT, "-B", library, "-GNinja", f"-DPython_EXECUTABLE={sys.executable}")
        _run("cmake", "--build", library, "--target", "acclimate")
        _run("cmake", "--install", library, "--prefix", installed, "--strip")
        options = f"-DCMAKE_PREFIX_PATH={installed}", "-DCMAKE_BUILD_TYPE=Release"
        _run("cmake", "-S", ROOT / "examples" / "robot", "-B", program, "-GNinja", *options)
        _run("cmake", "--build", program)
        return cls(folder)

    @property
    def library(self) -> Path:
        return next(self.folder.glob("installed/lib*/libacclimate.so")).resolve()

    def adapt(self, model: Path, frames: Dataset, out: Path, budget_mb: float) -> Ran:
        lines = []
        for sample in frames.samples:
            boxes = np.column_stack([np.where(sample.ignored, -1, sample.labels), sample.boxes])
            lines.append(" ".join([f'"{sample.path}"', *(f"{v:.9g}" for v in boxes.flat)]))
        return self._timed("adapt", model, out, budget_mb, given="\n".join(lines))

    def detect(self, model: Path, frames: Dataset) -> tuple[Dataset, Ran]:
        ran = self._timed("detect", model, *(sample.path for sample in frames.samples))
        rows = defaultdict(list)
        for path, *numbers in map(shlex.split, ran.output.splitlines()):
            rows[path].append(numbers)
        found = []
        for sample in frames.samples:
            table = np.array(rows[str(sample.path)], float).reshape(-1, 6)
            said = Detections(table[:, 1:5], table[:, 5], table[:, 0].astype(int), frames.classes)
            found.append(sample.with_detections(said))
        return replace(frames, samples=found), ran

    def _timed(self, *arguments: object, given: str = "") -> Ran:
        # A child of this process would inherit its peak, so GNU time stands between.
        meter = ["time", "--format=%M"] if shutil.which("time") else []
        start = time.perf_counter()
        done = _run(*meter, self.folder / "program" / "robot", *arguments, given=given)
        peak = int(done.stderr) * 1024 / 1e6 if meter else None
        return Ran(done.stdout, time.perf_counter() - start, peak)


def as_ppm(data: Dataset, folder: Path) -> Dataset:
    """The same data, in files that the example reads."""
    folder.mkdir(parents=True, exist_ok=True)
    samples = [replace(s, path=folder / f"{i}.ppm") for i, s in enumerate(data.samples)]
    for original, copy in zip(data.samples, samples, strict=True):
        open_sample(original).save(copy.path)
    return replace(data, samples=samples)


def _miss_rate(found: Dataset, truth: Dataset) -> float | None:
    missed = evaluate(found, truth).miss_rate
    return None if missed is None else 100 * missed


def run(bench: Bench) -> Iterator[Table]:
    robot, folder = Robot.build(), bench.out / "robot"
    model, kit, exact = (folder / name for name in ("people.forest", "people.kit", "exact.forest"))
    bench.people.value.save(model)
    bench.people.value.kit().save(kit)
    bench.train(bench.split("inria/train"), compact=False).save(exact)
    test = bench.split("inria/test")
    sizes: list[Row] = [
        {"file": path.name, "KB": path.stat().st_size / 1e3}
        for path in (model, exact, kit, robot.library)
    ]
    for row, path in zip(sizes, (model, exact), strict=False):
        row["miss rate %"] = _miss_rate(detect(path, test), test)
    yield Table("Files", sizes)

    few, test = (as_ppm(bench.split(name), folder / name) for name in ("eth/train", "eth/test"))
    found, ran = robot.detect(model, test)
    rows: list[Row] = [
        {
            "work": f"detect in {len(test)} frames",
            "peak MB": ran.peak_mb,
            "seconds": ran.seconds,
            "miss rate %": _miss_rate(found, test),
        }
    ]
    cases = [(0, 1), *((budget, repeats) for budget in BUDGETS_MB for repeats in (1, 10))]
    for budget, repeats in cases[:2] if bench.quick else cases:
        runs, missed = [], []
        for draw in bench.draws(8 if repeats == 1 else 1):
            # The example has one seed, and the order of the frames changes its draws too.
            order = np.random.default_rng(draw).permutation(repeats * len(few)) % len(few)
            frames = replace(few, samples=[few.samples[i] for i in order.tolist()])
            runs.append(robot.adapt(kit, frames, folder / "adapted.forest", budget))
            missed.append(_miss_rate(robot.detect(folder / "adapted.forest", test)[0], test) or 0)
        rows.append(
            {
                "work": f"Path-Adapt, {len(frames)} frames",
                "budget MB": budget or None,
                "frames kept": runs[0].output.split()[2],
                "peak MB": max(ran.peak_mb or 0 for ran in runs) or None,
                "seconds": float(np.median([ran.seconds for ran in runs])),
                "miss rate %": float(np.mean(missed)),
                "sd": float(np.std(missed, ddof=1)) if len(missed) > 1 else None,
            }
        )
    yield Table(f"The example robot on {bench.title('eth/train')}, one thread", rows)
