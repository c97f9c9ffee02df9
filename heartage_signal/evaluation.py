"""Stage 8: each measure whose needs are met, and a reason for each of the others."""

import math
from functools import cache

from heartage_signal.analysis import Analysis
from heartage_signal.features import Features, Status
from heartage_signal.measure import LONG_S, Family, Needs
from heartage_signal.recording import Recording
from heartage_signal.threads import one_blas_thread

SHORT_VARIABILITY_S = 240
NAMES_IN_A_NOTE = 4


@one_blas_thread()
def evaluate(analysis: Analysis, families: tuple[Family, ...]) -> Features:
    recording = analysis.recording
    measures = dict(_unmeasured(families))
    reasons: dict[str, str] = {}
    out_of_reach = 0
    for family in families:
        values = None
        for needs, names in _by_needs(family):
            if reason := needs.out_of_reach(recording.duration_s, recording.fs):
                out_of_reach += len(names)
            if reason or (reason := needs.unmet(analysis)):
                reasons |= dict.fromkeys(names, reason)
                continue
            values = values or family.compute(analysis)
            for name in names:
                value = values[name]
                if isinstance(value, str):
                    reasons[name] = value
                elif math.isfinite(value):
                    measures[name] = float(value)
                else:
                    reasons[name] = "the signal leaves it undefined"

    notes = [*recording.notes, *analysis.trust.notes]
    if LONG_S <= recording.duration_s < SHORT_VARIABILITY_S:
        notes.append(f"variability measures rest on {recording.duration_s:.0f} s, where the method expects about 300")
    status: Status = "partial" if len(reasons) > out_of_reach else "ok"
    return Features(measures, reasons, status, (*notes, *_withholding_notes(reasons)), analysis.trust.age_blocked_by)


def nothing_measured(families: tuple[Family, ...], reason: str, window: Recording) -> Features:
    where = {"start_s": window.start_s, "duration_s": window.duration_s}
    reasons = {name: reason for name in _unmeasured(families) if name not in where}
    return Features(_unmeasured(families) | where, reasons, "failed", (*window.notes, reason), "unmeasurable")


@cache
def _unmeasured(families: tuple[Family, ...]) -> dict[str, float]:
    return {measure.name: math.nan for family in families for measure in family.measures}


@cache
def _by_needs(family: Family) -> list[tuple[Needs, list[str]]]:
    groups: dict[Needs, list[str]] = {}
    for measure in family.measures:
        groups.setdefault(measure.needs, []).append(measure.name)
    return list(groups.items())


def _withholding_notes(reasons: dict[str, str]) -> list[str]:
    names_by_reason: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        names_by_reason.setdefault(reason, []).append(name)
    notes = []
    for reason, names in names_by_reason.items():
        more = len(names) - NAMES_IN_A_NOTE
        listed = ", ".join(names) if more < 2 else f"{', '.join(names[:NAMES_IN_A_NOTE])} and {more} more"
        notes.append(f"{reason}: no {listed}")
    return notes
