"""Fit the screens for noise, absent P waves, pacing and wiring faults, and cross-validate them by subject."""

import argparse
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.linear_model import LogisticRegression

from benchmarks import datasets
from heartage_signal import Recording, RecordingError, read_ecg, screening
from heartage_signal.averaging import average_beats
from heartage_signal.beats import find_beats
from heartage_signal.coarse import decimate
from heartage_signal.delineation import delineate
from heartage_signal.leads import INDEPENDENT_LEADS, LIMB_LEADS, STANDARD_LEADS
from heartage_signal.quality import assess_quality
from heartage_signal.stacking import stack_beats

# The share of records without the finding that a screen may flag. Noise lies far from nearly every heart, so its
# screen decides at even odds, which leaves room for rhythms wilder than these.
FALSE_ALARMS: dict[str, float | None] = {
    "noise": None,
    "no_sinus_p": 0.01,
    "paced": 0.002,
    "arms_swapped": 0.003,
    "inverted": 0.001,
    **dict.fromkeys(screening.CHEST_SCREENS, 0.001),
}
NOISE_RECORDINGS = 2500
CREDIT = (
    "Fitted on PTB-XL (Wagner et al. 2020), Chapman-Shaoxing (Zheng et al. 2020), "
    "LUDB (Kalyakulina et al. 2020) and the MIT-BIH Arrhythmia and Noise Stress Test databases"
)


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


def signs(recording: Recording, has_p: bool) -> tuple[dict[str, screening.Signs], np.ndarray]:
    """And the averaged QRS and T wave."""
    quality = assess_quality(recording)
    coarse = decimate(recording, quality)
    beats = find_beats(recording, quality, coarse)
    stack = stack_beats(coarse, beats, quality)
    beat = average_beats(recording, quality, coarse, beats, stack)
    waves, irregularity = delineate(beat, beats.typical_rr_ms), screening.irregularity(beats)
    beat = beat.zeroed_before(waves.qrs_on)
    return {
        "no_sinus_p": screening.rhythm_signs(beats, stack, waves, irregularity),
        "paced": screening.pacing_signs(beat, waves, irregularity),
        **dict(zip(("arms_swapped", "inverted"), screening.polarity_signs(beat, waves, has_p), strict=True)),
    }, beat.mv[:, waves.qrs.start : waves.t.stop]


def noise_signs(recording: Recording, rng: np.random.Generator) -> screening.Signs:
    """Of one, two or all of the independent leads."""
    leads = list(rng.choice(INDEPENDENT_LEADS, rng.choice([1, 2, len(INDEPENDENT_LEADS)]), replace=False))
    mv = recording.to_millivolts()[[recording.leads.index(lead) for lead in leads]]
    return all_noise_signs(Recording.from_array(mv, fs=recording.fs, leads=leads))


def all_noise_signs(recording: Recording) -> screening.Signs:
    quality = assess_quality(recording)
    return screening.noise_signs(find_beats(recording, quality, decimate(recording, quality)), len(quality.leads))


def arrhythmias(data: Path) -> Iterator[tuple[str, Recording]]:
    """Real beats that are irregular and unlike each other, as the peaks of noise are."""
    for header in sorted((data / "mitdb").glob("*.hea")):
        recording = read_ecg(header)
        for duration_s in (10, 60, 300):
            for start_s in range(0, int(recording.duration_s) - duration_s, max(duration_s, 30)):
                yield f"mitdb-{header.stem}", recording.window(start_s, duration_s)


def noise_alone(data: Path, rng: np.random.Generator) -> Iterator[tuple[str, Recording]]:
    """Recorded, white and drifting noise. Stretches of recorded noise recur, so its held-out figure flatters."""
    kinds = datasets.real_noise(data / "noise") | {"white": rng.normal(size=(2, 100_000))}
    kinds["drift"] = lfilter([1], [1, -0.99], kinds["white"])
    for number in range(NOISE_RECORDINGS):
        silence = Recording.from_array(np.zeros((12, rng.choice([1000, 1000, 6000]))), fs=100, leads=STANDARD_LEADS)
        yield f"noise-{number}", datasets.with_noise(silence, kinds[rng.choice(list(kinds))], 0.1, rng)


