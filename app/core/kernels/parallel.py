"""Compiled kernels and the threads that run them.

numba's own threading layer is unsafe when several threads call it, so kernels are serial and release the GIL.
"""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import joblib
import numba
import numpy as np
from threadpoolctl import ThreadpoolController

from app.core.kernels.cache import SourceCache

T = TypeVar("T")
R = TypeVar("R")

N_CORES: int = joblib.cpu_count()  # Heeds affinity and container quotas.


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function, cached on disk and free of the GIL. Indices are not checked."""
    compiled: Any = numba.njit(function, nogil=True, error_model="numpy")
    compiled._cache = SourceCache(function)  # What `cache=True` does with numba's own.
    return compiled


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a small part of a kernel into its callers."""
    return numba.njit(function, forceinline=True, error_model="numpy")


def aligned_zeros(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """Return zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.zeros(size + 64, np.uint8)
    start = -buffer.ctypes.data % 64
    return buffer[start : start + size].view(dtype).reshape(shape)


def in_parallel(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Return `[function(item) for item in items]`, computed on every core."""
    work = list(items)
    if len(work) < 2:
        return [function(item) for item in work]
    with ThreadPoolExecutor(N_CORES) as pool:
        return list(pool.map(function, work))


def spans(total: int, size: int) -> list[slice]:
    """Cut `range(total)` into slices of `size`; the last may be shorter."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()


def one_blas_thread() -> Any:
    """Keep BLAS, in this process, off the cores that our own threads are about to fill."""
    return _blas().limit(limits=1, user_api="blas")
