"""Settings that suit the machine."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from acclimate.errors import AcclimateError


def best_device() -> str:
    """Return the CPU, or this process's own GPU: under a launcher, that of its local rank."""
    if not torch.cuda.is_available():
        return "cpu"
    local_rank = int(os.environ.get("LOCAL_RANK", -1))
    return "cuda" if local_rank < 0 else f"cuda:{local_rank % torch.cuda.device_count()}"


def is_main_process() -> bool:
    """Return whether this process is rank 0, or the only one."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank() == 0
    return "LOCAL_RANK" not in os.environ or os.environ.get("RANK", "0") == "0"


@contextmanager
def out_of_memory_advice(stage: str, settings: str) -> Iterator[None]:
    """Turn a failed allocation into an error that names the `settings` to lower."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # torch has a class for this only on a GPU.
        on_cpu = isinstance(error, MemoryError) or "DefaultCPUAllocator" in str(error)
        if not on_cpu and not isinstance(error, torch.OutOfMemoryError):
            raise
        raise AcclimateError(f"{stage} ran out of memory; lower {settings}") from error


def fast_precision() -> str:
    """bfloat16 where the hardware computes in it. Emulated, it is slower than float32."""
    if torch.cuda.is_available():
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "no"
    return "bf16" if torch.cpu._is_avx512_bf16_supported() else "no"
