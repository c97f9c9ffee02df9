"""Which part of a long recording is measured."""

from collections.abc import Callable
from dataclasses import replace

from heartage_signal.analysis import Analysis
from heartage_signal.errors import RecordingError, UnmeasurableError
from heartage_signal.recording import Recording

WINDOW_S = 300.0  # the length that the measures were defined on
WHOLE_S = 600.0  # a recording up to this long is measured whole
MAX_WINDOW_SAMPLES = 20_000_000  # per lead: 5.5 hours at 1 kHz
CLEAN_SHARE = 0.9  # of the window's time in normal, quiet beats
CLEAN_NOISE_SHARE = 0.03  # a beat's noise in the noisiest lead, of the QRS size


def asked_window(recording: Recording, start_s: float | None, duration_s: float | None) -> Recording | None:
    if not isinstance(recording, Recording):
        raise RecordingError(f"a Recording is needed, from read_ecg or from_array, not {type(recording).__name__}")
    if start_s is None and duration_s is None:
        return None
    window = recording.window(start_s or 0.0, WINDOW_S if duration_s is None else duration_s)
    if window.n_samples > MAX_WINDOW_SAMPLES:
        raise RecordingError(f"a window may last at most {MAX_WINDOW_SAMPLES / recording.fs:.0f} s at this rate")
    return window


def choose_window(
    recording: Recording, start_s: float | None, duration_s: float | None, analyse: Callable[[Recording], Analysis]
) -> Analysis:
    """Analyse the window asked for; else the whole of a short recording, or a long one's first clean or best window."""
    if window := asked_window(recording, start_s, duration_s):
        return analyse(window)
    if recording.duration_s <= WHOLE_S:
        return analyse(recording)

    best, best_rank, reason, clean = None, (0, 0.0), "", False
    for number in range(int(recording.duration_s // WINDOW_S)):
        try:
            analysis = analyse(recording.window(number * WINDOW_S, WINDOW_S))
        except UnmeasurableError as error:
            reason = str(error)
            continue
        faults, share, noise = _cleanliness(analysis)
        rank = (-faults, share**4 / (noise + CLEAN_NOISE_SHARE))
        clean = not faults and share >= CLEAN_SHARE and noise <= CLEAN_NOISE_SHARE
        if clean or best is None or rank > best_rank:
            best, best_rank = analysis, rank
        if clean:
            break
    if best is None:
        raise UnmeasurableError(f"no 5-minute window can be measured: {reason}")
    first_s = best.recording.start_s
    span = f"from {first_s:.0f} to {first_s + WINDOW_S:.0f} s of {recording.duration_s:.0f} s"
    note = f"measured the {'first clean' if clean else 'cleanest'} window, {span}"
    return replace(best, recording=replace(best.recording, notes=(*recording.notes, note)))


def _cleanliness(analysis: Analysis) -> tuple[int, float, float]:
    """Damaged leads, the share of the time in averaged beats, and their noise. The rhythm has no say."""
    beat = analysis.average_beat
    faults = sum(lead in analysis.trust.lead_faults for lead in analysis.recording.leads)
    share = beat.beats * analysis.beats.typical_rr_ms / 1000 / analysis.recording.duration_s
    return faults, min(share, 1.0), float(analysis.stack.noise_mv.max() / abs(beat.mv).max())
