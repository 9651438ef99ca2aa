"""Keep a job's process-wide state apart from that of the program that calls it."""

import os
import random
import threading
from collections.abc import Iterator, MutableMapping
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from accelerate.state import AcceleratorState, GradientState, PartialState

_mutex = threading.Lock()
_job_count = 0
_saved_state = ExitStack()


@contextmanager
def preserve_random_state() -> Iterator[None]:
    """Restore the global generators of `random`, NumPy and torch after the block."""
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        with torch.random.fork_rng(range(torch.cuda.device_count()), device_type="cuda"):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002


@contextmanager
def isolate_process_state() -> Iterator[None]:
    """Hide the caller's accelerate state from the block, and undo the block's global changes.

    Those are the random states, the environment, torch's thread count and accelerate's singletons.
    If jobs overlap on several threads, the first saves the state and the last restores it. A
    `torch.distributed` process group stays initialized, for the next job to use.
    """
    global _job_count
    with _mutex:
        if not _job_count:
            _save_process_state(_saved_state)
        _job_count += 1
    try:
        yield
    finally:
        with _mutex:
            _job_count -= 1
            if not _job_count:
                _saved_state.close()


def _save_process_state(stack: ExitStack) -> None:
    stack.enter_context(preserve_random_state())
    stack.callback(_restore_mapping, os.environ, dict(os.environ))
    stack.callback(_restore_thread_count, torch.get_num_threads())
    # Every Accelerator of a process shares these dictionaries, and the first fixes its precision.
    for singleton in (PartialState, AcceleratorState, GradientState):
        stack.callback(_restore_mapping, singleton._shared_state, dict(singleton._shared_state))
        singleton._shared_state.clear()


def _restore_mapping(mapping: MutableMapping[str, Any], saved: dict[str, Any]) -> None:
    for key in mapping.keys() - saved.keys():
        del mapping[key]
    mapping.update(saved)


def _restore_thread_count(thread_count: int) -> None:
    # The setter also turns off MKL's dynamic threading, so it is not called without need.
    if torch.get_num_threads() != thread_count:
        torch.set_num_threads(thread_count)
