"""Difficulty scoring beside vectorised NumPy and torch, and beside a plain copy of the boxes."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from acclimate import difficulty
from benchmarks.bench import Bench, Row, Table, peer
from benchmarks.measuring import race

_MEAN_BOXES = 20


def _by_numpy(boxes: Any, offsets: Any) -> Any:
    areas = (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])
    counts = np.diff(offsets)
    sums = np.add.reduceat(areas, np.minimum(offsets[:-1], len(areas) - 1))
    return np.where(counts > 0, counts * counts / sums, np.inf)


def _by_torch(torch: Any, boxes: Any, offsets: Any) -> Any:
    areas = (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])
    counts = offsets.diff()
    sums = torch.segment_reduce(areas, "sum", offsets=offsets, unsafe=True)
    return torch.where(counts > 0, counts * counts / sums, torch.inf)


def _offsets(count: int, images: int) -> Any:
    inner = np.sort(np.random.default_rng(0).integers(0, count, images - 1))
    return np.concatenate([[0], inner, [count]])


def _row(
    count: int, images: int, calls: dict[str, Callable[[], Any]], wait: Callable[[], Any]
) -> Row:
    """`calls` has acclimate, its peers, and a copy, which reads and writes each byte."""
    repeats = max(3, 2_000_000 // count)

    def repeated(call: Callable[[], Any]) -> None:
        for _ in range(repeats):
            call()
        wait()

    times = race({name: partial(repeated, call) for name, call in calls.items()}, 7)
    ours, copy = times["acclimate"], times.pop("copy")
    return {
        "boxes": count,
        "images": images,
        **{f"{name} µs": 1e6 * seconds / repeats for name, seconds in times.items()},
        "times faster": min(s for name, s in times.items() if name != "acclimate") / ours,
        "% of copy bandwidth": 100 * copy / (2 * ours),
    }


def _cpu_row(torch: Any, count: int, images: int) -> Row:
    boxes = np.random.default_rng(0).random((count, 4), np.float32) + np.array([0, 0, 1, 1], "f4")
    offsets, spare = _offsets(count, images), np.zeros_like(boxes)
    calls: dict[str, Callable[[], Any]] = {"copy": partial(np.copyto, spare, boxes)}
    if torch:
        calls["copy"] = partial(torch.from_numpy(spare).copy_, torch.from_numpy(boxes))
        calls["torch"] = partial(_by_torch, torch, *map(torch.from_numpy, (boxes, offsets)))
    # torch's threads spin for a while after a call, so the one-thread peer goes between.
    calls["NumPy"] = partial(_by_numpy, boxes, offsets)
    calls["acclimate"] = partial(difficulty, boxes, offsets)
    np.testing.assert_allclose(calls["acclimate"](), calls["NumPy"](), rtol=1e-3)
    return _row(count, images, calls, lambda: None)


def _gpu_row(torch: Any, count: int, images: int) -> Row:
    boxes = torch.rand(count, 4, device="cuda")
    boxes[:, 2:] += 1
    offsets = torch.from_numpy(_offsets(count, images)).cuda()
    calls: dict[str, Callable[[], Any]] = {
        "acclimate": partial(difficulty, boxes, offsets),
        "torch": partial(_by_torch, torch, boxes, offsets),
        "copy": partial(torch.empty_like(boxes).copy_, boxes),
    }
    torch.testing.assert_close(calls["acclimate"](), calls["torch"]().double(), rtol=1e-2, atol=0)
    return _row(count, images, calls, torch.cuda.synchronize)


def run(bench: Bench) -> Iterator[Table]:
    torch = peer("torch")
    counts = [10**power for power in range(3, 5 if bench.quick else 8)]
    cases = [(count, count // _MEAN_BOXES) for count in counts]
    cases += [(counts[-1], counts[-1] // 2), (counts[-1], 10)]
    yield Table("Difficulty on the CPU", [_cpu_row(torch, *case) for case in cases])
    if torch and torch.cuda.is_available():
        count = 10 ** (5 if bench.quick else 8)
        rows = [_gpu_row(torch, count, images) for images in (count // _MEAN_BOXES, 100)]
        yield Table(f"Difficulty on {torch.cuda.get_device_name()}", rows)
