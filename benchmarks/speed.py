"""Speed and memory through the Python call and the commands, beside NeuroKit2 and our kernels uncompiled."""

import argparse
import tempfile
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from benchmarks import peer, timing
from benchmarks.simulated_cohort import simulated_cohort
from heartage_signal import extract_features, read_ecg
from heartage_signal.simulate import Scenario, simulate
from heartage_signal.windows import WHOLE_S

LENGTHS_S = {"10 s": 10, "5 min": 300, "50 min": 3000}
RATES_HZ = (500, 1000)
REPEATS = 30
PER_FOLDER = 1000


def simulated_records(folder: Path) -> dict[str, Path]:
    return {
        f"{length}, {fs} Hz": simulate(Scenario(duration_s=seconds, fs=fs, ectopy=0.01, seed=7)).write(
            folder / f"r{seconds}_{fs}", compressed=False
        )
        for length, seconds in LENGTHS_S.items()
        for fs in RATES_HZ
    }


def python_call(path: Path, *, peers: bool) -> dict[str, float]:
    """CPU time on one core. Past 10 minutes we measure one window, so a peer's time would not compare."""
    extract_features(read_ecg(path))
    ours = timing.cpu_seconds(lambda: extract_features(read_ecg(path)), REPEATS)
    row = {f"{stage}, ms": 1000 * seconds for stage, seconds in timing.stage_seconds(path, REPEATS).items()}
    row |= {"heartage, ms": 1000 * ours, "records/s": 1 / ours}
    if peers and (recording := read_ecg(path)).duration_s <= WHOLE_S:
        peer.process_all_leads(recording.window(0, 10))
        for name, seconds in (
            ("NeuroKit2", timing.cpu_seconds(lambda: peer.process_all_leads(read_ecg(path)))),
            ("uncompiled", timing.uncompiled_seconds(path)),
        ):
            row |= {f"{name}, ms": 1000 * seconds, f"{name} / heartage": seconds / ours}
    return row


def commands(records: dict[str, Path], folder: Path) -> pd.DataFrame:
    first, table = next(iter(records.values())), folder / "out.csv"
    rows = {
        ("--help", ""): timing.command("--help"),
        ("features", "first run, compiling"): timing.command(
            "features", first, "-o", table, environment={"NUMBA_CACHE_DIR": str(folder / "cache")}
        ),
    }
    for name, output in (
        ("features", table),
        ("predict", table),
        ("annotate", folder / "marks"),
        ("report", folder / "page.html"),
    ):
        rows |= {(name, case): timing.command(name, path, "-o", output) for case, path in records.items()}
    for subjects in (900, 90_000):
        simulated_cohort(2 * subjects // 3, subjects // 3).to_csv(table, index=False)
        for method in ("paper", "smooth"):
            rows[f"fit --method {method}", f"{subjects:,} subjects"] = timing.command(
                "fit", table, "--method", method, "-o", folder / "model.json"
            )
    return pd.DataFrame(rows).T


def cohorts(sizes: list[int], folder: Path) -> pd.DataFrame:
    """10-second, 500 Hz records, start-up included. A folder's headers share one signal file, to spare the disk."""
    rows, simulation, made = {}, simulate(Scenario(duration_s=10, fs=500)), 0
    for size in sorted(sizes):
        for number in range(made, size):
            part = folder / "cohort" / f"{number // PER_FOLDER:04}"
            if number % PER_FOLDER == 0:
                header = simulation.write(part / "first", compressed=False).read_text()
            else:
                (part / f"r{number}.hea").write_text(header)
        made, table = size, folder / "cohort.parquet"
        for name, arguments in (
            ("predict", [folder / "cohort", "-o", table]),
            ("predict --features", [table, "-o", folder / "again.csv"]),
            ("report", [table, "-o", folder / "cohort.html"]),
        ):
            figures = timing.command(*name.split(), *arguments)
            rows[name, f"{size:,} records"] = figures | {"records/s": size / figures["wall, s"]}
    return pd.DataFrame(rows).T


def draw(calls: pd.DataFrame, path: Path) -> None:
    tools = {
        "NeuroKit2, ms": ("NeuroKit2, 12 leads", "#9aa3ac"),
        "uncompiled, ms": ("heartage, uncompiled", "#d1700e"),
        "heartage, ms": ("heartage", "#1f4e79"),
    }
    times = calls.reindex(list(tools)).dropna(how="all").dropna(axis=1)
    figure = Figure(figsize=(7, 1.2 + 0.6 * times.shape[1]), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="CPU time from file to measures, ms")
    for place, (row, values) in enumerate(times.iterrows()):
        bars = axes.barh(
            [case + 0.28 * place for case in range(len(values))], values, 0.26, label=tools[row][0], color=tools[row][1]
        )
        axes.bar_label(bars, [f"{ms:,.0f}" if ms >= 100 else f"{ms:.1f}" for ms in values], fontsize=8, padding=2)
    axes.set_yticks([case + 0.14 * (len(times) - 1) for case in range(times.shape[1])], times.columns)
    axes.set_xlim(0.5, 4 * times.max(axis=None))
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("records", nargs="*", type=Path, help="your own recordings; by default, simulated ones")
    parser.add_argument("--quick", action="store_true", help="only our own Python call")
    parser.add_argument("--cohorts", nargs="*", type=int, default=[10_000], metavar="N", help="cohort sizes")
    parser.add_argument("--chart", type=Path, metavar="PNG")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        folder = Path(scratch)
        records = {path.name: path for path in options.records} or simulated_records(folder)
        calls = pd.DataFrame({case: python_call(path, peers=not options.quick) for case, path in records.items()})
        print(calls.round(2).to_string(na_rep=""), end="\n\n", flush=True)
        if options.chart:
            draw(calls, options.chart)
        if not options.quick:
            print(commands(records, folder).round(2).to_string(), end="\n\n", flush=True)
            print(cohorts(options.cohorts, folder).round(1).to_string() if options.cohorts else "")


if __name__ == "__main__":
    main()
