"""Public databases and their reference values, as tables with a `path` and a `subject` for each record at hand."""

import ast
import re
from pathlib import Path

import numpy as np
import pandas as pd
import wfdb
from scipy.signal import resample_poly

from heartage_model.app.cohort import extract_cohort
from heartage_signal import Recording
from heartage_signal.leads import STANDARD_LEADS

INTERVALS = {
    "p_duration_ms": ("p_on", "p_off"),
    "pr_ms": ("p_on", "qrs_on"),
    "qrs_ms": ("qrs_on", "qrs_off"),
    "qt_ms": ("qrs_on", "t_off"),
}
NOISE_FS = 360
_SINUS_CODES = {"NORM", "SR", "SBRAD", "SARRH"}
_NO_SINUS_CODES = {"AFIB", "AFLT", "PACE", "SVTAC", "PSVT"}
_DISEASE_CLASSES = ["MI", "HYP", "STTC", "CD"]


def _at_hand(rows: pd.DataFrame, folder: Path) -> pd.DataFrame:
    headers = {path.stem: path for path in folder.rglob("*.hea")}
    rows = rows.assign(path=rows.record.map(headers)).dropna(subset="path")
    if rows.empty:
        raise SystemExit(f"{folder}: none of the database's records are there")
    return rows.set_index("record")


def ludb(folder: Path) -> pd.DataFrame:
    """LUDB, with each record's median intervals from the cardiologists' marks."""
    rows = _at_hand(pd.DataFrame({"record": sorted(path.stem for path in folder.rglob("*.hea"))}), folder)
    marks = [ludb_marks(path) for path in rows.path]
    comments = [path.read_text() for path in rows.path]
    return rows.assign(
        subject="ludb-" + rows.index,
        paced=[bool(re.search("pacing", text, re.IGNORECASE)) for text in comments],
        flutter=[bool(re.search("flutter", text, re.IGNORECASE)) for text in comments],
        **{name: [(m[last] - m[first]).median() for m in marks] for name, (first, last) in INTERVALS.items()},
    )


def ludb_marks(header: Path) -> pd.DataFrame:
    """Per beat, in ms: the QRS peak, and the second earliest onset and second latest offset over the 12 leads."""
    found = []
    for lead in STANDARD_LEADS:
        marks = wfdb.read_annotations(header.with_suffix(""), annotator=lead.lower())
        symbols, ms = np.array(["", *marks.symbol, ""]), np.array([0, *marks.sample, 0]) * 2.0
        for i in np.flatnonzero(np.isin(symbols, ["p", "N", "t"])):
            on, off = (ms[i + side] if symbols[i + side] == mark else np.nan for side, mark in ((-1, "("), (1, ")")))
            found.append((symbols[i], on, ms[i], off))
    waves = pd.DataFrame(found, columns=["wave", "on", "peak", "off"]).sort_values("peak")
    wave, on, peak, off = (waves[column].to_numpy() for column in waves)

    def bounds(symbol: str, start: float, stop: float) -> list[float]:
        near = (wave == symbol) & (start < peak) & (peak < stop)
        return [np.sort(on[near])[1], -np.sort(-off[near])[1]] if near.sum() > 1 else [np.nan, np.nan]

    qrs = peak[wave == "N"]
    beats = [np.median(group) for group in np.split(qrs, np.flatnonzero(np.diff(qrs) > 150) + 1) if len(group) >= 6]
    rows = [
        [
            at,
            *bounds("p", max(before, at - 450), at),
            *bounds("N", at - 150, at + 150),
            bounds("t", at, min(after, at + 700))[1],
        ]
        for before, at, after in zip([-np.inf, *beats], beats, [*beats[1:], np.inf], strict=False)
    ]
    return pd.DataFrame(rows, columns=["peak", "p_on", "p_off", "qrs_on", "qrs_off", "t_off"])


def chapman(folder: Path) -> pd.DataFrame:
    """Chapman-Shaoxing, with GE MUSE's measurements from `muse_measurements.csv` under our column names."""
    rows = _at_hand(pd.read_csv(folder / "muse_measurements.csv"), folder)
    names = {
        "VentricularRate": "heart_rate_bpm",
        "QRSDuration": "qrs_ms",
        "QTInterval": "qt_ms",
        "RAxis": "qrs_axis_deg",
        "TAxis": "t_axis_deg",
        "PatientAge": "age",
        "Rhythm": "rhythm",
    }
    return rows.rename(columns=names).assign(
        subject=rows.index,
        sex=rows.Gender.str.lower(),
        normal=rows.Rhythm.isin(["SR", "SB"]) & (rows.Beat == "NONE"),
    )


