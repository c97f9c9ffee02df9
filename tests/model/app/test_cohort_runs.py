import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pandas as pd
import pytest

from heartage_model.app.cohort import extract_cohort
from heartage_model.app.workers import WORKER_DIED, run_in_order
from tests.helpers import COMMAND, run_process

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses process groups and forked workers")
RECORDS = 1500


@dataclass
class Fatal:
    def __call__(self, path):
        if path in ("7", "8", "150"):
            os.kill(os.getpid(), signal.SIGKILL)
        return path

    def failed(self, path, reason):
        return reason


@pytest.fixture
def many(folder):
    for number in range(RECORDS - 3):
        shutil.copy(folder / "b.hea", folder / f"r{number:04}.hea")
    return folder


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def start_and_wait_for_rows(output, *arguments):
    process = subprocess.Popen(
        [*COMMAND, *map(str, arguments), "-o", output], stderr=subprocess.PIPE, text=True, start_new_session=True
    )
    progress = output.with_name(f"{output.name}.progress")
    wait_for(lambda: process.poll() is not None or (progress.exists() and progress.read_text().count("\n") > 2))
    return process


def test_a_dying_worker_costs_only_its_record():
    paths = list(map(str, range(200)))
    results = [result for batch in run_in_order(Fatal(), paths, len(paths), jobs=2) for result in batch]
    assert results == [WORKER_DIED if path in ("7", "8", "150") else path for path in paths]


def test_pools_and_executors_give_the_same_table(folder):
    expected = extract_cohort(folder)
    pd.testing.assert_frame_equal(extract_cohort(folder, jobs=2), expected)
    with ThreadPoolExecutor(2) as executor:
        pd.testing.assert_frame_equal(extract_cohort(folder, executor=executor), expected)


@pytest.mark.parametrize(("stop", "name"), [(signal.SIGINT, "out.csv"), (signal.SIGKILL, "out.parquet")])
def test_resume_loses_and_repeats_nothing(heartage, many, tmp_path, stop, name):
    (output := tmp_path / name).write_text("an earlier output")
    process = start_and_wait_for_rows(output, "predict", many, "--jobs", 2)
    (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
    assert "Traceback" not in process.communicate(timeout=60)[1]  # returns only once the workers are gone too
    assert output.read_text() == "an earlier output"
    for suffix in ("partial", "progress"):
        with (tmp_path / f"{name}.{suffix}").open("a") as file:
            file.write('half a "line')

    assert "Finish it with --resume" in heartage("predict", many, "-o", output).err
    assert (
        "differ from the unfinished run's: age" in heartage("predict", many, "-o", output, "--resume", "--age", 50).err
    )
    done = heartage("predict", many, "-o", output, "--resume")
    assert "Resuming after" in done.err
    assert f"{RECORDS:,} rows: {RECORDS:,} ok" in done.err
    table = pd.read_csv(output) if name == "out.csv" else pd.read_parquet(output)
    assert table.path.tolist() == sorted(map(str, many.rglob("*.hea")))
    assert sorted(tmp_path.glob("*out*")) == [output]


def test_a_dask_cluster_survives_losing_a_worker(many, tmp_path):
    distributed = pytest.importorskip("distributed")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address, loopback = (
        f"tcp://127.0.0.1:{port}",
        ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )
    calls = [["scheduler", "--port", str(port)]] + [["worker", address, "--nthreads", "1", "--no-nanny"]] * 2
    cluster = [
        subprocess.Popen([sys.executable, "-m", "dask", *call, *loopback], cwd=tmp_path, stderr=subprocess.DEVNULL)
        for call in calls
    ]
    try:
        with distributed.Client(address, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
        process = start_and_wait_for_rows(tmp_path / "out.csv", "features", many, "--scheduler", address)
        cluster[1].kill()
        assert process.poll() is None
        assert f"{RECORDS:,} ok" in process.communicate(timeout=120)[1]
    finally:
        for member in cluster:
            member.kill()
            member.wait()
    assert (tmp_path / "out.csv").read_text() == run_process("features", many).stdout
