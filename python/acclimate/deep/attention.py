"""Attention in pieces that fit a CPU's cache. In bfloat16, torch's own takes twice as long."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from torch.overrides import TorchFunctionMode

_SCORES_AT_ONCE = 1_000_000


def _in_pieces(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """A piece is several heads of a small image, or some rows of one head of a large one."""
    rows = max(1, _SCORES_AT_ONCE // key.shape[-2])
    heads = max(1, rows // query.shape[-2])
    scaled = query * key.shape[-1] ** -0.5
    parts = (part.flatten(0, -3).contiguous().split(heads) for part in (scaled, key, value))
    pieces = [
        ((some @ keys.mT).softmax(dim=-1) @ values).flatten(0, 1)
        for queries, keys, values in zip(*parts, strict=True)
        for some in queries.split(rows, dim=1)
    ]
    return torch.cat(pieces).view(*query.shape[:-1], -1)


class PiecewiseAttention(TorchFunctionMode):
    """Within it, attention with no mask or other option is done in pieces."""

    def __torch_function__(
        self, call: Callable[..., Any], _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        options = kwargs or {}
        if (
            call is scaled_dot_product_attention
            and len(args) == 3
            and not any(torch.is_tensor(option) or option for option in options.values())
            and args[0].is_cpu
            and args[0].dtype is torch.bfloat16
        ):
            return _in_pieces(*args)
        return call(*args, **options)
