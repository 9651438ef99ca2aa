"""Time, peak memory, and the machine that they were measured on."""

import os
import platform
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import acclimate
from acclimate import _core
from acclimate.forest import profile

_PROCESS = Path("/proc/self")


@dataclass(frozen=True)
class Measured[T]:
    """`peak_mb` is the whole process's peak resident memory during the call, on Linux."""

    value: T
    seconds: float
    peak_mb: float | None
    stages: dict[str, float]


def _field(path: Path, name: str) -> str | None:
    found = re.search(rf"^{name}\s*:\s*(.*)", path.read_text(), re.M) if path.exists() else None
    return found[1] if found else None


def measure[T](call: Callable[[], T]) -> Measured[T]:
    if _PROCESS.exists():
        (_PROCESS / "clear_refs").write_text("5")  # resets the peak
    with profile() as stages:
        start = time.perf_counter()
        value = call()
        seconds = time.perf_counter() - start
    peak = _field(_PROCESS / "status", "VmHWM")
    return Measured(value, seconds, int(peak.split()[0]) / 1024 if peak else None, stages)


def race(calls: Mapping[str, Callable[[], Any]], repeats: int) -> dict[str, float]:
    """Each call's median seconds after a warm-up. They take turns, so noise falls on all alike."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(repeats + 1):
        for name, call in calls.items():
            start = time.perf_counter()
            call()
            times[name].append(time.perf_counter() - start)
    return {name: median(seconds[1:]) for name, seconds in times.items()}


def hardware() -> dict[str, Any]:
    return {
        "cpu": _field(Path("/proc/cpuinfo"), "model name") or platform.processor(),
        "cores": os.cpu_count(),
        "simd": _core.simd_level(),
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
        "acclimate": acclimate.__version__,
    }
