"""Fit the screens for absent P waves, pacing and swapped arm electrodes, and cross-validate them by subject."""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from benchmarks import datasets
from heartage_signal import Recording, RecordingError, read_ecg, screening
from heartage_signal.averaging import average_beats
from heartage_signal.delineation import delineate
from heartage_signal.leads import LIMB_LEADS
from heartage_signal.pipeline import locate_beats
from heartage_signal.stacking import stack_beats

# The share of records without the finding that a screen may flag.
FALSE_ALARMS = {"no_sinus_p": 0.01, "paced": 0.002, "arms_swapped": 0.003}
CREDIT = "Fitted on PTB-XL (Wagner et al. 2020), Chapman-Shaoxing (Zheng et al. 2020) and LUDB (Kalyakulina et al. 2020)"


def labelled_records(data: Path) -> pd.DataFrame:
    """`no_sinus_p` and `paced` are 1, 0, or NaN where the labels do not tell."""
    xl = pd.concat([datasets.ptb_xl(data / "ptb-xl", column) for column in ("filename_lr", "filename_hr")])
    chapman, ludb = datasets.chapman(data / "chapman"), datasets.ludb(data / "ludb")

    def has(*wanted: str) -> pd.Series:
        return xl.codes.map(lambda codes: not codes.isdisjoint(wanted))

    no_p = np.select([has("PACE"), has("AFIB", "AFLT"), has("SR", "SBRAD", "STACH", "SARRH")], [np.nan, 1, 0], np.nan)
    return pd.concat([
        xl.assign(no_sinus_p=no_p, paced=has("PACE")),
        chapman.assign(no_sinus_p=chapman.rhythm.isin(["AFIB", "AF"]), paced=False),
        ludb.assign(no_sinus_p=ludb.p_duration_ms.isna().where(~ludb.paced)),
    ])[["path", "subject", "no_sinus_p", "paced"]]  # fmt: skip


def signs(recording: Recording, has_p: bool) -> dict[str, screening.Signs]:
    quality, coarse, beats = locate_beats(recording)
    stack = stack_beats(coarse, beats, quality)
    beat = average_beats(recording, quality, coarse, beats, stack)
    waves, irregularity = delineate(beat, beats.typical_rr_ms), screening.irregularity(beats)
    beat = beat.zeroed_before(waves.qrs_on)
    return {
        "no_sinus_p": screening.rhythm_signs(beats, stack, waves, irregularity),
        "paced": screening.pacing_signs(beat, waves, irregularity),
        "arms_swapped": screening.swap_signs(beat, waves, has_p),
    }


def collect(data: Path) -> dict[str, pd.DataFrame]:
    rows: dict[str, list[dict]] = {screen: [] for screen in FALSE_ALARMS}
    for number, record in enumerate(labelled_records(data).itertuples()):
        recording = read_ecg(record.path)
        if number % 20 == 0:  # the screens must also serve without the chest leads
            recording = Recording.from_array(recording.to_millivolts()[:6], fs=recording.fs, leads=LIMB_LEADS)
        try:
            found = signs(recording, record.no_sinus_p == 0)
        except RecordingError:
            continue
        for screen in ("no_sinus_p", "paced"):
            rows[screen].append(found[screen] | {"label": float(getattr(record, screen)), "subject": record.subject})
        for label, sign in ((0, 1), (1, -1)):  # a swap negates lead I and leaves aVF and the chest leads alone
            mirrored = {name: sign * value for name, value in found["arms_swapped"].items()}
            rows["arms_swapped"].append(mirrored | {"label": label, "subject": record.subject})
    return {screen: pd.DataFrame(found).dropna() for screen, found in rows.items()}


def fit(rows: pd.DataFrame, false_alarms: float) -> pd.Series:
    inputs = rows.drop(columns=["label", "subject"])
    weights = pd.Series(LogisticRegression(max_iter=1000).fit(inputs, rows.label).coef_[0], inputs.columns)
    weights["intercept"] = -(inputs @ weights)[rows.label == 0].quantile(1 - false_alarms)
    return weights


def flagged(rows: pd.DataFrame, weights: pd.Series) -> pd.Series:
    return rows.assign(intercept=1)[weights.index] @ weights > 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder with ptb-xl, chapman and ludb")
    screens = {}
    for screen, rows in collect(parser.parse_args().data).items():
        fold = datasets.folds(rows.subject)
        held_out = pd.concat(flagged(rows[fold == k], fit(rows[fold != k], FALSE_ALARMS[screen])) for k in fold.unique())
        shares, counts = held_out.groupby(rows.label).mean(), rows.label.value_counts()
        print(f"{screen}: flags {shares[1]:.1%} of {counts[1]} with it, {shares[0]:.2%} of {counts[0]} without")
        screens[screen] = fit(rows, FALSE_ALARMS[screen]).round(4).to_dict()
    screening.SCREENS_FILE.write_text(json.dumps({"credit": CREDIT, "screens": screens}, indent=1) + "\n")


if __name__ == "__main__":
    main()
