"""The stages, in order."""

from heartage_signal.analysis import Analysis
from heartage_signal.averaging import average_beats
from heartage_signal.beats import Beats, find_beats
from heartage_signal.catalog import select_families
from heartage_signal.coarse import CoarseSignal, decimate
from heartage_signal.delineation import delineate
from heartage_signal.errors import UnmeasurableError
from heartage_signal.evaluation import evaluate, nothing_measured
from heartage_signal.features import Features
from heartage_signal.quality import Quality, assess_quality
from heartage_signal.recording import Recording
from heartage_signal.stacking import stack_beats
from heartage_signal.threads import one_blas_thread
from heartage_signal.trust import assess_trust, require_heartbeats
from heartage_signal.windows import asked_window, choose_window


def extract_features(
    recording: Recording,
    *,
    start_s: float | None = None,
    duration_s: float | None = None,
    per_lead: bool = False,
    extended_hrv: bool = False,
) -> Features:
    """The measures of a recording, or of the window that `analyse` describes.

    A recording without measurable beats gives `status == "failed"`, not an error.
    """
    families = select_families(per_lead=per_lead, extended_hrv=extended_hrv)
    try:
        return evaluate(analyse(recording, start_s=start_s, duration_s=duration_s), families)
    except UnmeasurableError as error:
        return nothing_measured(families, str(error), asked_window(recording, start_s, duration_s) or recording)


@one_blas_thread()
def analyse(recording: Recording, *, start_s: float | None = None, duration_s: float | None = None) -> Analysis:
    """The beats, averaged beat and wave boundaries of a recording.

    Past 10 minutes, they come from a clean 5-minute window, unless `start_s` or `duration_s` choose one.
    Raises `UnmeasurableError` if there are no measurable beats.
    """
    return choose_window(recording, start_s, duration_s, analyse_whole)


def analyse_whole(recording: Recording) -> Analysis:
    return analyse_beats(recording, *locate_beats(recording))


def locate_beats(recording: Recording) -> tuple[Quality, CoarseSignal, Beats]:
    quality = assess_quality(recording)
    coarse = decimate(recording, quality)
    beats = find_beats(recording, quality, coarse)
    require_heartbeats(beats, quality)
    return quality, coarse, beats


def analyse_beats(recording: Recording, quality: Quality, coarse: CoarseSignal, beats: Beats) -> Analysis:
    stack = stack_beats(coarse, beats, quality)
    beat = average_beats(recording, quality, coarse, beats, stack)
    waves = delineate(beat, beats.typical_rr_ms)
    beat = beat.zeroed_before(waves.qrs_on)
    trust = assess_trust(recording, quality, beats, stack, beat, waves)
    if trust.rhythm == "fibrillation":
        beats = beats.without_schedule()
    return Analysis(recording, beats, stack, beat, waves, trust)