def ptb(folder: Path) -> pd.DataFrame:
    """PTB Diagnostic. An optional `subjects.csv` adds the 2006 Challenge's `manual_qt_ms` to the headers' facts."""
    found = []
    for path in sorted(folder.rglob("*.hea")):
        reason = re.search(r"Reason for admission: *(.*)", path.read_text())
        found.append((path.stem, path.parent.name, reason[1].strip() if reason else ""))
    rows = _at_hand(pd.DataFrame(found, columns=["record", "subject", "diagnosis"]), folder)
    table = folder / "subjects.csv"
    manual = pd.read_csv(table, index_col="record").manual_qt_ms if table.exists() else np.nan
    return rows.assign(qt_ms=manual, healthy=rows.diagnosis == "Healthy control")


def ptb_xl(folder: Path, column: str = "filename_lr") -> pd.DataFrame:
    """PTB-XL at 100 Hz, or at 500 Hz for `filename_hr`. `normal` and `diseased` are readings of the ECG."""
    rows = pd.read_csv(folder / "ptbxl_database.csv")
    classes = pd.read_csv(folder / "scp_statements.csv", index_col=0).diagnostic_class
    disease = set(classes.index[classes.isin(_DISEASE_CLASSES)])
    codes = [set(ast.literal_eval(text)) for text in rows.scp_codes]
    rows = rows.assign(
        record=rows[column].str.rsplit("/", n=1).str[-1],
        subject="ptb-xl-" + rows.patient_id.astype(int).astype(str),
        sex=rows.sex.map({0: "male", 1: "female"}),
        age=rows.age.where(rows.age < 90),
        codes=codes,
        normal=["NORM" in some and some <= _SINUS_CODES for some in codes],
        diseased=[bool(some & disease) and not some & (_NO_SINUS_CODES | {"NORM"}) for some in codes],
    )
    return _at_hand(rows, folder)


def measure(rows: pd.DataFrame) -> pd.DataFrame:
    """Our measures of each record, with the same index."""
    return extract_cohort(rows.path).set_index(rows.index)


def real_noise(folder: Path) -> dict[str, np.ndarray]:
    """The Noise Stress Test's wander, electrode motion and muscle noise as (2, sample) mV, from WFDB or CSV files."""
    return {
        kind: np.loadtxt(folder / f"{kind}.csv", delimiter=",").T
        if (folder / f"{kind}.csv").exists()
        else wfdb.read_record(folder / kind, layout="uniform").signals.values.T
        for kind in ("bw", "em", "ma")
    }


def with_noise(recording: Recording, noise: np.ndarray, rms_mv: float, rng: np.random.Generator) -> Recording:
    """A 12-lead recording with its own stretch of this noise on each of the nine electrodes."""
    length = int(recording.duration_s * NOISE_FS) + 2
    pieces = [noise[i % 2].take(np.arange(length) + rng.integers(noise.shape[1]), mode="wrap") for i in range(9)]
    electrodes = resample_poly(pieces, round(recording.fs), NOISE_FS, axis=1, padtype="line")[:, : recording.n_samples]
    electrodes = (electrodes - electrodes.mean(axis=1, keepdims=True)) * rms_mv / (noise.std(axis=1).mean() * 2**0.5)
    right, left, foot, *chest = electrodes
    limbs = [left - right, foot - right, foot - left, right - (left + foot) / 2, left - (right + foot) / 2]
    leads = np.array([*limbs, foot - (left + right) / 2, *(chest - (right + left + foot) / 3)])
    noisy = recording.to_millivolts() + leads[[STANDARD_LEADS.index(lead) for lead in recording.leads]]
    return Recording.from_array(noisy, fs=recording.fs, leads=recording.leads)


def at_rate(recording: Recording, fs: int) -> Recording:
    mv = resample_poly(recording.to_millivolts(), fs, round(recording.fs), axis=1, padtype="line")
    return Recording.from_array(mv, fs=fs, leads=recording.leads)


def folds(subjects: pd.Series, count: int = 5) -> pd.Series:
    """A fixed fold number for each row, the same for all rows of one subject."""
    names = np.random.default_rng(0).permutation(np.sort(subjects.unique().astype(str)))
    return subjects.map(pd.Series(np.arange(len(names)) % count, names))


def spread(error: pd.Series) -> float:
    """Mean absolute error once the median offset is removed."""
    return float((error - error.median()).abs().mean())


def angle_difference(a: float | pd.Series, b: float | pd.Series) -> float | pd.Series:
    return abs((a - b + 180) % 360 - 180)
