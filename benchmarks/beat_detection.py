"""Beat detection and labels on the MIT-BIH Arrhythmia Database."""

from pathlib import Path

import numpy as np
import pandas as pd
import wfdb
from wfdb.processing import compare_annotations

from benchmarks import peer
from heartage_signal import annotate, read_ecg

MATCH_S = 0.15
BEAT_SYMBOLS = list("NLRBAaJSVrFejnE/fQ?")
VENTRICULAR, SUPRAVENTRICULAR, UNSCORED = list("VEr"), list("AaJS"), list("Ff/Q?")


def matched(header: Path, samples: np.ndarray, symbols: np.ndarray, fs: float) -> pd.DataFrame:
    """One row per true or found beat, with `true` and `found` symbols; empty where there is no partner."""
    marks = wfdb.read_annotations(header.with_suffix(""), annotator="atr")
    labels = np.array(marks.symbol)
    outside = np.ones(len(samples), bool)
    for start, stop in zip(
        marks.sample[labels == "["], marks.sample[labels == "]"], strict=False
    ):  # ventricular flutter
        outside &= (samples < start) | (samples > stop)
    is_beat, symbols = np.isin(labels, BEAT_SYMBOLS), symbols[outside]
    pairs = compare_annotations(marks.sample[is_beat], samples[outside], round(MATCH_S * fs) + 1)
    partners = pairs.matching_sample_nums
    return pd.concat([
        pd.DataFrame({"true": labels[is_beat], "found": np.where(partners >= 0, symbols[partners], "")}),
        pd.DataFrame({"true": "", "found": symbols[pairs.unmatched_test_inds]}),
    ])  # fmt: skip


def run(folder: Path) -> pd.DataFrame:
    """In percent. Fusion, paced and unclassifiable beats do not count for or against a label."""
    ours, theirs = [], []
    for header in sorted(path for path in folder.glob("*.hea") if path.with_suffix(".atr").exists()):
        recording = read_ecg(header)
        marks, peers = annotate(recording), peer.beat_samples(recording)
        ours.append(matched(header, marks.samples[marks.is_beat], np.array(marks.symbols)[marks.is_beat], recording.fs))
        theirs.append(matched(header, peers, np.full(len(peers), "N"), recording.fs))
    beats, peers = pd.concat(ours), pd.concat(theirs)
    scored = beats[~beats.true.isin(UNSCORED)]
    return pd.DataFrame({
        "detection": _scores(beats.true != "", beats.found != ""),
        "detection, NeuroKit2": _scores(peers.true != "", peers.found != ""),
        "any ectopic beat": _scores(scored.true.isin(VENTRICULAR + SUPRAVENTRICULAR), scored.found.isin(["V", "S"])),
        "ventricular": _scores(scored.true.isin(VENTRICULAR), scored.found == "V"),
        "premature": _scores(scored.true.isin(SUPRAVENTRICULAR), scored.found == "S"),
    }).T.round(2)  # fmt: skip


def _scores(true: pd.Series, found: pd.Series) -> dict[str, float]:
    hits = 100 * (true & found).sum()
    return {
        "beats": true.sum(),
        "sensitivity": hits / true.sum(),
        "precision": hits / found.sum(),
        "F1": 2 * hits / (true.sum() + found.sum()),
    }
