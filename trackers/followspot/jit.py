"""The one way that kernels are compiled."""

from collections.abc import Callable
from typing import Any

import numba

# Reordering lets sums vectorise. The flags that assume no NaN or infinity stay off.
_FASTMATH = {"reassoc", "contract", "arcp", "nsz", "afn"}
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": _FASTMATH, "error_model": "numpy"}


def kernel(signature: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Compile for one signature at import, so that no frame ever waits for the compiler."""

    def compile_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
        try:
            return numba.njit(signature, cache=True, **_OPTIONS)(function)
        except RuntimeError:  # numba found no folder that it may write its cache to
            return numba.njit(signature, **_OPTIONS)(function)

    return compile_kernel


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """A helper for kernels in the same file: numba's cache notices changes to no other."""
    return numba.njit(inline="always", **_OPTIONS)(function)
