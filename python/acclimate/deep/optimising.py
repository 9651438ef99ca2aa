"""Fused AdamW on weights of any memory layout."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor


def _as_stored(tensor: Tensor, like: Tensor) -> Tensor:
    return tensor.permute(sorted(range(like.ndim), key=like.stride, reverse=True))


class FusedAdamW(torch.optim.AdamW):
    """Steps each weight through a view whose axes are in memory order.

    Given channels-last weights, torch's CPU kernel transposes them and their moments at every step,
    which takes ten times as long as the update.
    """

    def __init__(self, groups: Iterable[dict[str, Any]], **options: Any) -> None:
        self._views: list[tuple[Tensor, Tensor]] = []
        viewed = []
        for group in groups:
            pairs = [(w, _as_stored(w.detach(), w)) for w in group["params"] if w.requires_grad]
            viewed.append(group | {"params": [view for _, view in pairs]})
            self._views += pairs
        super().__init__(viewed, fused=True, **options)

    def zero_grad(self, set_to_none: bool = True) -> None:
        for weight, view in self._views:
            weight.grad = view.grad = None

    def step(self, closure: Any = None) -> Any:
        for weight, view in self._views:
            if weight.grad is not None:
                view.grad = _as_stored(weight.grad, weight).contiguous()
        return super().step(closure)
