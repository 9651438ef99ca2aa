"""Read a state dict in the format that `torch.save` wrote before PyTorch 1.6, running no code.

torch itself opens that format only with unrestricted pickle. A file is five pickles (magic number,
protocol version, system information, the object, and its storage keys), and then each storage as
an 8-byte element count and its little-endian elements.
"""

import pickle
from collections import OrderedDict
from typing import IO, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

_MAGIC_NUMBER = 0x1950A86A20F9469CFC6C
_DTYPES = {
    "FloatStorage": "<f4",
    "DoubleStorage": "<f8",
    "HalfStorage": "<f2",
    "LongStorage": "<i8",
}


class _TensorView(NamedTuple):
    storage_key: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Unpickler(pickle.Unpickler):
    """Resolves only the globals of a state dict, and to inert stand-ins."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self.dtypes: dict[str, str] = {}

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if module == "torch._utils" and name in ("_rebuild_tensor", "_rebuild_tensor_v2"):
            return lambda *arguments: _TensorView(*arguments[:4])
        if module in ("torch", "torch.cuda") and name in _DTYPES:
            return _DTYPES[name]
        raise pickle.UnpicklingError(f"{module}.{name} is not part of a state dict")

    def persistent_load(self, identifier: Any) -> Any:
        kind, dtype, key, _device, _size, view = identifier
        if kind != "storage" or dtype not in _DTYPES.values() or view is not None:
            raise pickle.UnpicklingError("unsupported storage")
        self.dtypes[key] = dtype
        return key


def is_legacy_file(file: IO[bytes]) -> bool:
    """Return whether the seekable `file` starts with the format's magic number."""
    head = file.read(32)
    file.seek(0)
    return _MAGIC_NUMBER.to_bytes(10, "little") in head


def read_legacy_weights(file: IO[bytes]) -> dict[str, Tensor]:
    """Return the tensors of the state dict in `file`, on the CPU.

    Raises:
        pickle.UnpicklingError: `file` is corrupt, or holds anything but a dictionary of tensors.
    """
    try:
        unpicklers = [_Unpickler(file) for _ in range(5)]
        *_, views, storage_keys = [unpickler.load() for unpickler in unpicklers]
        content, position, storages = file.read(), 0, {}
        for key in storage_keys:
            count = int.from_bytes(content[position : position + 8], "little")
            elements = np.frombuffer(content, unpicklers[3].dtypes[key], count, position + 8)
            storages[key] = torch.from_numpy(elements.copy())
            position += 8 + elements.nbytes
        return {
            name: storages[view.storage_key].as_strided(view.shape, view.strides, view.offset)
            for name, view in views.items()
        }
    except Exception as error:  # pickle documents no complete list for corrupt input
        raise pickle.UnpicklingError(str(error)) from error
