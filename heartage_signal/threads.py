"""Keeping matrix products on one thread: BLAS rounds differently for each number of threads.

So a record gives the same digits in a notebook, a command and a worker.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

# The limit holds for the whole process, so the first thread in sets it and the last one out lifts it.
_lock, _limit = threading.Lock(), ExitStack()
_inside = 0


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    global _inside
    with _lock:
        if not _inside:
            _limit.enter_context(_libraries().limit(limits=1))
        _inside += 1
    try:
        yield
    finally:
        with _lock:
            _inside -= 1
            if not _inside:
                _limit.close()
