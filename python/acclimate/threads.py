"""How many threads the core gets."""

import os
from numbers import Integral

from acclimate.errors import AcclimateError

MAX_THREADS = 1024


def thread_count(n_jobs: int | None) -> int:
    """As in scikit-learn: None is one thread, -1 every core, and -2 all but one."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0 or n_jobs > MAX_THREADS:
        raise AcclimateError(f"n_jobs must be 1 to {MAX_THREADS}, or -1 for every core: {n_jobs!r}")
    if n_jobs > 0:
        return int(n_jobs)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, (cores or 1) + 1 + int(n_jobs))
