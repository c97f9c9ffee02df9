"""Running one task over many paths, in order and with bounded memory, wherever the workers are."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Generic, Protocol, TypeVar

from heartage_model.errors import InputError
from heartage_signal.warm_up import warm_up

Result = TypeVar("Result", covariant=True)

BATCHES_AHEAD = 3  # per worker
CLUSTER_WORKERS = 64  # assumed of an executor that we did not make, unless `jobs` says
WORKER_DIED = "the worker process died on this record (out of memory?)"


class Task(Protocol[Result]):
    """Picklable. Calling it never raises."""

    def __call__(self, path: str) -> Result: ...

    def failed(self, path: str, reason: str) -> Result: ...


@dataclass(frozen=True)
class Pace:
    pool_from: int  # fewer paths are done before a pool has started
    max_batch: int
    before_pool: Callable[[], None] = lambda: None


RECORDINGS, SCANS = Pace(32, 64, warm_up), Pace(2, 1)


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_in_order(
    task: Task[Result],
    paths: Iterable[str],
    count: int,
    *,
    jobs: int | None = None,
    executor: Executor | None = None,
    pace: Pace = RECORDINGS,
) -> Iterator[list[Result]]:
    """The results of successive batches of paths."""
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be 1 or more, not {jobs}")
    workers = min(jobs or (CLUSTER_WORKERS if executor else available_cores()), max(count, 1))
    size, remaining = min(max(count // (8 * workers), 1), pace.max_batch), iter(paths)
    batches = iter(lambda: list(islice(remaining, size)), [])
    if executor is None and (workers == 1 or (jobs is None and count < pace.pool_from)):
        yield from (run_batch(task, batch) for batch in batches)
        return
    pace.before_pool()
    pool = _Pool(task, executor or _start_pool(workers), None if executor else lambda: _start_pool(workers))
    try:
        yield from pool.run(batches, BATCHES_AHEAD * workers)
    finally:
        pool.close()


def run_batch(task: Task[Result], paths: list[str]) -> list[Result]:
    return [task(path) for path in paths]


@contextmanager
def cluster(address: str | None) -> Iterator[tuple[Executor | None, int | None]]:
    """An executor on the Dask scheduler at this address, and how many records it works on at once."""
    if address is None:
        yield None, None
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--scheduler needs Dask: install heartage with the extra `cluster`") from error
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from error
    with client:
        yield client.get_executor(pure=False), sum(client.nthreads().values()) or None


@dataclass
class _Pool(Generic[Result]):
    task: Task[Result]
    executor: Executor
    restart: Callable[[], Executor] | None  # None for the user's executor, which is theirs to stop

    def __post_init__(self) -> None:
        self._pending: deque[tuple[list[str], Future[list[Result]]]] = deque()

    def run(self, batches: Iterator[list[str]], ahead: int) -> Iterator[list[Result]]:
        while True:
            self._pending.extend((batch, self._submit(batch)) for batch in islice(batches, ahead - len(self._pending)))
            if not self._pending:
                return
            batch, future = self._pending.popleft()
            results = self._outcome(future)
            yield self._one_by_one(batch) if results is None else results

    def close(self) -> None:
        for _, future in self._pending:
            future.cancel()
        if self.restart:
            self.executor.shutdown(cancel_futures=True)

    def _submit(self, batch: list[str]) -> Future[list[Result]]:
        try:
            return self.executor.submit(run_batch, self.task, batch)
        except BrokenExecutor as error:
            broken: Future[list[Result]] = Future()
            broken.set_exception(error)
            return broken

    def _outcome(self, future: Future[list[Result]]) -> list[Result] | None:
        """None if a worker died. A dead worker breaks a process pool as a whole; Dask names the task."""
        error = future.exception()
        if error is None:
            return future.result()
        if type(error).__name__ == "KilledWorker" or (isinstance(error, BrokenExecutor) and self.restart):
            return None
        raise InputError(f"the workers cannot run heartage: {type(error).__name__}: {error}") from error

    def _one_by_one(self, batch: list[str]) -> list[Result]:
        """Find which record kills its worker, with nothing else running; then give out again what was lost."""
        results = []
        self._renew()
        for path in batch:
            found = self._outcome(self._submit([path]))
            results += found or [self.task.failed(path, WORKER_DIED)]
            if found is None:
                self._renew()
        self._pending = deque(
            (paths, self._submit(paths) if future.done() and future.exception() else future)
            for paths, future in self._pending
        )
        return results

    def _renew(self) -> None:
        if self.restart:
            self.executor.shutdown()
            self.executor = self.restart()


def _start_pool(workers: int) -> Executor:
    # Forked workers start at once with the kernels loaded. Elsewhere than on Linux, forking is unsafe or absent.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    return ProcessPoolExecutor(workers, context, initializer=_prepare_worker)


def _prepare_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
