"""Beat labels and wave boundaries for a whole recording, in WFDB's terms."""

import os
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from heartage_signal.analysis import Analysis
from heartage_signal.beat_to_beat import t_wave_shifts, wave_shifts
from heartage_signal.beats import NORMAL, PREMATURE
from heartage_signal.compiled import Float32s, Floats, Integers
from heartage_signal.errors import RecordingError, UnmeasurableError
from heartage_signal.pipeline import analyse_beats, locate_beats
from heartage_signal.recording import Recording
from heartage_signal.threads import one_blas_thread
from heartage_signal.windows import WINDOW_S

OVERLAP_S = 8.0  # each side of a piece, so that its beats are judged among their neighbours
MIN_PIECE_S = 30.0  # in shorter ones, noise passes for beats more easily
SAME_BEAT_S = 0.15
P_MARGIN_MS = 15
BEAT_SYMBOLS = ("N", "S", "V", "Q")  # in the order of the beat classes
PACED_SYMBOLS = ("/", "/", "V", "Q")
SIGNATURE = (42, "h", "written by heartage")  # defined in each file as a label, which no mark uses
P_WAVE, QRS, T_WAVE = range(3)

_Mark = tuple[Floats, str, int]  # for each beat a time in seconds or NaN; the symbol; the wave


@dataclass(frozen=True, eq=False)
class Annotations:
    """In order of time. `(` and `)` are boundaries, `p` and `t` peaks; `waves` is 0 for P, 1 for QRS and 2 for T."""

    samples: Integers
    symbols: list[str]
    waves: Integers
    fs: float
    notes: tuple[str, ...]

    @property
    def is_beat(self) -> np.ndarray:
        return np.isin(self.symbols, BEAT_SYMBOLS + PACED_SYMBOLS)

    def write(self, path: str | os.PathLike[str]) -> None:
        """A WFDB annotation file, such as `100.ann`. It replaces only one of our own, and only once it is whole."""
        import wfdb

        if Path(path).exists() and SIGNATURE[2].encode() not in Path(path).read_bytes():
            raise RecordingError(f"{path} was not written by heartage, and is left as it is")
        draft = Path(path).with_name(f"heartage-{os.getpid()}.part")
        marks = wfdb.Annotation(
            "record",
            "ann",
            sample=self.samples,
            symbol=self.symbols,
            num=self.waves,
            fs=self.fs,
            custom_labels=[SIGNATURE],
        )
        wfdb.write_annotations(draft, marks)
        draft.replace(path)


@one_blas_thread()
def annotate(recording: Recording) -> Annotations:
    """Label every beat, from one lead up; beats of the dominant shape get their wave boundaries too.

    The recording is taken in pieces of about 5 minutes, each with its own dominant shape. One that shows no beats is
    tried again in halves, so that a bad stretch costs little more than itself.
    """
    edges = np.linspace(0, recording.duration_s, max(round(recording.duration_s / WINDOW_S), 1) + 1)
    spans = list(pairwise(edges.tolist()))[::-1]
    found, last_beat_s = [], -np.inf
    lost: list[tuple[float, float, str]] = []
    while spans:
        start_s, stop_s = spans.pop()
        offset_s = max(start_s - OVERLAP_S, 0)
        piece = recording.window(offset_s, stop_s + OVERLAP_S - offset_s)
        try:
            times_s, marks = _marks(piece)
        except UnmeasurableError as error:
            if (half_s := (stop_s - start_s) / 2) >= MIN_PIECE_S:
                spans += [(start_s + half_s, stop_s), (start_s, start_s + half_s)]
            else:
                goes_on = lost and lost[-1][1:] == (start_s, str(error))
                lost.append((lost.pop()[0] if goes_on else start_s, stop_s, str(error)))
            continue
        offset_s = piece.start_s - recording.start_s
        times_s = times_s + offset_s
        ours = (times_s > max(last_beat_s + SAME_BEAT_S, start_s - SAME_BEAT_S)) & (times_s < stop_s)
        last_beat_s = times_s[ours].max(initial=last_beat_s)
        found += [(seconds[ours & np.isfinite(seconds)] + offset_s, symbol, wave) for seconds, symbol, wave in marks]
    if not found:
        raise UnmeasurableError(lost[0][2])
    notes = [f"{start_s:.0f}-{stop_s:.0f} s: {cause}" for start_s, stop_s, cause in lost]
    counts = [len(seconds) for seconds, _, _ in found]
    samples = np.round(np.concatenate([mark[0] for mark in found]) * recording.fs).clip(0, recording.n_samples - 1)
    order = np.argsort(samples, kind="stable")
    symbols, waves = (np.repeat([mark[field] for mark in found], counts)[order] for field in (1, 2))
    return Annotations(
        samples[order].astype(np.int64), symbols.tolist(), waves, recording.fs, (*recording.notes, *notes)
    )


