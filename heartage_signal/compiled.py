"""The one decorator that compiles our loops."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numpy.typing import NDArray

Float32s = NDArray[np.float32]
Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

_Function = TypeVar("_Function", bound=Callable[..., Any])
# Sums may be reordered so that they vectorise. The other fast-math flags would hide NaN from us.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy", "nogil": True}


def kernel(function: _Function) -> _Function:
    """Compile on first use, and keep the machine code on disk where a cache folder is writable.

    A kernel calls only kernels of its own file: numba's cache does not notice edits to another.
    """
    try:
        return cast(_Function, numba.njit(function, cache=True, **_OPTIONS))
    except RuntimeError:
        return cast(_Function, numba.njit(function, **_OPTIONS))


def on_first_compilation(callback: Callable[[], None]) -> None:
    """Call back once if a kernel has to be compiled, rather than loaded from the cache."""
    pending = [callback]

    class Listener(event.Listener):
        def on_start(self, _: Any) -> None:
            while pending:
                pending.pop()()

        def on_end(self, _: Any) -> None:
            pass

    event.register("numba:compile", Listener())
