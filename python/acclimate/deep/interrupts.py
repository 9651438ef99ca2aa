"""Stop a job on SIGINT or SIGTERM without losing a training step.

A signal stops the job at once, except inside `defer_interrupts`, whose block polls
`get_pending_signal` and saves a checkpoint first. Python delivers signals to the main thread only,
so on any other thread these functions do nothing.
"""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import NoReturn

from acclimate.deep.checkpoints import CHECKPOINT
from acclimate.deep.hardware import is_main_process

log = logging.getLogger(__name__)

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class _ThreadState(threading.local):
    pending_signal = 0
    is_deferring = False


_state = _ThreadState()


def get_pending_signal() -> int:
    """Return the number of the signal that is stopping this thread's job, or 0."""
    return _state.pending_signal


def raise_interrupt(signal_number: int) -> NoReturn:
    """Stop the job as `signal_number` does, which another process may have received."""
    _state.pending_signal = signal_number
    raise KeyboardInterrupt


def _handle_signal(signal_number: int, _frame: FrameType | None) -> None:
    # Launchers forward a signal that the whole process group already got. Ignore the repeats.
    if not _state.pending_signal:
        _state.pending_signal = signal_number
        if not _state.is_deferring:
            raise KeyboardInterrupt


@contextmanager
def defer_interrupts() -> Iterator[None]:
    """Record a signal instead of raising it, until the block ends."""
    _state.is_deferring = True
    try:
        yield
    finally:
        _state.is_deferring = False
    if _state.pending_signal:
        raise KeyboardInterrupt


def ignore_interrupts(_worker_index: int) -> None:
    """Keep a loader worker alive when its process group is signalled, until the step is saved."""
    for signal_number in _SIGNALS:
        signal.signal(signal_number, signal.SIG_IGN)


@contextmanager
def handle_interrupts(run: Path) -> Iterator[None]:
    """Install the signal handlers for a job that checkpoints into `run`, and then restore them.

    After a signal, one line is logged and the caller's own handler, if any, is called.

    Raises:
        KeyboardInterrupt: SIGINT stopped the job.
        SystemExit: SIGTERM stopped the job. The status is 143.
    """
    previous_handlers = {}
    try:
        if threading.current_thread() is threading.main_thread():
            for number in _SIGNALS:
                # None is a handler that Python did not install, and cannot restore.
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    previous_handlers[number] = signal.signal(number, _handle_signal)
        yield
    except (KeyboardInterrupt, RuntimeError):  # a collective fails if a peer stops first
        if not _state.pending_signal:
            raise
        if is_main_process():
            saved = f"; the checkpoint is {run / CHECKPOINT}" if (run / CHECKPOINT).exists() else ""
            name = signal.Signals(_state.pending_signal).name
            log.warning("Stopped by %s%s. Repeat the command to resume", name, saved)
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
        received, _state.pending_signal = _state.pending_signal, 0
    if received:
        if callable(handler := previous_handlers.get(signal.Signals(received))):
            handler(received, None)
        raise KeyboardInterrupt if received == signal.SIGINT else SystemExit(128 + received)
