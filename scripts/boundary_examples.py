"""Labelled averaged beats for the boundary network, and their random variations."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import sawtooth

from benchmarks import datasets
from heartage_signal import Recording, RecordingError
from heartage_signal.averaging import AverageBeat, average_beats
from heartage_signal.beats import find_beats
from heartage_signal.coarse import decimate
from heartage_signal.delineation.network import BOUNDARIES
from heartage_signal.delineation.traces import CENTRE, LENGTH, STEP_MS, spatial_traces, to_steps
from heartage_signal.interpolation import gaussian_taps, smooth
from heartage_signal.io import read_ecg
from heartage_signal.quality import assess_quality
from heartage_signal.stacking import stack_beats

SINUS_EXAMPLES = 2000  # of PTB-XL's, beside all of its records without a P wave
SPIKE_SHARE = 0.04  # of beats get a pacing spike
FLUTTER_SHARE = 0.3  # of beats without a P wave get flutter waves
TYPICAL_MARKS_MS = np.array([-200.0, -90, -45, 45, 350])


@dataclass(frozen=True, eq=False)
class Example:
    source: str
    record: str
    subject: str
    copy: str  # "original", or how the recording was changed
    beat: AverageBeat
    rr_ms: float
    marks_ms: np.ndarray  # from the QRS centre; NaN where unknown
    qrs_ms: float  # where only durations are known
    qt_ms: float
    has_p: float  # 1, 0 or NaN
    paced: bool


def collect(data: Path) -> list[Example]:
    rng, noise = np.random.default_rng(0), datasets.real_noise(data / "noise")
    ludb, chapman = datasets.ludb(data / "ludb"), datasets.chapman(data / "chapman")
    ptb = pd.concat([datasets.ptb(folder) for folder in sorted(data.glob("ptbdb*"))])
    xl = datasets.ptb_xl(data / "ptb-xl")
    no_p = xl.codes.map(lambda codes: bool(codes & {"AFIB", "AFLT"}))
    paced = xl.codes.map(lambda codes: "PACE" in codes)
    sinus = xl[~no_p & ~paced & xl.codes.map(lambda codes: bool(codes & {"SR", "STACH", "SBRAD"}))]
    fast = sinus.codes.map(lambda codes: not codes.isdisjoint({"STACH", "1AVB"}))  # their P waves are the hard ones
    sinus = sinus.sample(
        SINUS_EXAMPLES, random_state=0, weights=np.select([fast, sinus.normal], [30, 1], 4), replace=True
    )
    tables = {
        "ludb": ludb.assign(has_p=ludb.p_duration_ms.notna()),
        "muse": chapman.assign(has_p=chapman.rhythm.isin(["SR", "SB", "ST"])),
        "ptb": ptb.assign(has_p=np.where(ptb.healthy, 1, np.nan)),
        "ptb-xl": pd.concat([xl[no_p & ~paced].assign(has_p=0), sinus.assign(has_p=1)]),
        "paced": xl[paced].assign(has_p=np.nan, paced=True),
    }
    examples = []
    for source, rows in tables.items():
        for row in rows[~rows.index.duplicated()].itertuples():
            marks = datasets.ludb_marks(row.path) if source == "ludb" else None
            for copy, recording in _copies(read_ecg(row.path), source, noise, rng):
                try:
                    beat, rr_ms, times_ms = _average(recording)
                except RecordingError:
                    continue
                marks_ms = np.full(len(BOUNDARIES), np.nan) if marks is None else _relative_marks(marks, times_ms)
                durations = (getattr(row, name, np.nan) for name in ("qrs_ms", "qt_ms"))
                labels = marks_ms, *durations, float(row.has_p), getattr(row, "paced", False)
                examples.append(Example(source, row.Index, row.subject, copy, beat, rr_ms, *labels))
    return examples


def _copies(
    recording: Recording, source: str, noise: dict, rng: np.random.Generator
) -> Iterator[tuple[str, Recording]]:
    yield "original", recording
    if source in ("ptb-xl", "paced"):
        return
    if source == "ludb":  # its headers scale each lead to 1 mV, but its counts are about microvolts
        recording = replace(recording, mv_per_count=np.full(len(recording.leads), 1e-3))
        yield "true gains", recording
    yield "100 Hz", datasets.at_rate(recording, 100)
    for kind in rng.choice(list(noise), 3 if source == "ludb" else 1, replace=False):
        noisy = datasets.with_noise(recording.window(0, 10), noise[kind], rng.uniform(0.01, 0.06), rng)
        yield str(kind), datasets.at_rate(noisy, rng.choice([100, 250, 500]))


def _average(recording: Recording) -> tuple[AverageBeat, float, np.ndarray]:
    quality = assess_quality(recording)
    coarse = decimate(recording, quality)
    beats = find_beats(recording, quality, coarse)
    stack = stack_beats(coarse, beats, quality)
    return (
        average_beats(recording, quality, coarse, beats, stack),
        beats.typical_rr_ms,
        1000 * beats.times_s[stack.rows],
    )


def _relative_marks(marks: pd.DataFrame, times_ms: np.ndarray) -> np.ndarray:
    nearest = times_ms[abs(marks.peak.to_numpy()[:, None] - times_ms).argmin(axis=1)]
    lags = marks.sub(nearest, axis=0)
    return lags[lags.peak.abs() < 80][list(BOUNDARIES)].median().to_numpy()


def vary(example: Example, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Traces, marks, valid steps and findings (P wave, pacing) of a plausible other beat.

    Its segments are stretched and scaled, and its leads remixed.
    """
    steps = to_steps(example.beat)
    leads, length = steps.shape
    old_ms = np.arange(length) * STEP_MS + (STEP_MS - 1) / 2 - example.beat.centre
    marks = np.where(np.isnan(example.marks_ms), TYPICAL_MARKS_MS, example.marks_ms)
    t_start = marks[3] + 0.4 * (marks[4] - marks[3])
    knots = np.maximum.accumulate([-1000, *marks[:4], t_start, marks[4], 1500]) + np.arange(8) * 1e-3
    pace = np.exp(rng.normal(0, 0.05))
    stretches = pace * np.exp(rng.normal(0, [0.03, 0.09, 0.25, 0.07, 0.15, 0.07, 0.03]))
    moved = np.concatenate([[0], np.cumsum(np.diff(knots) * stretches)])
    moved += rng.normal(0, 5) - np.interp(0, knots, moved)
    source_ms = smooth(np.interp(old_ms, moved, knots)[None].astype(np.float32), gaussian_taps(1.0))[0]
    position = np.clip((source_ms - old_ms[0]) / STEP_MS, 0, length - 1.001)
    whole, fraction = position.astype(int), (position % 1).astype(np.float32)
    steps = steps[:, whole] * (1 - fraction) + steps[:, whole + 1] * fraction

    p_gain, t_gain = np.exp(rng.normal(0, 0.35, 2))
    steps *= np.interp(source_ms, [marks[1] - 10, marks[2], marks[3], t_start], [p_gain, 1, 1, t_gain])
    if example.has_p == 0 and rng.random() < FLUTTER_SHARE:  # locked to the QRS, so averaging has not removed it
        cycles = old_ms / rng.uniform(180, 290) + rng.random()
        wave = sawtooth(2 * np.pi * cycles, rng.uniform(0.3, 0.8))
        waves = smooth(np.array([wave, np.roll(wave, 10)], np.float32), gaussian_taps(rng.uniform(1, 4)))
        steps += rng.normal(size=(leads, 2)) * [1, rng.random()] @ waves * abs(steps).max() * rng.uniform(0.01, 0.05)
    steps = (np.diag(np.exp(rng.normal(0, 0.25, leads))) + rng.normal(0, 0.06, (leads, leads))) @ steps
    if rng.random() < 0.15:
        steps = steps[rng.permutation(leads)[: rng.choice([1, 2, 2, 3, 6, 7])]]
    if rng.random() < 0.5:
        noise = smooth(rng.standard_normal(steps.shape, np.float32), gaussian_taps(np.exp(rng.uniform(-1, 2.5))))
        steps += noise / noise.std() * 0.004 * np.exp(rng.normal(0, 0.7, (len(steps), 1)))

    marks_ms, findings = np.interp(example.marks_ms, knots, moved), [example.has_p, example.paced]
    if rng.random() < SPIKE_SHARE and np.isfinite(at_ms := marks_ms[rng.choice([0, 2, 2])] - rng.uniform(0, 15)):
        spike = np.sinc((old_ms - at_ms) / rng.choice([4, 4, 10])) * np.exp(-0.5 * ((old_ms - at_ms) / 25) ** 2)
        steps += np.outer(rng.normal(size=len(steps)), spike) * abs(steps).max() * np.exp(rng.uniform(-3.2, -0.7))
        marks_ms, findings = marks_ms * np.nan, [np.nan, True]

    centre = example.beat.centre // STEP_MS
    traces = spatial_traces(np.ascontiguousarray(steps, np.float32), centre, example.rr_ms * pace)
    valid = np.zeros(LENGTH, bool)
    valid[CENTRE - centre :][:length] = True
    return traces, CENTRE + (marks_ms - (STEP_MS - 1) / 2) / STEP_MS, valid, np.array(findings, np.float32)
