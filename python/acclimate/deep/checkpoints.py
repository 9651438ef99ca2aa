"""The state from which a stopped run resumes: nested values in one safetensors file."""

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from acclimate.errors import AcclimateError
from acclimate.files import write_atomically

CHECKPOINT = "checkpoint.safetensors"

State = dict[str, Any]


def write_checkpoint(run: Path, state: State) -> None:
    """`state` holds what JSON does, tensors, and dictionaries keyed by integers.

    Raises:
        AcclimateError: The write failed, as on a full disk. The previous checkpoint is intact.
    """
    tensors: dict[str, Tensor] = {}

    def extract_tensor(tensor: Tensor) -> dict[str, str]:
        name = str(len(tensors))
        tensors[name] = tensor.detach().cpu().contiguous().clone()
        return {"$tensor": name}

    metadata = {"state": json.dumps(state, default=extract_tensor)}
    with write_atomically(run / CHECKPOINT) as temporary:
        try:
            save_file(tensors, temporary, metadata)
        except SafetensorError as error:  # how safetensors reports an I/O error
            raise OSError(str(error)) from error


def read_checkpoint(run: Path) -> State:
    """Empty if the run has none."""
    path = run / CHECKPOINT
    if not path.is_file():
        return {}
    try:
        with safe_open(path, "pt") as file:

            def insert_tensors(entries: dict[str, Any]) -> Any:
                if "$tensor" in entries:
                    return file.get_tensor(entries["$tensor"]).clone()
                return {int(key) if key.isdigit() else key: v for key, v in entries.items()}

            state: State = json.loads(file.metadata()["state"], object_hook=insert_tensors)
    except (SafetensorError, ValueError, KeyError, TypeError) as error:
        raise AcclimateError(f"{path}: corrupt; delete it to start the run again") from error
    return state
