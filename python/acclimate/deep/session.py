"""What every stage of a job shares: the hardware, the random streams and the run directory."""

import copy
import logging
import sys
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.state import AcceleratorState
from accelerate.utils import broadcast_object_list, gather_object, send_to_device
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from acclimate.data import Dataset as Labels
from acclimate.data import write_coco
from acclimate.deep import interrupts, runs
from acclimate.deep.checkpoints import CHECKPOINT, State, read_checkpoint, write_checkpoint
from acclimate.deep.config import Config
from acclimate.deep.hardware import fast_precision
from acclimate.errors import AcclimateError
from acclimate.progress import track

MAX_BAD_STEPS = 20
_MAX_PARALLEL_BATCHES = 4
# Workers started any other way run the user's script again, and each imports torch.
_WORKER_START = "fork" if sys.platform == "linux" else None

log = logging.getLogger(__name__)


class _BatchDataset[T](Dataset[T]):
    """Step i's batch depends on the key and i alone, so loader workers do not change it."""

    def __init__(self, draw: Callable[[np.random.Generator], T], key: list[int]) -> None:
        self.draw, self.key = draw, key

    def __getitem__(self, step: int) -> T:
        return self.draw(np.random.default_rng([*self.key, step]))

    def __getitems__(self, steps: list[int]) -> list[T]:
        with ThreadPoolExecutor(len(steps)) as pool:
            return list(pool.map(self.__getitem__, steps))