def miswired(screen: str, independent: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The chest leads reversed, one of V3-V6 inverted, or two swapped that are at least three apart."""
    changed = independent.copy()
    if screen == "chest_reversed":
        changed[2:] = independent[:1:-1]
    elif screen == "chest_inverted":
        changed[rng.integers(4, 8)] *= -1
    else:
        pair = [first := rng.integers(2, 5), rng.integers(first + 3, 8)]
        changed[pair] = independent[pair[::-1]]
    return changed


def collect(data: Path) -> dict[str, pd.DataFrame]:
    rows: dict[str, list[dict]] = {screen: [] for screen in FALSE_ALARMS}
    rng = np.random.default_rng(0)
    for subject, recording in noise_alone(data, rng):
        with suppress(RecordingError):
            rows["noise"].append(noise_signs(recording, rng) | {"label": 1, "subject": subject})
    for subject, recording in arrhythmias(data):
        with suppress(RecordingError):
            rows["noise"].append(all_noise_signs(recording) | {"label": 0, "subject": subject})
    for number, record in enumerate(labelled_records(data).itertuples()):
        recording = read_ecg(record.path)
        with suppress(RecordingError):
            rows["noise"].append(noise_signs(recording, rng) | {"label": 0, "subject": record.subject})
        if number % 20 == 0:  # the screens must also serve without the chest leads
            recording = Recording.from_array(recording.to_millivolts()[:6], fs=recording.fs, leads=LIMB_LEADS)
        try:
            found, qrst = signs(recording, record.no_sinus_p == 0)
        except RecordingError:
            continue
        for screen in ("no_sinus_p", "paced"):
            rows[screen].append(found[screen] | {"label": float(getattr(record, screen)), "subject": record.subject})
        for label, sign in ((0, 1), (1, -1)):
            labels = {"label": label, "subject": record.subject}
            for screen in ("arms_swapped", "inverted"):
                rows[screen].append({name: sign * value for name, value in found[screen].items()} | labels)
            for screen in screening.CHEST_SCREENS if len(qrst) == len(INDEPENDENT_LEADS) else ():
                rows[screen].append(screening.chest_signs(miswired(screen, qrst, rng) if label else qrst) | labels)
    return {screen: pd.DataFrame(found).dropna() for screen, found in rows.items()}


def fit(rows: pd.DataFrame, false_alarms: float | None) -> pd.Series:
    inputs = rows.drop(columns=["label", "subject"])
    model = LogisticRegression(max_iter=1000).fit(inputs, rows.label)
    weights = pd.Series(model.coef_[0], inputs.columns)
    without = (inputs @ weights)[rows.label == 0]
    weights["intercept"] = model.intercept_[0] if false_alarms is None else -without.quantile(1 - false_alarms)
    return weights


def flagged(rows: pd.DataFrame, weights: pd.Series) -> pd.Series:
    return rows.assign(intercept=1)[weights.index] @ weights > 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder with ptb-xl, chapman, ludb, mitdb and noise")
    screens = {}
    for screen, rows in collect(parser.parse_args().data).items():
        fold = datasets.folds(rows.subject)
        held_out = pd.concat(
            flagged(rows[fold == k], fit(rows[fold != k], FALSE_ALARMS[screen])) for k in fold.unique()
        )
        shares, counts = held_out.groupby(rows.label).mean(), rows.label.value_counts()
        print(f"{screen}: flags {shares[1]:.1%} of {counts[1]} with it, {shares[0]:.2%} of {counts[0]} without")
        screens[screen] = fit(rows, FALSE_ALARMS[screen]).round(4).to_dict()
    screening.SCREENS_FILE.write_text(json.dumps({"credit": CREDIT, "screens": screens}, indent=1) + "\n")


if __name__ == "__main__":
    main()
