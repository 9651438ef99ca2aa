"""Code that the user names as `module:name` or `file.py:name`."""

import pkgutil
import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

from acclimate.errors import AcclimateError


def get_reference_file(reference: str | None) -> Path | None:
    """Return the file of a `file.py:name` reference, or None for any other."""
    location = (reference or "").rpartition(":")[0]
    return Path(location) if location.endswith(".py") else None


def resolve_function(reference: str) -> Callable[..., Any]:
    """Only references from a command or its config file come here, never those of a stored run."""
    path, name = get_reference_file(reference), reference.rpartition(":")[2]
    try:
        resolved = runpy.run_path(str(path))[name] if path else pkgutil.resolve_name(reference)
    except (ImportError, AttributeError, KeyError, ValueError, FileNotFoundError) as error:
        raise AcclimateError(
            f"{reference}: cannot find it as module:name or file.py:name: {error}"
        ) from error
    if not callable(resolved):
        raise AcclimateError(f"{reference}: not a function")
    function: Callable[..., Any] = resolved
    return function