class Session:
    """One job on one process of possibly many. `run` takes its metrics and checkpoints."""

    def __init__(self, config: Config, run: Path | None = None) -> None:
        self.config, self.run = config, run
        # accelerate keeps one state for the process, and rejects a second precision.
        precision = None if AcceleratorState._shared_state else fast_precision()
        self.accelerator = Accelerator(cpu=not torch.cuda.is_available(), mixed_precision=precision)
        self._bad_steps: dict[torch.optim.Optimizer, int] = {}
        torch.manual_seed(config.seed)
        self._resumed: State = {}

    @contextmanager
    def lock_directory(self, directory: Path) -> Iterator[None]:
        """Hold `runs.lock_directory` on the main process, for the whole job."""
        with ExitStack() as stack:
            self.on_main_process(lambda: stack.enter_context(runs.lock_directory(directory)))
            yield

    def open_if_finished(self, description: runs.Description) -> bool:
        """Return whether the run is finished, in which case it must match `description`."""
        run = self.run
        assert run is not None
        if not self.on_main_process(lambda: runs.is_finished(run)):
            return False
        self.on_main_process(lambda: runs.open_run(run, description))
        log.info("%s is finished already", run)
        return True

    def open(self, description: runs.Description) -> None:
        """Start the run, or read its checkpoint."""
        run = self.run
        assert run is not None
        self.on_main_process(lambda: runs.open_run(run, description))
        self.on_main_process(lambda: runs.remove_temporary_files(run))
        self._resumed = read_checkpoint(run)
        if self._resumed and self.accelerator.is_main_process:
            log.info("Resuming from %s", run / CHECKPOINT)
        self.on_main_process(lambda: runs.rewind_metrics(run, self._resumed.get("metrics", 0)))

    def finish(self, network: nn.Module) -> None:
        """Save the final weights, which mark the run as finished, and delete its checkpoint."""
        run = self.run
        assert run is not None
        self.on_main_process(lambda: runs.save_weights(run, network))
        self.on_main_process(lambda: (run / CHECKPOINT).unlink(missing_ok=True))

    def with_settings(self, **sections: Mapping[str, Any]) -> "Session":
        """The same job, for a stage that has settings of its own."""
        other = copy.copy(self)
        changed = {k: getattr(self.config, k).model_copy(update=v) for k, v in sections.items()}
        other.config = self.config.model_copy(update=changed)
        return other

    def pop_resumed_state(self, stage: str) -> State:
        """What `stage` last saved, if the run was stopped in it. A second call returns `{}`."""
        state: State = self._resumed.pop(stage, {})
        return state

    def end_stage(self) -> None:
        """Note that a stage's results are on disk, so that its checkpoint is no longer needed."""
        self._save_checkpoint(dict)

    def _save_checkpoint(self, get_state: Callable[[], State]) -> None:
        def save(run: Path) -> None:
            write_checkpoint(run, get_state() | {"metrics": (run / runs.METRICS).stat().st_size})

        if run := self.run:
            self.on_main_process(lambda: save(run))

    def prepare(
        self,
        network: nn.Module,
        optimiser: torch.optim.Optimizer,
        find_unused_parameters: bool = False,
    ) -> tuple[nn.Module, torch.optim.Optimizer]:
        """Wrap both for training. `network` must be on the device since before `optimiser` exists.

        `find_unused_parameters` allows layers that no loss reaches.
        """
        self.accelerator.ddp_handler = DistributedDataParallelKwargs(
            find_unused_parameters=find_unused_parameters
        )
        # On several CPU processes the device is cpu:0, and a move to it copies the weights. That
        # would leave `FusedAdamW` updating its views of the old ones.
        network = self.accelerator.prepare_model(network, device_placement=False)
        return network, self.accelerator.prepare_optimizer(optimiser)

    def autocast(self) -> AbstractContextManager[Any]:
        """Mixed precision for running the detector. A user's own may not be safe in it."""
        if self.config.model.detector == "custom":
            return nullcontext()
        context: AbstractContextManager[Any] = self.accelerator.autocast()
        return context

    def run_steps[T](
        self,
        stage: str,
        steps: range,
        draw: Callable[[np.random.Generator], T],
        run_step: Callable[[int, T], None],
        get_state: Callable[[int], State],
    ) -> None:
        """Call `run_step(step, batch)` for `steps`, and checkpoint `get_state(completed_steps)`.

        A checkpoint is due periodically, when any process gets a signal, and after the last step.
        No step is unsaved outside this loop, so there a signal may stop the job at once.
        """
        if not steps:
            return
        period = self.config.training.checkpoint_every
        with (
            interrupts.defer_interrupts(),
            closing(self._load_batches(stage, steps, draw)) as batches,
        ):
            for step, batch in batches:
                run_step(step, batch)
                signal_number = self._gather_pending_signal()
                if signal_number or (step + 1) % period == 0 or step == steps[-1]:
                    self._save_checkpoint(partial(get_state, step + 1))
                if signal_number:
                    interrupts.raise_interrupt(signal_number)

    def _gather_pending_signal(self) -> int:
        """Return a signal that any process got, or 0, so that all stop after the same step."""
        signal_number = interrupts.get_pending_signal()
        if self.accelerator.num_processes == 1:
            return signal_number
        own = torch.tensor([signal_number], device=self.accelerator.device)
        return int(self.accelerator.gather(own).max())

    def _load_batches[T](
        self, stage: str, steps: range, draw: Callable[[np.random.Generator], T]
    ) -> Generator[tuple[int, T]]:
        """Yield (step, batch on the device). Each process draws its own batches."""
        key = [self.config.seed, zlib.crc32(stage.encode()), self.accelerator.process_index]
        workers = self.config.training.loader_workers
        # With no workers, training waits for its images, so its idle cores draw a step each.
        at_once = 1 if workers else min(torch.get_num_threads(), _MAX_PARALLEL_BATCHES)
        loader = DataLoader(
            _BatchDataset(draw, key),
            at_once,
            sampler=steps,
            num_workers=workers,
            collate_fn=list,
            multiprocessing_context=_WORKER_START if workers else None,
            worker_init_fn=interrupts.ignore_interrupts,
        )
        iterator: Any = iter(loader)
        batches = self._track_progress(chain.from_iterable(iterator), stage, len(steps))
        try:
            for step, batch in zip(steps, batches, strict=True):
                # torch's own draws, such as RoI sampling, then repeat when a run is resumed.
                torch.manual_seed(int(np.random.SeedSequence([*key, step]).generate_state(1)[0]))
                yield step, send_to_device(batch, self.accelerator.device)
        finally:
            # They ignore SIGTERM, with which multiprocessing would end them at exit.
            if workers:
                iterator._shutdown_workers()

    def map_over_processes[T, R](
        self, stage: str, job: Callable[[T], R], items: Sequence[T]
    ) -> list[R]:
        """Share `items` among the processes, and give each of them every result, in order."""
        mine = range(self.accelerator.process_index, len(items), self.accelerator.num_processes)
        results = [(i, job(items[i])) for i in self._track_progress(mine, stage, len(mine))]
        return [result for _, result in sorted(gather_object(results), key=lambda pair: pair[0])]

    def step_optimizer(
        self,
        losses: Iterable[Tensor],
        network: nn.Module,
        optimiser: torch.optim.Optimizer,
        max_norm: float,
    ) -> bool:
        """Step down the sum of `losses`, or skip and return False if its gradient is not finite."""
        self.accelerator.backward(sum(losses))
        # Gradients are averaged over the processes by now, so all of them decide alike.
        norm = self.accelerator.clip_grad_norm_(network.parameters(), max_norm)
        if finite := bool(norm.isfinite()):
            optimiser.step()
        optimiser.zero_grad()
        if finite:
            self._bad_steps[optimiser] = 0
            return True
        self._bad_steps[optimiser] = self._bad_steps.get(optimiser, 0) + 1
        if self._bad_steps[optimiser] >= MAX_BAD_STEPS:
            raise AcclimateError(
                f"training diverged: the loss or its gradient was not finite for {MAX_BAD_STEPS} "
                "steps in a row; lower the learning_rate"
            )
        log.warning("Skipped a step whose loss or gradient was not finite")
        return False

    def record(self, stage: str, step: int, values: Mapping[str, float]) -> None:
        if self.run is not None and self.accelerator.is_main_process:
            runs.record(self.run, stage, step, values)

    def keep(self, name: str, labels: Labels) -> None:
        """Write a COCO file into the run directory."""
        if run := self.run:
            self.on_main_process(lambda: write_coco(labels, run / name))

    def on_main_process[R](self, job: Callable[[], R]) -> R:
        """Call `job` once, and give every process its result or its `AcclimateError`.

        The others wait in a collective, which has a timeout, so `job` must be short.
        """
        if self.accelerator.num_processes == 1:
            return job()
        self.accelerator.wait_for_everyone()
        outcome: list[Any] = [None, None]
        if self.accelerator.is_main_process:
            try:
                outcome[0] = job()
            except AcclimateError as error:
                outcome[1] = error
        broadcast_object_list(outcome)
        if outcome[1] is not None:
            raise outcome[1]
        result: R = outcome[0]
        return result

    def _track_progress(self, items: Any, stage: str, total: int) -> Iterator[Any]:
        return track(items, stage, total) if self.accelerator.is_main_process else iter(items)
