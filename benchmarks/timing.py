"""Clocks: CPU time of a call and of its stages, wall time and peak memory of a process."""

import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest import mock

from heartage_signal import extract_features, pipeline, read_ecg

STAGES = (
    "assess_quality",
    "decimate",
    "find_beats",
    "stack_beats",
    "average_beats",
    "delineate",
    "assess_trust",
    "evaluate",
)
# A process inherits its parent's peak memory, so a small one starts the command.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).returncode
print(status, time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def cpu_seconds(work: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return statistics.median(times)


def stage_seconds(path: Path, repeats: int) -> dict[str, float]:
    """Reading a long recording is put off until its window is known, and so counts under `assess_quality`."""
    totals: dict[str, float] = defaultdict(float)

    def timed(stage: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            start = time.process_time()
            result = stage(*arguments)
            totals[stage.__name__] += (time.process_time() - start) / repeats
            return result

        return call

    with ExitStack() as patches:
        for name in STAGES:
            patches.enter_context(mock.patch.object(pipeline, name, timed(getattr(pipeline, name))))
        for _ in range(repeats):
            extract_features(timed(read_ecg)(path))
    return totals


def uncompiled_seconds(path: Path) -> float:
    """The same kernels, run by the interpreter."""
    code = """
import sys, astropy.timeseries, wfdb
from benchmarks.timing import cpu_seconds, extract_features, read_ecg
print(cpu_seconds(lambda: extract_features(read_ecg(sys.argv[1]))))
"""
    done = subprocess.run(
        [sys.executable, "-c", code, path],
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
        capture_output=True,
        check=True,
    )
    return float(done.stdout)


def command(*arguments: object, environment: dict[str, str] | None = None) -> dict[str, float]:
    """Wall seconds of `heartage` with these arguments, and the peak memory of its largest process."""
    call = [sys.executable, "-c", _LAUNCHER, sys.executable, "-m", "heartage_model", *map(str, arguments)]
    status, seconds, peak = subprocess.run(
        call, env=os.environ | (environment or {}), capture_output=True, check=True
    ).stdout.split()
    if int(status) > 1:
        raise SystemExit(f"heartage {' '.join(map(str, arguments))} failed")
    return {"wall, s": float(seconds), "peak, MB": int(peak) / (1e6 if sys.platform == "darwin" else 1e3)}
