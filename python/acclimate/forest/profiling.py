"""Where the core's time goes."""

from collections.abc import Iterator
from contextlib import contextmanager

from acclimate import _core


@contextmanager
def profile() -> Iterator[dict[str, float]]:
    """Yield a dictionary that, after the block, holds the seconds of each stage of the core.

    It covers the calls that this thread makes, summed over the threads that they use.
    """
    before, seconds = dict(_core.stage_seconds()), dict[str, float]()
    try:
        yield seconds
    finally:
        seconds.update((stage, now - before[stage]) for stage, now in _core.stage_seconds())
