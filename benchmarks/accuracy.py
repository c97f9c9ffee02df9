"""Accuracy against cardiologists' marks and a commercial program, with NeuroKit2 beside us."""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import wfdb
from joblib import Parallel, delayed
from scipy import signal

from benchmarks import beat_detection, datasets, noise_stress, peer
from heartage_signal import extract_features, read_ecg
from heartage_signal.leads import INDEPENDENT_LEADS
from heartage_signal.vcg import kors_transform

RATES_HZ = (100, 250, 500)


def ludb(data: Path) -> pd.DataFrame:
    reference = datasets.ludb(data / "ludb")
    return _against(reference[~reference.paced & ~reference.flutter], list(datasets.INTERVALS))


def muse(data: Path) -> pd.DataFrame:
    reference = datasets.chapman(data / "chapman")
    return _against(reference[reference.rhythm.isin(["SR", "SB"])], ["qrs_ms", "qt_ms", "qrs_axis_deg", "t_axis_deg"])


def ptb_qt(data: Path) -> pd.DataFrame:
    return _against(datasets.ptb(data / "ptbdb").dropna(subset="qt_ms"), ["qt_ms"])


def rhythms(data: Path) -> pd.DataFrame:
    """Percent of each kind of record that gets a P duration, and that keeps every measure."""
    chapman, xl = datasets.chapman(data / "chapman"), datasets.ptb_xl(data / "ptb-xl")
    kinds = {
        "Chapman, normal": chapman[chapman.normal],
        "PTB-XL, normal": xl[xl.normal],
        "Chapman, sinus tachycardia": chapman[chapman.rhythm == "ST"],
        "Chapman, fibrillation": chapman[chapman.rhythm == "AFIB"],
        "Chapman, flutter": chapman[chapman.rhythm == "AF"],
        "PTB-XL, paced": xl[xl.codes.map(lambda codes: "PACE" in codes)],
    }
    rows = {}
    for kind, records in kinds.items():
        ours = datasets.measure(records)
        rows[kind] = {
            "records": len(ours),
            "P duration": 100 * ours.p_duration_ms.notna().mean(),
            "every measure": 100 * (ours.status == "ok").mean(),
        }
    return pd.DataFrame(rows).T.round(1)


def rates(data: Path) -> pd.DataFrame:
    """Mean absolute difference in ms between PTB's 1000 Hz records and resampled copies."""
    rows = []
    for path in datasets.ptb(data / "ptbdb").path:
        recording = read_ecg(path)
        original = extract_features(recording)
        for fs in RATES_HZ:
            copy = extract_features(datasets.at_rate(recording, fs))
            rows.append({"Hz": fs} | {name: abs(copy[name] - original[name]) for name in datasets.INTERVALS})
    return pd.DataFrame(rows).groupby("Hz").mean().round(1)


def kors(data: Path) -> pd.DataFrame:
    """Correlation of the Kors leads with PTB's measured Frank leads, both band-passed at 0.5-40 Hz."""
    rows = []
    for path in datasets.ptb(data / "ptbdb").path:
        if path.with_suffix(".xyz").exists():
            recording = read_ecg(path)
            derived = kors_transform(
                recording.to_millivolts()[[recording.leads.index(lead) for lead in INDEPENDENT_LEADS]]
            )
            frank = wfdb.read_record(path, layout="uniform", channel_names=["vx", "vy", "vz"]).signals.values.T
            band = signal.butter(2, [0.5, 40], "band", fs=recording.fs, output="sos")
            rows.append(
                [np.corrcoef(signal.sosfiltfilt(band, pair))[0, 1] for pair in zip(derived, frank, strict=True)]
            )
    return pd.DataFrame(rows, columns=["X", "Y", "Z"]).agg(["count", "median", "min"]).round(3)


def noise(data: Path) -> pd.DataFrame:
    rows = noise_stress.run(data / "ptbdb", data / "noise")
    return pd.concat([noise_stress.summarise(rows, by) for by in ("level_mv", "measure")])


RUNS: dict[str, Callable[[Path], pd.DataFrame]] = {
    "ludb": ludb,
    "mitdb": lambda data: beat_detection.run(data / "mitdb"),
    "muse": muse,
    "ptb-qt": ptb_qt,
    "rhythms": rhythms,
    "rates": rates,
    "kors": kors,
    "noise": noise,
}


def _against(reference: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Spread and offset of intervals in ms; the median absolute error of axes in degrees."""
    peers = pd.DataFrame(Parallel(-1)(delayed(_peer_intervals)(path) for path in reference.path), reference.index)
    rows = {}
    for tool, found in (("heartage", datasets.measure(reference)), ("NeuroKit2", peers)):
        for name in found.columns.intersection(names):
            error = (found[name] - reference[name]).dropna()
            figures = {"spread": datasets.spread(error), "offset": error.median()}
            if name.endswith("_deg"):
                figures = {"median error": datasets.angle_difference(error, 0).median()}
            rows[name, tool] = {"measured": len(error), "of": reference[name].count()} | figures
    return pd.DataFrame(rows).T.sort_index().round(1)


def _peer_intervals(path: Path) -> dict[str, float]:
    marks = peer.marks_ms(read_ecg(path))
    return {name: (marks[last] - marks[first]).dropna().median() for name, (first, last) in datasets.INTERVALS.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder with a subfolder for each database; see docs/accuracy.md")
    parser.add_argument("runs", nargs="*", metavar="RUN", help=f"any of {', '.join(RUNS)}; by default all")
    options = parser.parse_args()
    if unknown := set(options.runs) - set(RUNS):
        parser.error(f"no run is named {unknown.pop()}")
    for name in options.runs or RUNS:
        try:
            print(f"\n{name}\n{RUNS[name](options.data).to_string(na_rep='')}", flush=True)
        except FileNotFoundError as error:
            parser.exit(2, f"{name} needs {error.filename or error}\n")


if __name__ == "__main__":
    main()