def _marks(piece: Recording) -> tuple[Floats, list[_Mark]]:
    quality, coarse, beats = locate_beats(piece)
    try:
        analysis = analyse_beats(piece, quality, coarse, beats)
    except UnmeasurableError:  # beats, but none to average
        boundaries, symbols = [], BEAT_SYMBOLS
    else:
        beats, boundaries = analysis.beats, _boundaries(analysis)
        symbols = PACED_SYMBOLS if analysis.trust.rhythm == "paced" else BEAT_SYMBOLS
    labels = [
        (np.where(beats.classes == kind, beats.times_s, np.nan), symbol, QRS) for kind, symbol in enumerate(symbols)
    ]
    return beats.times_s, boundaries + labels


def _boundaries(analysis: Analysis) -> list[_Mark]:
    """The averaged beat's boundaries on each beat; those of P and T moved as that beat's own wave is."""
    beats, stack, waves, beat = analysis.beats, analysis.stack, analysis.waves, analysis.average_beat
    doubts = analysis.trust.doubts
    marks: list[_Mark] = []

    def add(wave: int, shifts_ms: Floats, *points: tuple[float, str]) -> None:
        marks.extend((beats.times_s + (ms - beat.centre + shifts_ms) / 1000, symbol, wave) for ms, symbol in points)

    def of_all_beats(stacked: Floats) -> Floats:
        values = np.full(len(beats.classes), np.nan)
        values[stack.rows] = stacked
        return values

    if "sinus" not in doubts and "p_wave" not in doubts:
        lead, peak = _clearest_view(analysis, waves.p)
        shifts = of_all_beats(wave_shifts(stack, lead, waves.p_on - P_MARGIN_MS, waves.p_off + P_MARGIN_MS).ms)
        shifts = np.minimum(np.where(beats.classes == NORMAL, shifts, np.nan), waves.qrs_on - waves.p_off)
        add(P_WAVE, shifts, (waves.p_on, "("), (peak, "p"), (waves.p_off, ")"))
    if "qrs" not in doubts:
        add(QRS, np.where(beats.classes <= PREMATURE, 0.0, np.nan), (waves.qrs_on, "("), (waves.qrs_off, ")"))
    if "qrs" not in doubts and "t_end" not in doubts:
        lead, peak = _clearest_view(analysis, slice((2 * waves.t.start + waves.t.stop) // 3, waves.t.stop))
        add(
            T_WAVE,
            of_all_beats(t_wave_shifts(stack, lead, waves.qrs_off, waves.t_off).ms),
            (peak, "t"),
            (waves.t_off, ")"),
        )
    return marks


def _clearest_view(analysis: Analysis, span: slice) -> tuple[Float32s, int]:
    """The mixture of leads in which a wave stands highest above the noise, and its peak there."""
    wave = analysis.average_beat.mv[:, span]
    wave = wave - np.linspace(wave[:, 0], wave[:, -1], wave.shape[1], axis=1)
    trust = 1 / (analysis.stack.noise_mv**2 + 1e-12)
    peak = int((trust @ wave**2).argmax())
    mixture = trust * wave[:, peak]
    return (mixture / (abs(mixture).sum() + 1e-20)).astype(np.float32), span.start + peak
