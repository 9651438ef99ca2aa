"""Turn Python's arguments into the core's. The core holds the ranges."""

from numbers import Integral
from typing import Any

from acclimate import _core
from acclimate.errors import AcclimateError

METHODS = tuple(_core.Method.__members__)
DEFAULT_METHOD = "blend"


def whole_number(name: str, value: Any, least: int = 0) -> int:
    """Check a count or a seed."""
    if not isinstance(value, Integral) or not least <= int(value) < 2**32:
        raise AcclimateError(f"{name} must be a whole number from {least} to 2**32 - 1: {value!r}")
    return int(value)


def adaptation(method: str, constants: dict[str, float]) -> _core.Adaptation:
    """The method, with any constants that the caller sets."""
    settings, methods = _core.Adaptation(), _core.Method.__members__
    if method not in methods:
        raise AcclimateError(f"unknown method {method!r}; choose from {', '.join(methods)}")
    settings.method = methods[method]
    known = ("source_weight", "node_cost", "path_cost", "tree_share")
    for name, value in constants.items():
        if name not in known:
            raise AcclimateError(f"unknown constant {name!r}; choose from {', '.join(known)}")
        setattr(settings, name, float(value))
    return settings
